// Loads proctally's Node probe. A runtime that cannot load it (another libc, --no-addons) runs without.
"use strict";

try {
  require("./probe.node");
} catch (error) {
  // The agent then reports the native heap, and no pauses.
}
