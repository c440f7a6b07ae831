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
const tracksByThread = new Map(tracks.map(track => [track.thread, track]));
/** From the top down. */
let shownTracks = tracks;

/** @param {number} box */
export function trackOf(box) {
  return /** @type {Track} */ (tracksByThread.get(laneOf(box).thread));
}

/** @param {number | undefined} id as the system or tracer gave it */
export function trackWithId(id) {
  return tracks.find(track => data.threads[track.thread].id === id);
}

/** @param {(Track | undefined)[]} leading those to put on top */
export function arrangeRows(leading) {
  /** @type {Row[]} */
  const rows = [];
  shownTracks = [...new Set([...leading, ...tracks])].flatMap(track => track || []);
  for (const track of shownTracks) {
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
  const track = shownTracks[shownTracks.indexOf(trackOf(box)) + step];
  return track && nearestBox(track.lanes[0], boxes.starts[box]);
}

/**
 * Where a box is among the matches, or would be. -1 stands for the place before all boxes that begin then.
 * @param {number} box @param {number} time at which it begins
 */
export function placeAmongMatches(box, time = boxes.starts[box]) {
  const matches = search.matchesInTime();
  return partition(0, matches.length, i => (boxes.starts[matches[i]] - time || matches[i] - box) < 0);
}

/**
 * The one that is drawn nearest, if that is within `reach` nanoseconds.
 * @param {Lane} lane @param {number} time @param {number} reach
 */
export function nearestMatch(lane, time, reach) {
  const stressed = search.stressedBoxes();
  const after = partition(0, stressed.length, i =>
    stressed[i] < lane.first || (stressed[i] < lane.end && boxes.ends[stressed[i]] < time));
  const distance = (/** @type {number} */ box) => Math.max(boxes.starts[box] - time, time - boxes.ends[box], 0);
  return [stressed[after - 1], stressed[after]].filter(box => box >= lane.first && box < lane.end)
    .sort((a, b) => distance(a) - distance(b)).find(box => distance(box) <= reach);
}
