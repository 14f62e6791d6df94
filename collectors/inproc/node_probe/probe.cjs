// Loads proctally's Node probe. A runtime that cannot load it (another libc, --no-addons) runs without.
"use strict";

// NODE_OPTIONS can name two installations, and the second would count every pause again.
const LOADED = Symbol.for("proctally.probe");

try {
  if (!Reflect.has(process, LOADED)) {
    require("./probe.node");
    Reflect.defineProperty(process, LOADED, {value: true});
  }
} catch (error) {
  // The agent then reports the native heap, and no pauses.
}
