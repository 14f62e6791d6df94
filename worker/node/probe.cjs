// Loads proctally's Node probe. A runtime that cannot load it (another libc, --no-addons) runs without.
"use strict";

// NODE_OPTIONS can name two installations, and the second would count every pause again.
const LOADED = Symbol.for("proctally.probe");

try {
  if (!Reflect.has(process, LOADED)) {
    const expectThread = require("./probe.node");
    Reflect.defineProperty(process, LOADED, {value: true});
    // The channel tells of a thread at once, but Node 18 lacks it. The event comes a tick later.
    const threads = new WeakSet();
    /** @param {object} worker */
    const noteThread = worker => {
      if (!threads.has(worker)) expectThread();
      threads.add(worker);
    };
    require("diagnostics_channel").subscribe("worker_threads", message => noteThread(message.worker));
    process.on("worker", noteThread);
  }
} catch (error) {
  // Without the addon, the agent reports the native heap, and says that the probe was not loaded.
}
