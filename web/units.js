// Quantities, written as core/base/units.c writes them.

export const MINUTE = 60e3,
  HOUR = 60 * MINUTE,
  DAY = 24 * HOUR;

/**
 * Each of the Intl objects takes milliseconds to make, so a view makes only those that it uses.
 * @template T
 * @param {() => T} make
 */
export function once(make) {
  /** @type {T | undefined} */
  let made;
  return () => made || (made = make());
}

/** @param {number} amount */
const withExponent = amount => amount.toExponential(2).replace(/\.?0+e/, 'e');

/**
 * As printf writes it: a value exactly halfway, such as 1.125, goes to the even digit, not up.
 * @type {(amount: number, places: number) => string}
 */
export function fixed(amount, places) {
  const isHalfway = Math.abs(amount * 2 ** (places + 1)) % 2 === 1,
    scale = 10 ** places;
  return (isHalfway ? (2 * Math.round((amount * scale) / 2)) / scale : amount).toFixed(places);
}

/** @param {number} amount */
function threeDigits(amount) {
  const size = Math.abs(amount);
  if (size >= 1e9) return withExponent(amount);
  return fixed(amount, size === 0 || size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2);
}

/** @param {number} number */
const twoPlaces = number => String(number).padStart(2, '0');

/** @param {number} amount */
export function bytes(amount) {
  const names = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB', 'EiB'];
  let step = 0;
  for (; Math.abs(amount) >= 1023.5 && step + 1 < names.length; step++) amount /= 1024;
  return `${step > 0 ? threeDigits(amount) : fixed(amount, 0)} ${names[step]}`;
}

/** @param {number} ns */
export function duration(ns) {
  if (ns > 0 && ns < 999.5e3) return `${threeDigits(ns / 1e3)} us`;
  if (ns > 0 && ns < 999.5e6) return `${threeDigits(ns / 1e6)} ms`;
  if (ns < 59.95e9 || ns >= 1e25) return `${threeDigits(ns / 1e9)} s`;
  const seconds = Math.round(ns / 1e9),
    minutes = Math.round(seconds / 60),
    hours = Math.round(minutes / 60);
  if (seconds < 3600) return `${Math.floor(seconds / 60)}m ${twoPlaces(seconds % 60)}s`;
  if (minutes < 48 * 60) return `${Math.floor(minutes / 60)}h ${twoPlaces(minutes % 60)}m`;
  return `${Math.floor(hours / 24)}d ${twoPlaces(hours % 24)}h`;
}

/** @param {number} ms */
export const span = ms => duration(ms * 1e6);

/** @param {number} ms */
export const ago = ms => (ms < 59500 ? `${Math.max(Math.round(ms / 1000), 0)} s ago` : `${span(ms)} ago`);

/** @param {number} amount */
export const count = amount =>
  Number.isInteger(amount) && Math.abs(amount) < 1000 ? String(amount) : amount.toLocaleString('en-US');

/** @type {(amount: number, noun: string) => string} */
export const counted = (amount, noun) => `${count(amount)} ${noun}${amount === 1 ? '' : 's'}`;

/** @param {number} amount */
export const cores = amount => fixed(amount, 2);

/** @param {number} fraction */
export const share = fraction => `${fixed(fraction * 100, 1)}%`;

const compactFormat = once(
  () => new Intl.NumberFormat('en-US', {notation: 'compact', maximumSignificantDigits: 3}),
);

/** @param {number} amount Its names end at trillions. */
function compact(amount) {
  const size = Math.abs(amount);
  return size >= 1e15 || (size > 0 && size < 1e-4) ? withExponent(amount) : compactFormat().format(amount);
}

/** @type {Record<string, (amount: number) => string>} By a chart's unit. */
export const UNITS = {
  cores,
  share,
  bytes,
  'bytes/s': amount => `${bytes(amount)}/s`,
  count: compact,
  'count/s': amount => `${compact(amount)}/s`,
};

/** @param {number} ms Local time, as are the two below. */
export function day(ms) {
  const date = new Date(ms);
  return `${date.getFullYear()}-${twoPlaces(date.getMonth() + 1)}-${twoPlaces(date.getDate())}`;
}

/** @param {number} ms */
export function clock(ms) {
  const date = new Date(ms);
  return [date.getHours(), date.getMinutes(), date.getSeconds()].map(twoPlaces).join(':');
}

const zoneNames = once(() => new Intl.DateTimeFormat('en-US', {timeZoneName: 'short'}));

/** @param {number} ms The zone that those are in: "UTC", "PST", "GMT+2". */
export function zone(ms) {
  const name =
    Math.abs(ms) <= 8.64e15 && zoneNames().formatToParts(ms).find(part => part.type === 'timeZoneName');
  return name ? name.value : '';
}

/** @param {number} ms */
export const moment = ms => `${day(ms)} ${clock(ms)} ${zone(ms)}`;
