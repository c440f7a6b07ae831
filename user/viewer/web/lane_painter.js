// Draws a lane of the timeline. That costs the pixels on screen, and not the calls in the trace.
import { palette, scratchContext } from "./palette.js";
import { search } from "./search.js";
import { ROW } from "./surface.js";
import {
  BEGAN_EARLIER, END_UNKNOWN, INEXACT, STILL_RUNNING, THINNED,
  boxes, data, durationOf, firstEndingFrom, hasTimes, partition,
} from "./trace.js";
import { counted, formatCount, formatDuration } from "./words.js";

/** Narrower boxes are set as pixels of one image, since a canvas is slow at very many shapes. */
const NARROWEST_SHAPE = 6;
const NOTCH = 5;

/**
 * `partition` for an answer that is usually near.
 * @param {number} low @param {number} high
 * @param {(index: number) => boolean} passes
 */
function gallop(low, high, passes) {
  let step = 1;
  for (; low + step < high && passes(low + step - 1); step *= 2) low += step;
  return partition(low, Math.min(low + step, high), passes);
}

export class LanePainter {
  /** @param {import("./surface.js").Surface} surface @param {import("./viewport.js").Viewport} viewport */
  constructor(surface, viewport) {
    this.surface = surface;
    this.viewport = viewport;
    this.scratch = scratchContext(1);
    this.image = new ImageData(1, 1);
    this.pixels = new Uint32Array(0);
  }

  /**
   * The nudge keeps an edge on a pixel's border from flickering with rounding errors.
   * @param {number} time
   */
  pixelOf(time) {
    return Math.floor(this.viewport.xOf(time) + 1e-6);
  }

  /**
   * Its left and right edges, in whole pixels and little beyond the screen.
   * @param {number} box
   */
  edges(box) {
    const left = Math.max(this.pixelOf(boxes.starts[box]), -NARROWEST_SHAPE);
    const right = Math.min(this.pixelOf(boxes.ends[box]), this.surface.width + NARROWEST_SHAPE);
    return [left, Math.max(right, left + 1)];
  }

  /** @param {(import("./trace.js").Lane | undefined)[]} rows @param {number} y of the first */
  paint(rows, y) {
    const { width, context } = this.surface;
    if (!rows.length) return;
    this.prepareImage(width, rows.length);
    rows.forEach((lane, i) => {
      if (lane) this.paintLane(lane, this.pixels.subarray(i * width, (i + 1) * width), y + i * ROW);
    });
    this.scratch.putImageData(this.image, 0, 0);
    rows.forEach((lane, i) => {
      if (lane) context.drawImage(this.scratch.canvas, 0, i, width, 1, 0, y + i * ROW, width, ROW - 1);
    });
  }

  /** @param {number} width @param {number} height */
  prepareImage(width, height) {
    if (this.image.width !== width || this.image.height < height) {
      this.image = new ImageData(width, height);
      this.pixels = new Uint32Array(this.image.data.buffer);
      Object.assign(this.scratch.canvas, { width, height });
    }
    this.pixels.fill(0);
  }

  /** @param {import("./trace.js").Lane} lane @param {Uint32Array} pixels @param {number} y */
  paintLane(lane, pixels, y) {
    const first = firstEndingFrom(lane, this.viewport.left), stressed = search.stressedBoxes();
    this.visit(first, lane.end, box => box, (box, left, right) => {
      const method = boxes.methods[box];
      if (right - left >= NARROWEST_SHAPE) this.paintShape(box, left, y, right - left);
      else setPixels(pixels, left, right, search.isActive ? palette.named.faded : palette.paints[method]);
    });
    const [from, to] = [first, lane.end].map(box => partition(0, stressed.length, i => stressed[i] < box));
    this.visit(from, to, i => stressed[i], (box, left, right) => {
      const isGap = data.methods[boxes.methods[box]].kind === "gap";
      if (right - left < NARROWEST_SHAPE) setPixels(pixels, left, right, palette.named[isGap ? "gap" : "match"]);
    });
  }

  /**
   * Of boxes that share a pixel, takes the first.
   * @param {number} index @param {number} end @param {(index: number) => number} boxAt
   * @param {(box: number, left: number, right: number) => void} take
   */
  visit(index, end, boxAt, take) {
    const { viewport } = this, { starts, ends } = boxes;
    let covered = 0;
    const isCovered = (/** @type {number} */ i) => ends[boxAt(i)] < covered;
    while (index < end && starts[boxAt(index)] <= viewport.right) {
      const [left, right] = this.edges(boxAt(index));
      take(boxAt(index), left, right);
      covered = viewport.timeAt(right);
      index = gallop(index + 1, end, isCovered);
    }
  }

  /** @param {number} box @param {number} x @param {number} y @param {number} width */
  paintShape(box, x, y, width) {
    const { surface } = this, method = boxes.methods[box], flags = boxes.flags[box];
    const inset = flags & BEGAN_EARLIER ? NOTCH - 2 : 0, from = Math.max(x + inset, 0);
    const room = Math.min(x + width, surface.width) - from;
    surface.box(method, x, y, width);
    if (width > 3 * NOTCH && flags & BEGAN_EARLIER) this.tear(x, y, 1);
    if (width > 3 * NOTCH && flags & (END_UNKNOWN | STILL_RUNNING)) this.tear(x + width - 1, y, -1);
    if (method === THINNED) this.nameRun(boxes.amounts[box], from, y, room);
    else surface.name(method, from, y, room,
      () => hasTimes ? formatDuration(method, durationOf(box), Boolean(flags & INEXACT)) : "");
  }

  /**
   * A number that was cut short would be another number.
   * @param {number} calls @param {number} x @param {number} y @param {number} width
   */
  nameRun(calls, x, y, width) {
    const room = this.surface.room(width);
    const text = [counted(calls, "short call"), formatCount(calls)].find(each => each.length <= room);
    if (text) this.surface.caption(THINNED, text, x, y, width);
  }

  /**
   * A torn edge is one that the call may go beyond.
   * @param {number} x @param {number} y @param {number} inwards 1 or -1
   */
  tear(x, y, inwards) {
    const { context } = this.surface;
    context.beginPath();
    for (let i = 0; i <= 4; i++) context.lineTo(x + (i % 2) * inwards * NOTCH, y + i * (ROW - 1) / 4);
    context.fillStyle = palette.colours.paper;
    context.fill();
  }
}

/** @param {Uint32Array} pixels @param {number} left @param {number} right @param {{pixel: number}} paint */
function setPixels(pixels, left, right, paint) {
  const end = Math.min(right - left > 3 ? right - 1 : right, pixels.length);
  for (let x = Math.min(Math.max(left, 0), pixels.length - 1); x < Math.max(end, left + 1); x++)
    pixels[x] = paint.pixel;
}
