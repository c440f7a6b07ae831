// The slow work that opens the report, and where each incident's worst occurrence is on the timeline.
import { showSelection } from "./details.js";
import { state } from "./state.js";
import { append, boxes, data, element, firstEndingFrom, isWait, onChoice, summary } from "./trace.js";
import { trackWithId } from "./tracks.js";
import { counted } from "./words.js";

/** The report leaves out the stalls that tracer caused, and gives those no lines. */
export const listedIncidents = data.incidents.map((_, i) => i).filter(i => data.incidentLines[i].length);

export function chosenIncident() {
  return listedIncidents.find(index => index === state.number("incident"));
}

/**
 * The box that has most of that time. Of equals it takes the deepest, which says most.
 * @param {import("./tracks.js").Track} track @param {number} start @param {number} end
 * @param {(method: number) => boolean} isWanted
 */
function largestWithin(track, start, end, isWanted) {
  let largest, most = 0;
  for (const lane of track.lanes)
    for (let box = firstEndingFrom(lane, start); box < lane.end && boxes.starts[box] < end; box++) {
      const overlap = Math.min(boxes.ends[box], end) - Math.max(boxes.starts[box], start);
      if (overlap > 0 && overlap >= most && isWanted(boxes.methods[box])) [largest, most] = [box, overlap];
    }
  return largest;
}

/**
 * Its time, its thread and its culprit's, its function's box and its longest wait, as far as the timeline has them.
 * @param {number} index
 */
export function locateIncident(index) {
  const incident = data.incidents[index], [worst] = incident.occurrences;
  const start = worst.start_ns, end = start + worst.duration_ns, track = trackWithId(worst.tid);
  const find = (/** @type {(method: number) => boolean} */ isWanted) =>
    track && largestWithin(track, start, end, isWanted);
  const own = find(method => data.methods[method].title === incident.function);
  return {
    start, end, track,
    culprit: incident.culprit ? trackWithId(incident.culprit.tid) : undefined,
    box: own === undefined ? find(() => true) : own,
    wait: incident.cause === "running" ? undefined : find(isWait),
  };
}

/** @typedef {ReturnType<typeof locateIncident>} Occurrence */

/** @param {HTMLElement} parent @param {number} index */
export function describeIncident(parent, index) {
  const [headline, ...lines] = data.incidentLines[index];
  append(parent, "b", headline);
  for (const line of lines) append(parent, "p", line.trim());
}

function describeLeftOut() {
  const stalls = data.incidents.filter(incident => incident.cause === "tracer")
    .reduce((sum, incident) => sum + incident.count, 0);
  const milder = Number(summary.get("tracer-incidents-left-out")) || 0;
  return [
    "Slow work, worst first.",
    milder && `Not listed: ${counted(milder, "milder occurrence")}.`,
    stalls && `tracer itself held the target up ${counted(stalls, "time")}.`,
  ].filter(Boolean).join(" ");
}

export class Incidents {
  /** @param {(index: number) => void} choose */
  constructor(choose) {
    this.choose = choose;
    element("incidents-note").textContent = describeLeftOut();
    this.items = listedIncidents.map(index => {
      const item = Object.assign(append(element("incident-list"), "li"), { tabIndex: 0 });
      describeIncident(item, index);
      onChoice(item, () => choose(index));
      return item;
    });
  }

  restore() {
    this.items.forEach((item, i) => item.classList.toggle("chosen", listedIncidents[i] === chosenIncident()));
    showSelection(undefined);
  }

  refresh() {}

  focus() {
    (this.items.find(item => item.classList.contains("chosen")) || this.items[0]).focus();
  }

  /** @returns {Record<string, () => void>} */
  keys() {
    const at = Math.max(this.items.findIndex(item => item === document.activeElement), 0);
    const move = (/** @type {number} */ step) => (this.items[at + step] || this.items[at]).focus();
    return { arrowdown: () => move(1), arrowup: () => move(-1), enter: () => this.choose(listedIncidents[at]) };
  }
}
