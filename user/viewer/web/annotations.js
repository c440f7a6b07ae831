// What is drawn over the timeline's calls: an occurrence's extent, and an arrow from a wait to whoever ended it.
import { palette } from "./palette.js";
import { ROW } from "./surface.js";
import { clamp } from "./viewport.js";

/** @typedef {import("./surface.js").Surface} Surface */

const ARROW_HEAD = 5;

/** @param {Surface} surface @param {number} left @param {number} right */
export function drawExtent(surface, left, right) {
  for (const x of [left, right]) surface.fill(palette.colours.accent, Math.round(x), 0, 1, surface.height);
}

/**
 * It stops at the edge if the other thread is out of view, so its label always shows.
 * @param {Surface} surface @param {number} x @param {number} from @param {number} to @param {string} text
 */
export function drawArrow(surface, x, from, to, text) {
  const { context } = surface, { accent, paper } = palette.colours;
  const tip = clamp(to, ROW / 2, surface.height - ROW / 2), back = tip - Math.sign(to - from) * 2 * ARROW_HEAD;
  const width = text.length * surface.characterWidth + 10, gap = 2 * ARROW_HEAD;
  const left = x + gap + width > surface.width ? Math.max(x - gap - width, 0) : x + gap;
  surface.fill(accent, x - 1, Math.min(from, back), 2, Math.abs(back - from));
  context.beginPath();
  for (const [atX, atY] of [[x, tip], [x - ARROW_HEAD, back], [x + ARROW_HEAD, back]]) context.lineTo(atX, atY);
  context.fill();
  surface.fill(accent, left, tip - ROW / 2, width, ROW - 1);
  surface.label(text, left, tip - ROW / 2, width, paper);
}
