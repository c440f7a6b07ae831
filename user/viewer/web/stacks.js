// The trees that flame graphs draw: a trace's stacks, or two traces' together.
import { data, isInferred } from "./trace.js";

/**
 * @typedef {{number: number, method: number, calls: number, isInexact: boolean, total: number, self: number,
 *   depth: number, offset: number, filled: number, parent: Stack | undefined, children: Stack[],
 *   times?: number[]}} Stack
 *   `offset` is its place across the graph, and `filled` its children's total. A root's method is its thread.
 *   In a comparison `times` has the totals before and after, and `total` is only a width.
 */

/** @param {Stack | undefined} parent @param {Partial<Stack>} facts @returns {Stack} */
function addStack(parent, facts) {
  const place = parent ? { depth: parent.depth + 1, offset: parent.offset + parent.filled } : { depth: 0, offset: 0 };
  const stack = {
    number: 0, method: 0, calls: 0, isInexact: false, total: 0, self: 0, filled: 0, parent, children: [],
    ...place, ...facts,
  };
  if (parent) {
    parent.children.push(stack);
    parent.filled += stack.total;
  }
  return stack;
}

/**
 * Stacks come largest first, and after their parents.
 * @param {import("./trace.js").FlameData} flame @param {number} firstMethod of that trace
 */
export function readRoots(flame, firstMethod = 0) {
  /** @type {Map<number, Stack>} */
  const stacks = new Map();
  for (const [number, parentNumber, method, calls, inexact, total, self] of flame.stacks) {
    const parent = stacks.get(parentNumber);
    if (parentNumber && !parent) continue;
    const facts = { number, method: method + firstMethod, calls, isInexact: inexact > 0, total, self };
    stacks.set(number, addStack(parent, facts));
  }
  return [...stacks.values()].filter(stack => !stack.parent);
}

/**
 * It and those under it, level by level.
 * @param {Stack} top @param {number} least total
 */
export function stacksFrom(top, least) {
  const stacks = [top];
  for (const stack of stacks) for (const child of stack.children) if (child.total >= least) stacks.push(child);
  return stacks;
}

/**
 * The time in the waits and sampled frames that a measured function's self time includes.
 * @param {Stack} top
 */
export function inferredWithin(top) {
  const stacks = [top];
  for (const stack of stacks) for (const child of stack.children) if (isInferred(child.method)) stacks.push(child);
  return stacks.slice(1).reduce((sum, stack) => sum + stack.self, 0);
}

/**
 * What is the same in another run: no compiler's suffix, and no waker's id.
 * @param {number} method
 */
function lastingName(method) {
  const { kind, title } = data.methods[method];
  return title.replace(kind === "blocked" ? /,.*/ : /\.(isra|constprop|part|llvm|lto_priv)\..*/, "");
}

/** @typedef {{method: number, times: number[], width: number, children: Map<string, Pair>}} Pair */

/** @param {number} method @returns {Pair} */
function newPair(method) {
  return { method, times: [0, 0], width: 0, children: new Map() };
}

/**
 * Each stack's total without its waits for input. `tracer diff` leaves those out too, as they only fill the time.
 * @param {Stack} root
 */
function busyTimes(root) {
  const stacks = stacksFrom(root, 0), times = new Map(stacks.map(stack => [stack, stack.total]));
  for (const stack of stacks.reverse()) {
    if (stack.parent && data.methods[stack.method].isIdle) times.set(stack, 0);
    const idle = stack.total - (times.get(stack) || 0);
    if (stack.parent) times.set(stack.parent, (times.get(stack.parent) || 0) - idle);
  }
  return times;
}

/** @param {Pair} top @param {Stack} root @param {number} side 0 for before @param {number} scale */
function addSide(top, root, side, scale) {
  const pending = [{ pair: top, stack: root }], times = busyTimes(root);
  for (const { pair, stack } of pending) {
    pair.times[side] += (times.get(stack) || 0) * scale;
    for (const child of stack.children.filter(each => times.get(each))) {
      const name = lastingName(child.method), found = pair.children.get(name) || newPair(child.method);
      pair.children.set(name, found);
      pending.push({ pair: found, stack: child });
    }
  }
}

/**
 * Each is as wide as its callees and the larger of its own times, so what has gone shows as well as what is new.
 * @param {Pair} top
 */
function findWidths(top) {
  const pairs = [top];
  for (const pair of pairs) for (const child of pair.children.values()) pairs.push(child);
  for (const pair of pairs.reverse()) {
    const children = [...pair.children.values()];
    const own = pair.times.map((time, side) => children.reduce((left, child) => left - child.times[side], time));
    pair.width = children.reduce((sum, child) => sum + child.width, Math.max(...own, 0));
  }
}

/** @param {import("./trace.js").Before} before @param {number} firstMethod of that trace */
export function compareStacks(before, firstMethod) {
  const top = newPair(0);
  for (const root of readRoots(data.flame)) addSide(top, root, 1, 1);
  for (const root of readRoots(before.flame, firstMethod)) addSide(top, root, 0, before.difference.scale);
  findWidths(top);
  const pending = [{ pair: top, stack: addStack(undefined, { total: top.width, times: top.times }) }];
  for (const { pair, stack } of pending)
    for (const child of [...pair.children.values()].sort((a, b) => b.width - a.width)) {
      const facts = { number: pending.length, method: child.method, total: child.width, times: child.times };
      pending.push({ pair: child, stack: addStack(stack, facts) });
    }
  return pending[0].stack;
}
