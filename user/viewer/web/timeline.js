// Each thread's calls over time.
import { describeBox, showSelection } from "./details.js";
import { LanePainter } from "./lane_painter.js";
import { palette } from "./palette.js";
import { LEAST_DRAG, Scale } from "./scale.js";
import { ROW, Scroller, Surface } from "./surface.js";
import { boxes, data, durationOf, element, hasTimes, laneOf } from "./trace.js";
import {
  arrangeRows, boxOnTrackBeside, callerOf, firstCalleeOf, nearestBox, neighbourOf, nextMatch, trackOf, tracks,
} from "./tracks.js";
import { Viewport, clamp } from "./viewport.js";
import { formatInstant, formatTime, threadTitle } from "./words.js";

/** @typedef {import("./tracks.js").Track} Track */

const ZOOM_STEP = 1.5;
/** So many pixels from a box still point at it. */
const REACH = 2;
const PIXELS_PER_WHEEL_LINE = 16;

export class Timeline {
  constructor() {
    this.rows = arrangeRows();
    /** @type {number | undefined} */
    this.selected = undefined;
    this.surface = new Surface(element("calls"), () => this.draw());
    this.scroller = new Scroller(this.surface);
    this.viewport = new Viewport(this.surface, () => this.surface.redraw());
    this.painter = new LanePainter(this.surface, this.viewport);
    this.scale = new Scale(this.viewport);
    this.scroller.setRows(this.rows.length);
    this.listenToPointer(this.surface.canvas);
    this.surface.canvas.addEventListener("wheel", event => this.turnWheel(event, false), { passive: false });
    this.scale.surface.canvas.addEventListener("wheel", event => this.turnWheel(event, true), { passive: false });
  }

  refresh() {
    showSelection(this.selected === undefined ? undefined : describeBox(this.selected));
    this.surface.drawNow();
  }

  focus() {
    this.surface.canvas.focus({ preventScroll: true });
  }

  draw() {
    const { surface, viewport } = this, { top } = this.scroller, first = Math.floor(top / ROW);
    const rows = this.rows.slice(first, Math.ceil((top + surface.height) / ROW)), y = first * ROW - top;
    for (const time of this.scale.ticks().times)
      surface.fill(palette.colours.panel, Math.round(viewport.xOf(time)), 0, 1, surface.height);
    this.painter.paint(rows.map(row => row.lane), y);
    this.drawSelection();
    // The top row's heading stays in view.
    rows.forEach((row, i) => {
      if (!row.lane || !i) this.drawHeading(row.track, Math.max(y + i * ROW, 0));
    });
    this.scale.surface.drawNow();
    this.describeRange();
  }

  describeRange() {
    const [left, right, span] = [this.viewport.left, this.viewport.right, this.viewport.span].map(Math.round);
    const range = `${formatInstant(left, span / 500)} to ${formatInstant(right, span / 500)}`;
    element("range").textContent = hasTimes ? `${range} (${formatTime(span)})` : range;
  }

  /** @param {Track} track @param {number} y */
  drawHeading(track, y) {
    const { surface } = this, { pid } = data.threads[track.thread];
    const process = pid && pid !== data.threads[tracks[0].thread].pid ? ` of process ${pid}` : "";
    surface.fill(palette.colours.panel, 0, y, surface.width, ROW - 1);
    surface.fill(palette.colours.rule, 0, y, surface.width, 1);
    surface.label(`${track.isFolded ? "▸" : "▾"} ${threadTitle(track.thread)}${process}`, 0, y, surface.width);
  }

  drawSelection() {
    if (this.selected === undefined || trackOf(this.selected).isFolded) return;
    const [left, right] = this.painter.edges(this.selected);
    this.surface.outline(left, this.rowOf(this.selected) * ROW - this.scroller.top, right - left);
  }

  /** @param {number} box */
  rowOf(box) {
    const track = trackOf(box);
    return track.row + 1 + track.lanes.indexOf(laneOf(box));
  }

  /** @param {number} y @returns {import("./tracks.js").Row | undefined} */
  rowAt(y) {
    const row = this.rows[Math.floor((y + this.scroller.top) / ROW)];
    return row && y < ROW ? { track: row.track, lane: undefined } : row;
  }

  /** @param {number} x @param {number} y */
  boxAt(x, y) {
    const row = this.rowAt(y);
    if (!row || !row.lane) return undefined;
    const box = nearestBox(row.lane, this.viewport.timeAt(x)), [left, right] = this.painter.edges(box);
    return x >= left - REACH && x < right + REACH ? box : undefined;
  }

  /** @param {Track[]} some @param {boolean} isFolded */
  fold(some, isFolded) {
    for (const track of some) track.isFolded = isFolded;
    this.rows = arrangeRows();
    this.scroller.setRows(this.rows.length);
    if (some.length) this.scroller.move(Math.min(some[0].row * ROW - this.scroller.top, 0));
    this.surface.redraw();
  }

  /** @param {number | undefined} box */
  select(box) {
    this.selected = box;
    this.refresh();
  }

