// What the trace holds and lacks: a line above the views, and a view of its own.
import { showSelection } from "./details.js";
import { FIRST_METHOD_BEFORE, append, data, element, hasTimes, isPrimary, summary } from "./trace.js";
import { tracks } from "./tracks.js";
import { counted, formatCount, formatTime, methodTitle } from "./words.js";

/** In percent. */
const DISTORTING_OVERHEAD = 10;
const muted = data.methods.slice(0, FIRST_METHOD_BEFORE)
  .flatMap((method, i) => method.kind === "muted" ? [methodTitle(i)] : []);

/** @param {string} key */
function summaryNumber(key) {
  return Number(summary.get(key)) || 0;
}

function describeContents() {
  const calls = data.functions.reduce((sum, totals) => sum + (isPrimary(totals.method) ? totals.calls : 0), 0);
  const threshold = summaryNumber("tracer-threshold-nsec");
  const what = data.onlySamples && calls ? counted(calls, "sampled frame") : counted(calls, "call");
  return `${what} on ${counted(tracks.length, "thread")}` +
    (hasTimes && data.boxes ? ` in ${formatTime(data.end - data.start)}.` : ".") +
    (threshold ? ` The threshold was ${formatTime(threshold)}.` : "");
}

function describeThinning() {
  const which = hasTimes ? `under ${formatCount(data.shortest)} ns` : "of few events";
  return `Thinned: the timeline shows ${counted(data.thinned, "call")} ${which} only as dotted runs. ` +
    "Functions and the flame graph count them. To see them, use --since and --until, or --max-calls.";
}

/** Whatever would mislead someone who took the page for the whole story. */
function caveats() {
  /** @param {number} number @param {string} noun @param {string} fate */
  const loss = (number, noun, fate) => number > 0 && `${counted(number, noun)} ${fate}`;
  const overhead = summaryNumber("tracer-overhead-ppm") / 1e4;
  return [
    data.selection && `Only${data.selection}`,
    data.thinned > 0 && describeThinning(),
    data.truncated && "The file is cut off",
    data.overflowed && "The recording stopped early, at its size limit",
    data.clock === "thread-cpu" && "Times are each thread's CPU time, so threads do not line up",
    !hasTimes && "This dump has no times: widths count events",
    overhead >= DISTORTING_OVERHEAD && `Probes took about ${Math.floor(overhead)}% of a busy thread's time`,
    loss(data.mismatchedExits, "exit", "out of place, so durations may be wrong"),
    loss(summaryNumber("tracer-lost-events"), "event", "lost"),
    loss(summaryNumber("tracer-overwritten-events"), "older event", "overwritten"),
    loss(summaryNumber("tracer-stacks-lost"), "stack sample", "lost"),
    loss(summaryNumber("tracer-tracks-unread"), "thread", "left out"),
    loss(muted.length, "function", "muted"),
    loss(data.orphanExits, "call", "from before the trace not shown"),
  ].filter(Boolean).map(String);
}

export function fillNotice() {
  append(element("notice"), "span", describeContents());
  for (const caveat of caveats()) append(element("notice"), "span", caveat, "caveat");
}

/** @param {string} title @param {string} text */
function addPart(title, text) {
  if (!text) return;
  append(element("facts"), "h2", title);
  append(element("facts"), "pre", text);
}

export class About {
  constructor() {
    addPart("Recording", data.account.join("\n"));
    addPart(`Muted functions (${formatCount(muted.length)})`, muted.join(", "));
    addPart("The file's summary", data.summary.map(([key, value]) => `${key} = ${value}`).join("\n"));
  }

  restore() {
    showSelection(undefined);
  }

  refresh() {}

  focus() {
    element("about").focus();
  }

  keys() {
    return {};
  }
}
