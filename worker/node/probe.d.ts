// Loading the addon starts the probe. It exports one function, to call for each new worker thread.
declare module "*.node";
declare module "diagnostics_channel";
declare const process: object;
