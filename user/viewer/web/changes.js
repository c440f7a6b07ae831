// What changed since an earlier trace: the table of `tracer diff`, and a flame graph.
import { describeMethod } from "./details.js";
import { Flame } from "./flame.js";
import { palette } from "./palette.js";
import { search } from "./search.js";
import { compareStacks } from "./stacks.js";
import { ROW } from "./surface.js";
import { FIRST_METHOD_BEFORE, append, data, element } from "./trace.js";
import { counted, formatCount, formatTime } from "./words.js";

/** @typedef {import("./trace.js").Before} Before @typedef {import("./trace.js").Change} Change */
/** @typedef {import("./stacks.js").Stack} Stack */

/** @param {number} ns */
function formatChange(ns) {
  return (ns < 0 ? "−" : "+") + formatTime(Math.round(Math.abs(ns)));
}

/**
 * @param {string} title @param {(change: Change) => number} value @param {(value: number) => string} format
 * @returns {import("./table.js").Column<Change>}
 */
function changeColumn(title, value, format, className = "") {
  return { title, className, value, fill: (cell, change) => cell.append(format(value(change))) };
}

/** @param {HTMLElement} cell @param {Change} change */
function fillChangedFunction(cell, change) {
  append(cell, "span", change.name);
  if (!change.conclusive) append(cell, "span", "may be chance", "soft place");
}

/** @param {Before} before @param {(name: string) => void} choose @returns {import("./table.js").Listing<Change>} */
export function changeListing(before, choose) {
  return {
    columns: [
      changeColumn("Change", change => change.change_ns, formatChange),
      changeColumn("Before", change => change.before_ns, formatTime),
      changeColumn("After", change => change.after_ns, formatTime),
      changeColumn("Calls before", change => change.calls_before, formatCount, "minor"),
      changeColumn("Calls after", change => change.calls_after, formatCount, "minor"),
      { title: "Function", className: "function", ascends: true, value: ({ name }) => name, fill: fillChangedFunction },
    ],
    sortedBy: "",
    find() {
      const rows = before.difference.functions.filter(change => search.holdsEachWord(change.name));
      return { rows, note: [`Own time of ${counted(rows.length, "function")}.`, ...before.caveats].join(" ") };
    },
    choose: change => choose(change.name),
  };
}

export class ChangeFlame extends Flame {
  /** @param {Before} before */
  constructor(before) {
    const root = compareStacks(before, FIRST_METHOD_BEFORE), omitted = data.flame.omitted + before.flame.omitted;
    super("changed-stacks", () => ({ root, omitted, title: "All threads, without waits for input" }));
    element("changed-note").textContent = before.caveats.join(" ");
  }

  /** @param {Stack} stack @param {number} x @param {number} y @param {number} width */
  drawBox({ method, times = [] }, x, y, width) {
    const { surface } = this, { colours } = palette, [before, after] = times, inner = width > 2 ? width - 1 : width;
    surface.fill(colours.faded, x, y, inner, ROW - 1);
    surface.context.globalAlpha = search.matches[method] ? Math.abs(after - before) / Math.max(before, after, 1) : 0;
    surface.fill(after > before ? colours.slower : colours.faster, x, y, inner, ROW - 1);
    surface.context.globalAlpha = 1;
    surface.name(method, x, y, width, () => formatChange(after - before));
  }

  /** @param {Stack} stack */
  describe({ method, parent, times = [] }) {
    const [before, after] = times;
    const facts = [
      ["Change", formatChange(after - before)], ["Before", formatTime(Math.round(before))],
      ["After", formatTime(after)],
    ];
    return parent ? describeMethod(method, facts) : { title: this.tree.title, place: "", facts, notes: [] };
  }
}
