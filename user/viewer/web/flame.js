// Stacks added up, with callers on top and the largest callee first.
import { describeMethod, showSelection } from "./details.js";
import { palette } from "./palette.js";
import { search, showPosition } from "./search.js";
import { inferredWithin, readRoots, stacksFrom } from "./stacks.js";
import { state } from "./state.js";
import { ROW, Scroller, Surface } from "./surface.js";
import { ThreadMenu } from "./thread_menu.js";
import { data, element, hasTimes } from "./trace.js";
import { counted, countedAs, formatDuration, formatShare, formatTime, threadTitle } from "./words.js";

/** @typedef {import("./stacks.js").Stack} Stack @typedef {{root: Stack, title: string, omitted: number}} Tree */

export class Flame {
  /** @param {string} id of its section @param {() => Tree} chooseTree as the state says */
  constructor(id, chooseTree) {
    const part = (/** @type {string} */ selector) => /** @type {HTMLElement} */ (element(id).querySelector(selector));
    this.key = id === "flame" ? "stack" : "changed-stack";
    this.chooseTree = chooseTree;
    this.tree = chooseTree();
    this.zoomed = this.selected = this.tree.root;
    /** @type {Stack[]} */
    this.shown = [];
    this.caveat = part(".caveat");
    this.surface = new Surface(part("canvas"), () => this.draw());
    this.scroller = new Scroller(this.surface, `${this.key}-top`);
    this.surface.showTips((x, y) => {
      const stack = this.stackAt(x, y);
      return stack && this.describe(stack);
    });
    this.surface.canvas.addEventListener("click", event => {
      // The first of two clicks has already moved things, or was on a table's row.
      if (event.detail < 2) this.zoomTo(this.stackAt(event.offsetX, event.offsetY));
    });
    element(id).addEventListener("change", () => this.restore());
  }

  restore() {
    const { root, omitted } = this.tree = this.chooseTree(), stacks = stacksFrom(root, 0);
    const find = (/** @type {string} */ key) => {
      const wanted = state.number(key);
      return stacks.find(stack => stack.number === wanted);
    };
    this.zoomed = find(`${this.key}-zoom`) || root;
    this.selected = find(this.key) || this.zoomed;
    this.caveat.textContent =
      omitted ? `The smallest stacks are not drawn; they hold ${counted(omitted, "call")} of the trace.` : "";
    this.refresh();
    this.scroller.restore();
  }

  refresh() {
    const matches = this.matches();
    showPosition(matches.indexOf(this.selected), matches.length);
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
      this.drawBox(stack, left, y, right - left);
    } else {
      surface.fill(palette.colours.panel, 0, y, right, ROW - 1);
      surface.label(this.tree.title, 0, y, right);
    }
  }

  /** @param {Stack} stack @param {number} x @param {number} y @param {number} width */
  drawBox({ method, total, isInexact }, x, y, width) {
    this.surface.box(method, x, y, width);
    this.surface.name(method, x, y, width, () => hasTimes ? formatDuration(method, total, isInexact) : "");
  }

  /** @param {number} x @param {number} y */
  stackAt(x, y) {
    const depth = Math.floor((y + this.scroller.top) / ROW);
    return this.shown.find(stack => stack.depth === depth && x >= this.edges(stack)[0] && x < this.edges(stack)[1]);
  }

  /** @param {Stack} stack @returns {import("./details.js").Details} */
  describe(stack) {
    const { method, total, isInexact } = stack;
    if (!stack.parent) {
      const facts = hasTimes ? [["Time in calls", (isInexact ? "≥ " : "") + formatTime(total)]] : [];
      return { title: this.tree.title, place: "", facts, notes: [] };
    }
    const below = data.methods[method].kind === "measured" ? inferredWithin(stack) : 0;
    const times = [
      ["Total", formatDuration(method, total, isInexact)], ["Self", formatDuration(method, stack.self, isInexact)],
      ...(below ? [["Self includes", `${formatTime(below)} of the waits and samples drawn below`]] : []),
      ["Share", formatShare(total, this.tree.root.total || 1)],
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
    const numberOf = (/** @type {Stack} */ each) => each.parent && each.number;
    state.set({ [this.key]: numberOf(stack), [`${this.key}-zoom`]: numberOf(this.zoomed) });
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

  /** The largest first. */
  matches() {
    const stacks = search.isActive ? stacksFrom(this.tree.root, 0) : [];
    return stacks.filter(stack => stack.parent && search.matches[stack.method]).sort((a, b) => b.total - a.total);
  }

  /** @param {number} step */
  findNext(step) {
    const matches = this.matches(), at = matches.indexOf(this.selected);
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
      0: () => this.zoomTo(this.tree.root),
      escape: () => this.zoomTo(this.tree.root),
    };
  }
}

/** The trace must have calls. */
export function traceFlame() {
  const byThread = new Map(readRoots(data.flameByThread).map(root => [root.method, root]));
  const [whole] = readRoots(data.flame), menu = new ThreadMenu("flame-thread", thread => byThread.has(thread));
  return new Flame("flame", () => {
    const thread = menu.restore(), root = thread === undefined ? undefined : byThread.get(thread);
    return root ? { root, title: threadTitle(root.method), omitted: data.flameByThread.omitted }
      : { root: whole, title: "All threads", omitted: data.flame.omitted };
  });
}
