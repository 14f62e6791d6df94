// Loading the addon starts the probe. It exports one function, to call for each new worker thread.
declare module "*.node";
declare module "diagnostics_channel" {
  export function subscribe(name: "worker_threads", listener: (message: {worker: object}) => void): void;
}
declare const process: {on(event: "worker", listener: (worker: object) => void): void};
