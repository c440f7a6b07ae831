// The trace, as report/page.c wrote it into the page.

/**
 * @typedef {{title: string, kind: string, module: string, signature: string, source: string,
 *   line: number}} Method
 * @typedef {{title: string, clock: string, truncated: boolean, lost: number, calls: number, shown: number,
 *   shortest: number, methods: Method[], threads: string[], functions: number[][], slowest: number[][],
 *   flame: number[][]}} Data
 * @typedef {{thread: number, depth: number, starts: Float64Array, durations: Float64Array,
 *   methods: Uint32Array, flags: Uint8Array}} Lane A thread's calls at one depth, in order.
 */

/** @param {string} id */
export function element(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @returns {Lane[]} */
function readLanes() {
  const bytes = atob(element("lanes").textContent || "");
  const lanes = [];
  let at = 0;

  // Multiplying, since shifts stop at 32 bits.
  function next() {
    let value = 0;
    for (let scale = 1; ; scale *= 128) {
      const byte = bytes.charCodeAt(at++);
      value += (byte & 127) * scale;
      if (!(byte & 128)) return value;
    }
  }

  while (at < bytes.length) {
    const thread = next(), depth = next(), count = next();
    const lane = {
      thread, depth,
      starts: new Float64Array(count), durations: new Float64Array(count),
      methods: new Uint32Array(count), flags: new Uint8Array(count),
    };
    for (let i = 0, start = 0; i < count; i++) {
      lane.starts[i] = start += next();
      lane.durations[i] = next();
      lane.methods[i] = next();
      lane.flags[i] = next();
    }
    lanes.push(lane);
  }
  return lanes;
}

/** @type {Data} */
export const data = JSON.parse(element("data").textContent || "");
export const lanes = readLanes();

/** Which methods the search box matches; all of them while it is empty. */
export const search = { text: "", matches: new Uint8Array(data.methods.length).fill(1) };

/** @param {string} text */
export function setSearch(text) {
  search.text = text.trim().toLowerCase();
  data.methods.forEach((method, i) => {
    search.matches[i] = Number(method.title.toLowerCase().includes(search.text));
  });
}

/** The first call that ends at `time` or later. @param {Lane} lane @param {number} time */
export function firstEndingAfter(lane, time, low = 0) {
  let high = lane.starts.length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (lane.starts[middle] + lane.durations[middle] < time) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** @param {number} ns @param {number} [finest] the smallest difference that must show */
export function formatTime(ns, finest) {
  const power = Math.min(Math.floor(Math.log10(Math.max(Math.abs(ns), 1)) / 3), 3), unit = 1000 ** power;
  const digits = finest ? Math.max(Math.ceil(Math.log10(unit / finest)), 0) : 0;
  const number = finest ? (ns / unit).toFixed(digits) : String(Number((ns / unit).toPrecision(4)));
  return `${number} ${["ns", "µs", "ms", "s"][power]}`;
}

const INEXACT = 7;
const FLAG_NOTES = ["began earlier", "end unknown", "running at the end", "did not return"];

/** @param {number} method @param {number} ns @param {number} flags */
export function formatDuration(method, ns, flags) {
  return (data.methods[method].kind === "sampled" ? "~" : flags & INEXACT ? "≥ " : "") + formatTime(ns);
}

/** @param {number} index */
export function describeMethod(index) {
  const method = data.methods[index];
  const source = method.source === "?" ? "" : `, ${method.source}${method.line ? ":" + method.line : ""}`;
  const signature = method.module === "[tracer]" || method.signature === "()" ? "" : method.signature;
  return `${method.title}${signature}\n${method.module}${source}`;
}

/** @param {Lane} lane @param {number} i */
export function describeCall(lane, i) {
  const notes = FLAG_NOTES.filter((_, bit) => lane.flags[i] & (1 << bit)).map(note => `, ${note}`).join("");
  return `${describeMethod(lane.methods[i])}\n` +
    `${formatDuration(lane.methods[i], lane.durations[i], lane.flags[i])} ` +
    `from ${formatTime(lane.starts[i], 1000)} on ${data.threads[lane.thread]}${notes}`;
}