  /**
   * Selects it and brings it into view.
   * @param {number | undefined} box
   */
  goTo(box) {
    if (box === undefined) return;
    const { viewport } = this, start = boxes.starts[box];
    if (trackOf(box).isFolded) this.fold([trackOf(box)], false);
    if (boxes.ends[box] <= viewport.left || start >= viewport.right)
      viewport.centre(start + Math.min(durationOf(box), viewport.span * 0.8) / 2);
    this.scroller.reveal(this.rowOf(box));
    this.select(box);
  }

  /** @param {number | undefined} box */
  zoomTo(box) {
    if (box === undefined) return;
    // Clocks that tick in microseconds make many calls of no length.
    this.viewport.centre(boxes.starts[box] + durationOf(box) / 2, durationOf(box) * 1.25 || 10000);
    this.goTo(box);
  }

  /** @param {number} step */
  findNext(step) {
    const box = nextMatch(this.selected, step);
    if (box === undefined) return;
    const { span } = this.viewport, duration = durationOf(box) || 1000;
    this.viewport.centre(boxes.starts[box] + durationOf(box) / 2, clamp(span, duration * 1.25, duration * 10));
    this.goTo(box);
  }

  /**
   * With nothing selected, begins at the top of what is in view.
   * @param {(box: number) => number | undefined} way
   */
  walk(way) {
    const row = this.rowAt(0), { left, span } = this.viewport;
    if (this.selected !== undefined) this.goTo(way(this.selected));
    else if (row) this.goTo(nearestBox(row.track.lanes[0], left + span / 2));
  }

  /**
   * Zooming keeps the selection in view.
   * @param {number} factor
   */
  zoom(factor) {
    const { viewport, selected } = this;
    const middle = selected === undefined ? NaN : boxes.starts[selected] + durationOf(selected) / 2;
    viewport.zoom(factor, middle >= viewport.left && middle <= viewport.right ? middle : undefined);
  }

  /** @returns {Record<string, () => void>} */
  keys() {
    const zoomIn = () => this.zoom(1 / ZOOM_STEP), zoomOut = () => this.zoom(ZOOM_STEP);
    return {
      "w": zoomIn, "+": zoomIn, "=": zoomIn, "s": zoomOut, "-": zoomOut,
      "a": () => this.viewport.pan(-this.surface.width / 8),
      "d": () => this.viewport.pan(this.surface.width / 8),
      "0": () => this.viewport.showAll(),
      "f": () => this.zoomTo(this.selected),
      "c": () => this.fold(tracks, tracks.some(track => !track.isFolded)),
      "[": () => this.walk(box => boxOnTrackBeside(box, -1)),
      "]": () => this.walk(box => boxOnTrackBeside(box, 1)),
      "arrowleft": () => this.walk(box => neighbourOf(box, -1)),
      "arrowright": () => this.walk(box => neighbourOf(box, 1)),
      "arrowup": () => this.walk(callerOf),
      "arrowdown": () => this.walk(firstCalleeOf),
      "pageup": () => this.scroller.turn(-1),
      "pagedown": () => this.scroller.turn(1),
      "escape": () => this.select(undefined),
    };
  }

  /**
   * A pinch arrives as a wheel with Ctrl.
   * @param {WheelEvent} event @param {boolean} alwaysZooms
   */
  turnWheel(event, alwaysZooms) {
    const unit = event.deltaMode ? PIXELS_PER_WHEEL_LINE : 1, across = event.deltaX * unit, down = event.deltaY * unit;
    if (event.shiftKey || Math.abs(across) > Math.abs(down)) this.viewport.pan(across || down);
    else if (event.ctrlKey || event.metaKey || alwaysZooms)
      this.viewport.zoom(1.01 ** clamp(down, -40, 40), this.viewport.timeAt(event.offsetX));
    else return;
    event.preventDefault();
  }

  /** @param {MouseEvent} event */
  click(event) {
    const row = this.rowAt(event.offsetY), box = this.boxAt(event.offsetX, event.offsetY);
    if (row && !row.lane) this.fold([row.track], !row.track.isFolded);
    else if (event.detail > 1) this.zoomTo(box);
    else this.select(box);
  }

  /** @param {HTMLCanvasElement} canvas */
  listenToPointer(canvas) {
    let x = 0, y = 0, dragged = 0;
    canvas.addEventListener("pointerdown", event => {
      if (!event.button) canvas.setPointerCapture(event.pointerId);
      [x, y, dragged] = [event.clientX, event.clientY, 0];
    });
    canvas.addEventListener("pointermove", event => {
      if (!canvas.hasPointerCapture(event.pointerId)) return;
      dragged += Math.hypot(event.clientX - x, event.clientY - y);
      this.viewport.pan(x - event.clientX);
      this.scroller.move(y - event.clientY);
      [x, y] = [event.clientX, event.clientY];
    });
    canvas.addEventListener("click", event => {
      if (dragged < LEAST_DRAG) this.click(event);
    });
    this.surface.showTips((atX, atY) => {
      const box = this.boxAt(atX, atY);
      return box === undefined ? undefined : describeBox(box);
    });
  }
}
