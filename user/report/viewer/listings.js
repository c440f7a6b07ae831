// What the two tables hold: each function's totals, and the slowest calls.
import { notesOn } from "./details.js";
import { search } from "./search.js";
import {
  INEXACT, STILL_RUNNING, THINNED,
  append, boxes, data, durationOf, hasCpuTimes, hasTimes, isPrimary, laneOf,
} from "./trace.js";
import {
  counted, formatCount, formatDuration, formatInstant, formatTime, methodTitle, parametersOf, placeOf, threadTitle,
} from "./words.js";

/** @typedef {import("./trace.js").Totals} Totals */
/** @template Row @typedef {import("./table.js").Column<Row>} Column */
/** @template Row @typedef {import("./table.js").Listing<Row>} Listing */

const SLOWEST_LISTED = 200;

/** @template Row @param {(row: Row) => number} methodOf @returns {Column<Row>} */
function functionColumn(methodOf) {
  return {
    title: "Function", className: "function", ascends: true,
    value: row => data.methods[methodOf(row)].title.toLowerCase(),
    fill(cell, row) {
      const method = methodOf(row);
      append(cell, "span", methodTitle(method), `key ${data.methods[method].kind}`);
      append(cell, "span", `${parametersOf(method)} ${placeOf(method)}`, "soft");
      cell.title = cell.textContent || "";
    },
  };
}

/** @param {HTMLElement} cell @param {number} method @param {number} ns @param {boolean} isInexact */
function fillTime(cell, method, ns, isInexact) {
  cell.textContent = formatDuration(method, ns, isInexact);
  cell.title = `${formatCount(ns)} ns`;
}

/**
 * @param {string} title @param {"total" | "self" | "median" | "p99" | "longest" | "cpu"} key
 * @returns {Column<Totals>}
 */
function totalsColumn(title, key) {
  const largest = data.functions.reduce((most, totals) => Math.max(most, totals[key]), 1);
  return {
    title, className: key === "total" || key === "self" ? "bar" : "minor",
    value: totals => totals[key],
    fill(cell, totals) {
      fillTime(cell, totals.method, totals[key], totals.inexact > 0);
      cell.style.setProperty("--share", `${100 * totals[key] / largest}%`);
      if (!totals.binned || (key !== "median" && key !== "p99")) return;
      cell.prepend("≈ ");
      cell.title += ", to within 1%";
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
  const times = [
    totalsColumn("Total", "total"), totalsColumn("Self", "self"), totalsColumn("Median", "median"),
    totalsColumn("p99", "p99"), totalsColumn("Longest", "longest"),
    ...(hasCpuTimes ? [totalsColumn("CPU total", "cpu")] : []),
  ];
  /** @type {Column<Totals>} */
  const calls = {
    title: data.onlySamples ? "Stretches" : "Calls",
    value: totals => totals.calls,
    fill: (cell, totals) => cell.append(formatCount(totals.calls)),
  };
  return {
    columns: [calls, ...(hasTimes ? times : []), functionColumn(totals => totals.method)],
    sortedBy: data.onlySamples ? "Self" : "Total",
    find: findFunctions,
    choose: totals => choose(totals.method),
  };
}

/**
 * The longest of those wanted, longest first.
 * @param {number} most @param {(box: number) => boolean} isWanted
 */
export function longestBoxes(most, isWanted) {
  /** @type {number[]} */
  const longest = [];
  let bar = -1, count = 0;
  const cutBack = () => longest.sort((a, b) => durationOf(b) - durationOf(a) || a - b).splice(most);
  for (let box = 0; box < data.boxes; box++) {
    if (boxes.methods[box] === THINNED || !isWanted(box)) continue;
    count++;
    if (durationOf(box) <= bar || longest.push(box) < 8 * most) continue;
    cutBack();
    bar = durationOf(longest[most - 1]);
  }
  cutBack();
  return { longest, count };
}

/** @param {boolean} wantsAll */
function findSlowest(wantsAll) {
  if (!hasTimes) return { rows: [], note: "This dump has no times." };
  const isListed = search.matches.map((isMatch, method) => Number(isMatch && (wantsAll || isPrimary(method))));
  const { longest, count } = longestBoxes(SLOWEST_LISTED,
    box => Boolean(isListed[boxes.methods[box]]) && (wantsAll || !(boxes.flags[box] & STILL_RUNNING)));
  const note = count > longest.length ? `The ${longest.length} longest of ${formatCount(count)}` : counted(count, "row");
  return { rows: longest, note: note + (data.thinned ? `, leaving out calls under ${formatTime(data.shortest)}` : "") };
}

/** @param {string} title @param {(box: number) => string} text @returns {Column<number>} */
function textColumn(title, text) {
  return { title, className: "text minor", ascends: true, value: text, fill: (cell, box) => cell.append(text(box)) };
}

/** @param {(box: number) => void} choose @returns {Listing<number>} */
export function slowestListing(choose) {
  /** @type {Column<number>} */
  const duration = {
    title: "Duration",
    value: durationOf,
    fill: (cell, box) => fillTime(cell, boxes.methods[box], durationOf(box), Boolean(boxes.flags[box] & INEXACT)),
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
    find: findSlowest,
    choose,
  };
}
