// Stacks added up, with callers on top and the largest callee first.
import { describeMethod, showSelection } from "./details.js";
import { palette } from "./palette.js";
import { search } from "./search.js";
import { ROW, Scroller, Surface } from "./surface.js";
import { ThreadMenu } from "./thread_menu.js";
import { data, element, hasTimes } from "./trace.js";
import { counted, countedAs, formatDuration, formatShare, formatTime } from "./words.js";

/**
 * @typedef {{method: number, calls: number, isInexact: boolean, total: number, self: number, depth: number,
 *   offset: number, filled: number, parent: Stack | undefined, children: Stack[]}} Stack
 *   `offset` is its place across the graph, and `filled` its children's total. A root's method is its thread.
 */

/**
 * Stacks come largest first, and after their parents.
 * @param {import("./trace.js").FlameData} flame
 */
function readRoots(flame) {
  /** @type {Map<number, Stack>} */
  const stacks = new Map();
  for (const [number, parentNumber, method, calls, inexact, total, self] of flame.stacks) {
    const parent = stacks.get(parentNumber);
    const place = parent ? { depth: parent.depth + 1, offset: parent.offset + parent.filled } : { depth: 0, offset: 0 };
    const stack = { method, calls, isInexact: inexact > 0, total, self, ...place, filled: 0, parent, children: [] };
    if (parentNumber && !parent) continue;
    stacks.set(number, stack);
    if (!parent) continue;
    parent.children.push(stack);
    parent.filled += total;
  }
  return [...stacks.values()].filter(stack => !stack.parent);
}

/**
 * It and those under it, level by level.
 * @param {Stack} top @param {number} least total
 */
function stacksFrom(top, least) {
  const stacks = [top];
  for (const stack of stacks) for (const child of stack.children) if (child.total >= least) stacks.push(child);
  return stacks;
}

export class Flame {
  /** The trace must have calls. */
  constructor() {
    const byThread = new Map(readRoots(data.flameByThread).map(root => [root.method, root]));
    const [whole] = readRoots(data.flame);
    this.root = this.zoomed = this.selected = whole;
    this.menu = new ThreadMenu("flame-thread", thread => byThread.has(thread));
    /** @type {Stack[]} */
    this.shown = [];
    this.surface = new Surface(element("stacks"), () => this.draw());
    this.scroller = new Scroller(this.surface);
    this.surface.showTips((x, y) => this.describe(this.stackAt(x, y)));
    this.surface.canvas.addEventListener("click", event => this.zoomTo(this.stackAt(event.offsetX, event.offsetY)));
    this.menu.element.addEventListener("change", () => {
      this.root = this.menu.chosen !== undefined && byThread.get(this.menu.chosen) || whole;
      this.zoomTo(this.root);
    });
  }

  refresh() {
    const { omitted } = this.menu.chosen === undefined ? data.flame : data.flameByThread;
    element("flame-omitted").textContent =
      omitted ? `The smallest stacks are not drawn; they hold ${counted(omitted, "call")} of the trace.` : "";
    showSelection(this.describe(this.selected));
    this.surface.drawNow();
  }

  focus() {
    this.surface.canvas.focus({ preventScroll: true });
  }

  /**
   * The zoomed stack's callers fill the width too.
   * @param {Stack} stack
   */
  edges(stack) {
    const { zoomed } = this, { width } = this.surface;
    if (stack.depth <= zoomed.depth) return [0, width];
    const left = (stack.offset - zoomed.offset) / zoomed.total * width;
    return [Math.round(left), Math.max(Math.round(left + stack.total / zoomed.total * width), Math.round(left) + 1)];
  }

  draw() {
    this.shown = stacksFrom(this.zoomed, Math.max(this.zoomed.total / this.surface.width / 2, 1));
    this.scroller.setRows(this.shown[this.shown.length - 1].depth + 1);
    for (let stack = this.zoomed.parent; stack; stack = stack.parent) this.shown.push(stack);
    const { top } = this.scroller;
    for (const stack of this.shown) {
      const y = stack.depth * ROW - top;
      if (y > -ROW && y < this.surface.height) this.drawStack(stack, y);
    }
    const [left, right] = this.edges(this.selected);
    if (this.selected.parent) this.surface.outline(left, this.selected.depth * ROW - top, right - left);
  }

  /** @param {Stack} stack @param {number} y */
  drawStack(stack, y) {
    const { surface } = this, [left, right] = this.edges(stack);
    if (stack.parent) {
      surface.box(stack.method, left, y, right - left);
      surface.name(stack.method, left, y, right - left,
        () => hasTimes ? formatDuration(stack.method, stack.total, stack.isInexact) : "");
    } else {
      surface.fill(palette.colours.panel, 0, y, right, ROW - 1);
      surface.label(this.menu.title, 0, y, right);
    }
  }

  /** @param {number} x @param {number} y */
  stackAt(x, y) {
    const depth = Math.floor((y + this.scroller.top) / ROW);
    return this.shown.find(stack => stack.depth === depth && x >= this.edges(stack)[0] && x < this.edges(stack)[1]);
  }

  /** @param {Stack | undefined} stack @returns {import("./details.js").Details | undefined} */
  describe(stack) {
    if (!stack) return undefined;
    const { method, total, isInexact } = stack;
    if (!stack.parent) {
      const facts = hasTimes ? [["Time in calls", (isInexact ? "≥ " : "") + formatTime(total)]] : [];
      return { title: this.menu.title, place: "", facts, notes: [] };
    }
    const times = [
      ["Total", formatDuration(method, total, isInexact)], ["Self", formatDuration(method, stack.self, isInexact)],
      ["Share", formatShare(total, this.root.total || 1)],
    ];
    return describeMethod(method, [...(hasTimes ? times : []), ["Count", countedAs(method, stack.calls)]]);
  }

  /**
   * Zooms out if that brings it into view, and in if it is too narrow.
   * @param {Stack | undefined} stack
   */
  goTo(stack) {
    if (!stack) return;
    if (!this.shown.includes(stack)) {
      const least = stack.total * this.surface.width / 20;
      for (this.zoomed = stack; this.zoomed.parent && this.zoomed.parent.total <= least;)
        this.zoomed = this.zoomed.parent;
    }
    this.selected = stack;
    this.refresh();
    this.scroller.reveal(stack.depth);
  }

  /** @param {Stack | undefined} stack */
  zoomTo(stack) {
    if (!stack) return;
    this.zoomed = stack;
    this.shown = [stack];
    this.goTo(stack);
  }

  /**
   * From the largest match to the smallest.
   * @param {number} step
   */
  findNext(step) {
    const matches = stacksFrom(this.root, 0).filter(stack => stack.parent && search.matches[stack.method]);
    const at = matches.sort((a, b) => b.total - a.total).indexOf(this.selected);
    this.goTo(matches[at < 0 ? 0 : (at + step + matches.length) % matches.length]);
  }

  /** @param {number} step */
  sibling(step) {
    const { parent } = this.selected;
    return parent && parent.children[parent.children.indexOf(this.selected) + step];
  }

  /** @returns {Record<string, () => void>} */
  keys() {
    return {
      arrowup: () => this.goTo(this.selected.parent),
      arrowdown: () => this.goTo(this.selected.children[0]),
      arrowleft: () => this.goTo(this.sibling(-1)),
      arrowright: () => this.goTo(this.sibling(1)),
      pageup: () => this.scroller.turn(-1),
      pagedown: () => this.scroller.turn(1),
      f: () => this.zoomTo(this.selected),
      0: () => this.zoomTo(this.root),
      escape: () => this.zoomTo(this.root),
    };
  }
}
