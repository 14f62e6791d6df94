// service.js SHAPE SECONDS [MIB_A_SECOND]: a Node service that makes garbage, and may keep some of it.
/* eslint-env node */
"use strict";

const [shape, seconds, rate] = process.argv.slice(2);
const BLOCK = 65536;
const held = [];
const cache = new Map();
let done = 0;

const shapes = {
  warm_up: () => {},
  lru_cache: () => {
    cache.set(done, new Array(BLOCK / 8).fill(0.5));
    cache.delete(done - 400);
  },
  leak_buffers: () => held.push(Buffer.alloc(BLOCK, 1)),
  // Small arrays, since V8 would waste a quarter of each page on ones of a whole block.
  leak_arrays: () => held.push(Array.from({length: 16}, () => new Array(BLOCK / 128).fill(0.5))),
};

const timer = setInterval(() => {
  for (; done < process.uptime() * Number(rate || 2) * 16; done++)
    shapes[shape]();
  JSON.parse(JSON.stringify(Array.from({length: 1000}, (_, id) => ({id, text: String(id).repeat(9)}))));
  if (process.uptime() > Number(seconds))
    clearInterval(timer);
}, 50);
