// The timeline's rows, and the ways from one box to another.
import { search } from "./search.js";
import { THINNED, boxes, data, firstEndingFrom, laneOf, lanes, partition } from "./trace.js";

/**
 * @typedef {import("./trace.js").Lane} Lane
 * @typedef {{thread: number, lanes: Lane[], calls: number, isFolded: boolean, row: number}} Track
 * @typedef {{track: Track, lane: Lane | undefined}} Row One without a lane is the track's heading.
 */

/** @param {Lane} lane */
function callsIn(lane) {
  let calls = 0;
  for (let box = lane.first; box < lane.end; box++) calls += boxes.methods[box] === THINNED ? boxes.amounts[box] : 1;
  return calls;
}

/** The busiest first, except that a main thread leads. */
function gatherTracks() {
  /** @type {Map<number, Track>} */
  const byThread = new Map();
  for (const lane of lanes) {
    const track = byThread.get(lane.thread) || { thread: lane.thread, lanes: [], calls: 0, isFolded: false, row: 0 };
    byThread.set(lane.thread, track);
    track.lanes.push(lane);
    track.calls += callsIn(lane);
  }
  const isMain = (/** @type {Track} */ { thread }) => Number(data.threads[thread].name === "main");
  return [...byThread.values()].sort((a, b) => isMain(b) - isMain(a) || b.calls - a.calls);
}

export const tracks = gatherTracks();

/** @param {number} box */
export function trackOf(box) {
  const { thread } = laneOf(box);
  return /** @type {Track} */ (tracks.find(track => track.thread === thread));
}

export function arrangeRows() {
  /** @type {Row[]} */
  const rows = [];
  for (const track of tracks) {
    track.row = rows.push({ track, lane: undefined }) - 1;
    if (!track.isFolded) for (const lane of track.lanes) rows.push({ track, lane });
  }
  return rows;
}

/** @param {Lane} lane @param {number} time */
export function nearestBox(lane, time) {
  const after = firstEndingFrom(lane, time), before = after - 1;
  if (after === lane.first || after === lane.end) return Math.min(after, lane.end - 1);
  return boxes.starts[after] - time <= time - boxes.ends[before] ? after : before;
}

/** @param {number} box @param {number} step */
export function neighbourOf(box, step) {
  const { first, end } = laneOf(box);
  return box + step >= first && box + step < end ? box + step : undefined;
}

/** @param {number} box @param {number} step */
function laneBeside(box, step) {
  const own = trackOf(box).lanes;
  return own[own.indexOf(laneOf(box)) + step];
}

/** @param {number} box */
export function callerOf(box) {
  const lane = laneBeside(box, -1);
  return lane && nearestBox(lane, boxes.ends[box]);
}

/** @param {number} box */
export function firstCalleeOf(box) {
  const lane = laneBeside(box, 1);
  if (!lane) return undefined;
  const callee = partition(lane.first, lane.end, other => boxes.starts[other] < boxes.starts[box]);
  return callee < lane.end && boxes.ends[callee] <= boxes.ends[box] ? callee : undefined;
}

/**
 * The nearest in time, on the track above or below.
 * @param {number} box @param {number} step
 */
export function boxOnTrackBeside(box, step) {
  const track = tracks[tracks.indexOf(trackOf(box)) + step];
  return track && nearestBox(track.lanes[0], boxes.starts[box]);
}

/**
 * In order of time, going round at the ends.
 * @param {number | undefined} box @param {number} step 1 or -1
 */
export function nextMatch(box, step) {
  /** @param {number} a @param {number} b */
  const precedes = (a, b) => step * (boxes.starts[a] - boxes.starts[b] || a - b) < 0;
  let first, next;
  for (const match of search.stressedBoxes()) {
    if (!search.matches[boxes.methods[match]]) continue;
    if (first === undefined || precedes(match, first)) first = match;
    if (box !== undefined && precedes(box, match) && (next === undefined || precedes(match, next))) next = match;
  }
  return next === undefined ? first : next;
}
