// What the two tables hold: each function's totals, and the slowest calls.
import { notesOn } from "./details.js";
import { search } from "./search.js";
import { ThreadMenu } from "./thread_menu.js";
import {
  INEXACT, STILL_RUNNING, THINNED,
  append, boxes, data, durationOf, hasCpuTimes, hasTimes, isPrimary, laneOf, lanes,
} from "./trace.js";
import {
  counted, formatCount, formatDuration, formatInstant, methodTitle, placeOf, threadTitle, typeset,
} from "./words.js";

/** @typedef {import("./trace.js").Totals} Totals */
/** @template Row @typedef {import("./table.js").Column<Row>} Column */
/** @template Row @typedef {import("./table.js").Listing<Row>} Listing */

const SLOWEST_LISTED = 200;

/**
 * A narrow window hides a Java method's package, since the end of the name says most.
 * @param {HTMLElement} parent @param {number} method
 */
function fillName(parent, method) {
  const title = methodTitle(method), [short = title] = data.methods[method].shorter || [];
  const cut = title.endsWith(short) ? title.length - short.length : 0;
  append(parent, "span", title.slice(0, cut), "minor");
  parent.append(title.slice(cut));
}

/** @template Row @param {(row: Row) => number} methodOf @returns {Column<Row>} */
function functionColumn(methodOf) {
  return {
    title: "Function", className: "function", ascends: true,
    value: row => data.methods[methodOf(row)].title.toLowerCase(),
    fill(cell, row) {
      const method = methodOf(row);
      fillName(append(cell, "span", "", `key ${data.methods[method].kind}`), method);
      append(cell, "span", data.methods[method].parameters, "soft");
      append(cell, "span", placeOf(method), "soft place");
      cell.title = `${methodTitle(method)}${data.methods[method].parameters}\n${placeOf(method)}`;
    },
  };
}

/** @param {HTMLElement} cell @param {number} ns @param {string} text */
function fillTime(cell, ns, text) {
  cell.textContent = text;
  cell.title = `${formatCount(ns)} ns`;
}

/** @param {string} title @param {number} index among a function's times @returns {Column<Totals>} */
function timeColumn(title, index) {
  const largest = data.functions.reduce((most, totals) => Math.max(most, totals.times[index][0]), 1);
  return {
    title, className: title === "Total" || title === "Self" ? "bar" : "minor",
    value: totals => totals.times[index][0],
    fill(cell, totals) {
      const [ns, text] = totals.times[index];
      fillTime(cell, ns, typeset(text));
      cell.style.setProperty("--share", `${100 * ns / largest}%`);
    },
  };
}

/** @param {boolean} wantsAll */
function findFunctions(wantsAll) {
  const matching = data.functions.filter(totals => search.matches[totals.method]);
  const rows = matching.filter(totals => wantsAll || isPrimary(totals.method));
  const others = matching.length - rows.length;
  return { rows, note: counted(rows.length, "row") + (others ? `, and ${formatCount(others)} not included` : "") };
}

/** @param {(method: number) => void} choose @returns {Listing<Totals>} */
export function functionListing(choose) {
  const times = ["Total", "Self", "Median", "p99", "Longest", ...(hasCpuTimes ? ["CPU total"] : [])];
  /** @type {Column<Totals>} */
  const calls = {
    title: data.onlySamples ? "Stretches" : "Calls",
    value: totals => totals.calls,
    fill: (cell, totals) => cell.append(formatCount(totals.calls)),
  };
  return {
    columns: [calls, ...(hasTimes ? times.map(timeColumn) : []), functionColumn(totals => totals.method)],
    sortedBy: data.onlySamples ? "Self" : "Total",
    find: findFunctions,
    choose: totals => choose(totals.method),
  };
}

/**
 * The longest of those wanted, longest first.
 * @param {number} most @param {(box: number) => boolean} isWanted @param {number} [thread]
 */
export function longestBoxes(most, isWanted, thread) {
  /** @type {number[]} */
  const longest = [];
  let bar = -1, count = 0;
  const cutBack = () => longest.sort((a, b) => durationOf(b) - durationOf(a) || a - b).splice(most);
  const own = lanes.filter(lane => thread === undefined || lane.thread === thread), { end } = own[own.length - 1];
  for (let box = own[0].first; box < end; box++) {
    if (boxes.methods[box] === THINNED || !isWanted(box)) continue;
    count++;
    if (durationOf(box) <= bar || longest.push(box) < 8 * most) continue;
    cutBack();
    bar = durationOf(longest[most - 1]);
  }
  cutBack();
  return { longest, count };
}

/** @param {boolean} wantsAll @param {number | undefined} thread */
function findSlowest(wantsAll, thread) {
  if (!hasTimes) return { rows: [], note: "This dump has no times." };
  const isListed = search.matches.map((isMatch, method) => Number(isMatch && (wantsAll || isPrimary(method))));
  const { longest, count } = longestBoxes(SLOWEST_LISTED,
    box => Boolean(isListed[boxes.methods[box]]) && (wantsAll || !(boxes.flags[box] & STILL_RUNNING)), thread);
  const listed = count > SLOWEST_LISTED ? `The ${SLOWEST_LISTED} longest of ${formatCount(count)}` : "";
  const thinning = data.thinned ? `, leaving out calls under ${formatCount(data.shortest)} ns` : "";
  return { rows: longest, note: (listed || counted(count, "row")) + thinning };
}

/** @param {string} title @param {(box: number) => string} text @returns {Column<number>} */
function textColumn(title, text) {
  return { title, className: "text minor", ascends: true, value: text, fill: (cell, box) => cell.append(text(box)) };
}

/** @param {(box: number) => void} choose @returns {Listing<number>} */
export function slowestListing(choose) {
  const menu = new ThreadMenu("slowest-thread");
  /** @type {Column<number>} */
  const duration = {
    title: "Duration",
    value: durationOf,
    fill: (cell, box) => fillTime(cell, durationOf(box),
      formatDuration(boxes.methods[box], durationOf(box), Boolean(boxes.flags[box] & INEXACT))),
  };
  /** @type {Column<number>} */
  const start = {
    title: "Start", ascends: true,
    value: box => boxes.starts[box],
    fill: (cell, box) => cell.append(formatInstant(boxes.starts[box], data.end < 1e6 ? 1 : 1000)),
  };
  return {
    columns: [
      duration, start, textColumn("Thread", box => threadTitle(laneOf(box).thread)),
      functionColumn(box => boxes.methods[box]), textColumn("Note", notesOn),
    ],
    sortedBy: "Duration",
    find: wantsAll => findSlowest(wantsAll, menu.restore()),
    choose,
  };
}
