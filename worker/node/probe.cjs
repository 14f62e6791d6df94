// Loads proctally's Node probe. A runtime that cannot load it (another libc, --no-addons) runs without.
"use strict";

// NODE_OPTIONS can name two installations, and the second would count every pause again.
const LOADED = Symbol.for("proctally.probe");

try {
  if (!Reflect.has(process, LOADED)) {
    const expectThread = require("./probe.node");
    Reflect.defineProperty(process, LOADED, {value: true});
    require("diagnostics_channel").subscribe("worker_threads", expectThread);
  }
} catch (error) {
  // Without the addon, the agent reports the native heap, and says that the probe was not loaded.
}
