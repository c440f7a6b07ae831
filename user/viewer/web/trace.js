// The trace, as viewer/page.c and viewer/page_lanes.c wrote it into the page. Times are nanoseconds.

/**
 * @typedef {"measured" | "sampled" | "blocked" | "runnable" | "gap" | "muted" | "thinned"} Kind
 * @typedef {{kind: Kind, title: string, shorter?: string[], parameters: string, module: string, source: string,
 *   line: number, waker?: number, isIdle?: boolean}} Method
 * @typedef {{method: number, calls: number, times: [number, string][]}} Totals
 * @typedef {{stacks: number[][], omitted: number}} FlameData
 * @typedef {{function: string | null, cause: string | null, count: number, culprit: {tid: number} | null,
 *   occurrences: {tid: number, start_ns: number, duration_ns: number}[]}} Incident As in `report --json`.
 * @typedef {{name: string, before_ns: number, after_ns: number, change_ns: number, calls_before: number,
 *   calls_after: number, conclusive: boolean}} Change As in `diff --json`.
 * @typedef {{title: string, methods: Method[], flame: FlameData, caveats: string[],
 *   difference: {scale: number, functions: Change[]}}} Before An earlier trace to compare with.
 * @typedef {{title: string, selection: string, clock: string, truncated: boolean, overflowed: boolean,
 *   onlySamples: boolean, orphanExits: number, mismatchedExits: number,
 *   start: number, end: number, boxes: number, thinned: number, shortest: number,
 *   summary: [string, string][], account: string[], methods: Method[],
 *   threads: {name: string, id: number, pid: number}[], functions: Totals[], flame: FlameData,
 *   flameByThread: FlameData, incidents: Incident[], incidentLines: string[][], before?: Before}} Data
 * @typedef {{thread: number, depth: number, first: number, end: number}} Lane
 *   A thread's boxes at one depth, which are numbered in order of time.
 */

export const BEGAN_EARLIER = 1, END_UNKNOWN = 2, STILL_RUNNING = 4, UNWOUND = 8;
export const INEXACT = BEGAN_EARLIER | END_UNKNOWN | STILL_RUNNING;
const IS_RUN = 16, HAS_FACTS = 64;
export const HAS_SPLIT = 32;

/** @param {string} id */
export function element(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * The one way in which text gets into the page.
 * @param {Element} parent @param {string} tag
 */
export function append(parent, tag, text = "", className = "") {
  const child = parent.appendChild(document.createElement(tag));
  child.textContent = text;
  if (className) child.className = className;
  return child;
}

/**
 * A click chooses it, unless that ended a drag over its text, as to copy a name.
 * @param {HTMLElement} target @param {() => void} choose
 */
export function onChoice(target, choose) {
  target.addEventListener("click", () => {
    const selection = getSelection();
    if (!selection || selection.isCollapsed || !target.contains(selection.focusNode)) choose();
  });
}

/** @type {Data} */
export const data = JSON.parse(element("data").textContent || "");
export const summary = new Map(data.summary);
export const hasTimes = data.clock !== "none";
export const hasCpuTimes = data.clock === "dual";

/** Stands as the method of a run of calls that were thinned away. */
export const THINNED = data.methods.push({
  kind: "thinned", title: "short calls", parameters: "", module: "", source: "?", line: 0,
}) - 1;

/** An earlier trace's methods come last. They serve only to name its stacks. */
export const FIRST_METHOD_BEFORE = data.methods.length;
for (const method of data.before ? data.before.methods : []) data.methods.push(method);

/** A box is a call, or a run of them. */
export const boxes = {
  starts: new Float64Array(data.boxes),
  ends: new Float64Array(data.boxes),
  methods: new Uint32Array(data.boxes),
  flags: new Uint8Array(data.boxes),
  /** A call's self time, or a run's number of calls. */
  amounts: new Float64Array(data.boxes),
  cpuTimes: new Float64Array(hasCpuTimes ? data.boxes : 0),
  /** @type {Map<number, {blocked: number, runnable: number, probes: number}>} */
  facts: new Map(),
};

class NumberReader {
  /** @param {string} base64 */
  constructor(base64) {
    this.bytes = atob(base64);
    this.at = 0;
  }

  // Multiplying, since shifts stop at 32 bits.
  next() {
    for (let value = 0, scale = 1; ; scale *= 128) {
      const byte = this.bytes.charCodeAt(this.at++);
      value += (byte & 127) * scale;
      if (!(byte & 128)) return value;
    }
  }
}

/** @param {NumberReader} reader @param {number} box @param {number} previousEnd */
function readBox(reader, box, previousEnd) {
  const start = previousEnd + reader.next(), duration = reader.next(), flags = reader.next();
  boxes.starts[box] = start;
  boxes.ends[box] = start + duration;
  boxes.flags[box] = flags;
  boxes.methods[box] = flags & IS_RUN ? THINNED : reader.next();
  boxes.amounts[box] = flags & IS_RUN ? reader.next() : duration - reader.next();
  if (hasCpuTimes && !(flags & IS_RUN)) boxes.cpuTimes[box] = reader.next();
  if (flags & HAS_FACTS)
    boxes.facts.set(box, { blocked: reader.next(), runnable: reader.next(), probes: reader.next() });
}

function readLanes() {
  const reader = new NumberReader(element("lanes").textContent || "");
  /** @type {Lane[]} */
  const all = [];
  for (let box = 0; box < data.boxes;) {
    const lane = { thread: reader.next(), depth: reader.next(), first: box, end: box + reader.next() };
    for (; box < lane.end; box++) readBox(reader, box, box > lane.first ? boxes.ends[box - 1] : 0);
    all.push(lane);
  }
  return all;
}

/** By thread, and then by depth. */
export const lanes = readLanes();

/**
 * The first from `low` on that fails the test, which all before it pass.
 * @param {number} low @param {number} high @param {(index: number) => boolean} passes
 */
export function partition(low, high, passes) {
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (passes(middle)) low = middle + 1;
    else high = middle;
  }
  return low;
}

/**
 * Gives the lane's end if there is none.
 * @param {Lane} lane @param {number} time
 */
export function firstEndingFrom(lane, time) {
  return partition(lane.first, lane.end, box => boxes.ends[box] < time);
}

/** @param {number} box */
export function laneOf(box) {
  return lanes[partition(0, lanes.length, i => lanes[i].end <= box)];
}

/** @param {number} box */
export function durationOf(box) {
  return boxes.ends[box] - boxes.starts[box];
}

/**
 * Whether it is what the text report lists: measured, or sampled where nothing is measured.
 * @param {number} method
 */
export function isPrimary(method) {
  return data.methods[method].kind === (data.onlySamples ? "sampled" : "measured");
}

/** @param {number} method */
export function isWait(method) {
  return data.methods[method].kind === "blocked" || data.methods[method].kind === "runnable";
}

/** @param {number} method */
export function isInferred(method) {
  return isWait(method) || data.methods[method].kind === "sampled";
}
