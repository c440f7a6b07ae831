// All threads' stacks added up, with callers on top.
import { ROW, Surface, announce } from "./canvas.js";
import { data, describeMethod, formatDuration } from "./trace.js";

/**
 * @typedef {{method: number, total: number, calls: number, depth: number, parent: Stack | undefined,
 *   children: Stack[]}} Stack
 */

function readStacks() {
  /** @type {Stack} */
  const root = { method: -1, total: 0, calls: 0, depth: 0, parent: undefined, children: [] };
  const stacks = new Map([[0, root]]);
  for (const [number, parentNumber, method, total, calls] of data.flame) {
    const parent = stacks.get(parentNumber) || root;
    const stack = { method, total, calls, depth: parent.depth + 1, parent, children: [] };
    stacks.set(number, stack);
    parent.children.push(stack);
    if (parent === root) root.total += total;
  }
  stacks.forEach(stack => stack.children.sort((a, b) => b.total - a.total));
  return root;
}

export class Flame {
  constructor() {
    this.root = this.focused = this.selected = readStacks();
    this.top = 0;
    /** @type {{stack: Stack, x: number, width: number}[]} */
    this.drawn = [];
    this.surface = new Surface("flame", () => this.draw());
    this.surface.showTips((x, y) => this.describe(this.stackAt(x, y)));
    this.surface.canvas.addEventListener("click", event => {
      this.select(this.stackAt(event.offsetX, event.offsetY), true);
    });
    this.surface.canvas.addEventListener("wheel", event => {
      const deepest = this.drawn.reduce((most, box) => Math.max(most, box.stack.depth), 0);
      this.top = Math.max(Math.min(this.top + event.deltaY, (deepest + 2) * ROW - this.surface.height), 0);
      this.surface.redraw();
    }, { passive: true });
  }

  draw() {
    const { surface } = this;
    this.drawn = [{ stack: this.focused, x: 0, width: surface.width }];
    for (const { stack, x, width } of this.drawn) {
      let left = x;
      for (const child of stack.children) {
        const part = width * child.total / stack.total;
        if (part >= 0.5) this.drawn.push({ stack: child, x: left, width: part });
        left += part;
      }
    }
    for (let stack = this.focused.parent; stack; stack = stack.parent)
      this.drawn.push({ stack, x: 0, width: surface.width });
    for (const { stack, x, width } of this.drawn) {
      const y = stack.depth * ROW - this.top;
      if (y < -ROW || y > surface.height) continue;
      if (stack.parent) surface.frame(stack.method, x, y, width);
      else surface.label("all threads", x, y, width, surface.colours.soft);
      if (stack.parent && stack === this.selected) surface.outline(x, y, width);
    }
  }

  /** @param {number} x @param {number} y */
  stackAt(x, y) {
    const depth = Math.floor((y + this.top) / ROW);
    const box = this.drawn.find(each => each.stack.depth === depth && x >= each.x && x < each.x + each.width);
    return box && box.stack;
  }

  /** @param {Stack | undefined} stack */
  describe(stack) {
    if (!stack || !stack.parent) return "";
    return `${describeMethod(stack.method)}\n${formatDuration(stack.method, stack.total, 0)}, ` +
      `${(100 * stack.total / this.root.total).toFixed(1)}% of all, in ${stack.calls} calls`;
  }

  /** @param {Stack | undefined} stack */
  select(stack, fills = false) {
    if (!stack) return;
    this.selected = stack;
    if (fills || !this.drawn.some(box => box.stack === stack)) this.focused = stack;
    const y = stack.depth * ROW;
    this.top = Math.max(Math.min(this.top, y), y + 2 * ROW - this.surface.height, 0);
    announce(this.describe(stack));
    this.surface.redraw();
  }

  /** @param {number} step */
  sibling(step) {
    const { parent } = this.selected;
    return parent && parent.children[parent.children.indexOf(this.selected) + step];
  }

  /** @returns {Record<string, () => void>} */
  keys() {
    return {
      arrowup: () => this.select(this.selected.parent),
      arrowdown: () => this.select(this.selected.children[0]),
      arrowleft: () => this.select(this.sibling(-1)),
      arrowright: () => this.select(this.sibling(1)),
      f: () => this.select(this.selected, true),
      enter: () => this.select(this.selected, true),
      0: () => this.select(this.root, true),
    };
  }
}
