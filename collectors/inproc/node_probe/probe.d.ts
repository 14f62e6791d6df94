// The addon exports nothing: loading it starts the probe.
declare module "*.node";
declare const process: object;
