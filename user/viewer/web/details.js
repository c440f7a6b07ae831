// What is said of a call or a stack: beside the pointer, and at the foot of the page once selected.
import {
  BEGAN_EARLIER, END_UNKNOWN, HAS_SPLIT, INEXACT, STILL_RUNNING, THINNED, UNWOUND,
  append, boxes, data, durationOf, element, hasCpuTimes, hasTimes, laneOf,
} from "./trace.js";
import {
  counted, formatDuration, formatInstant, formatTime, methodTitle, placeOf, threadTitle,
} from "./words.js";

/** @typedef {{title: string, place: string, facts: string[][], notes: string[]}} Details */

/** @type {Record<string, string>} */
const KIND_NOTES = {
  sampled: "Inferred from stack samples; it may be many calls.",
  blocked: "A measured caller's self time includes this.",
  runnable: "Waiting for a CPU. A measured caller's self time includes this.",
  gap: "Calls in this stretch are missing from the trace.",
};

/** @type {[number, string][]} */
const FLAG_NOTES = [
  [BEGAN_EARLIER, "began earlier"], [END_UNKNOWN, "end unknown"],
  [STILL_RUNNING, "running at the end"], [UNWOUND, "did not return"],
];

/** @param {number} box */
export function notesOn(box) {
  return FLAG_NOTES.filter(([flag]) => boxes.flags[box] & flag).map(([, note]) => note).join(", ");
}

/** @param {number} method @param {string[][]} facts @returns {Details} */
export function describeMethod(method, facts) {
  const note = KIND_NOTES[data.methods[method].kind];
  const title = methodTitle(method) + data.methods[method].parameters;
  return { title, place: placeOf(method), facts, notes: note ? [note] : [] };
}

/** @param {number} box */
function timesOf(box) {
  const method = boxes.methods[box], isInexact = Boolean(boxes.flags[box] & INEXACT);
  const { kind } = data.methods[method], more = boxes.facts.get(box);
  const facts = [["Duration", formatDuration(method, durationOf(box), isInexact)]];
  if (kind === "measured" || kind === "sampled")
    facts.push(["Self", formatDuration(method, boxes.amounts[box], isInexact)]);
  if (hasCpuTimes && kind === "measured")
    facts.push(["CPU time", formatDuration(method, boxes.cpuTimes[box], isInexact)]);
  if (more && boxes.flags[box] & HAS_SPLIT) {
    const { blocked, runnable } = more;
    facts.push(["Spent", `${100 - blocked - runnable}% running, ${blocked}% blocked, ${runnable}% runnable`]);
  }
  if (more && more.probes) facts.push(["Probes", `about ${formatTime(more.probes)}`]);
  return facts;
}

/** @param {number} box @returns {Details} */
export function describeBox(box) {
  const start = boxes.starts[box], finest = durationOf(box) < 1e5 && start % 1000 ? 1 : 1000;
  const where = [["Start", formatInstant(start, finest)], ["Thread", threadTitle(laneOf(box).thread)]];
  if (boxes.methods[box] === THINNED) {
    const facts = hasTimes ? [["Within", formatTime(durationOf(box))], ...where] : where;
    const notes = ["Left out of the timeline, with their callees, which this number includes."];
    return { title: counted(boxes.amounts[box], "short call"), place: "", facts, notes };
  }
  const details = describeMethod(boxes.methods[box], [...(hasTimes ? timesOf(box) : []), ...where]);
  if (notesOn(box)) details.facts.push(["Note", notesOn(box)]);
  return details;
}

/** @param {HTMLElement} parent @param {Details} details */
function render(parent, details) {
  parent.textContent = "";
  const heading = append(parent, "p", "", "heading");
  append(heading, "b", details.title);
  append(heading, "span", details.place, "soft");
  const list = append(parent, "dl");
  for (const [name, value] of details.facts) {
    const pair = append(list, "div");
    append(pair, "dt", name);
    append(pair, "dd", value);
  }
  for (const note of details.notes) append(parent, "p", note, "soft note");
}

/** @param {Details} [details] */
export function showSelection(details) {
  if (details) render(element("selection"), details);
  else element("selection").textContent = "";
}

export function hideTip() {
  element("tip").hidden = true;
}

/** @param {Details | undefined} details @param {MouseEvent} event */
export function showTip(details, event) {
  const tip = element("tip");
  tip.hidden = !details;
  if (!details) return;
  render(tip, details);
  const { clientX: x, clientY: y } = event, { offsetWidth: width, offsetHeight: height } = tip;
  const top = y + 18 + height < innerHeight ? y + 18 : Math.max(y - 10 - height, 0);
  tip.style.transform = `translate(${Math.max(Math.min(x + 12, innerWidth - width - 6), 0)}px, ${top}px)`;
}
