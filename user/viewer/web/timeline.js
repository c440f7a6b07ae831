// Each thread's calls over time.
import { drawArrow, drawExtent } from "./annotations.js";
import { describeBox, showSelection } from "./details.js";
import { listenToGestures } from "./gestures.js";
import { chosenIncident, describeIncident, locateIncident } from "./incidents.js";
import { LanePainter } from "./lane_painter.js";
import { palette } from "./palette.js";
import { Scale } from "./scale.js";
import { search, showPosition } from "./search.js";
import { state } from "./state.js";
import { ROW, Scroller, Surface } from "./surface.js";
import { boxes, data, durationOf, element, hasTimes, laneOf } from "./trace.js";
import {
  arrangeRows, boxOnTrackBeside, callerOf, firstCalleeOf, nearestBox, nearestMatch, neighbourOf, placeAmongMatches,
  trackOf, trackWithId, tracks,
} from "./tracks.js";
import { Viewport, clamp, rangeText } from "./viewport.js";
import { formatInstant, formatTime, threadTitle } from "./words.js";

/** @typedef {import("./tracks.js").Track} Track */

const ZOOM_STEP = 1.5;
/** So many pixels from a box still point at it. */
const REACH = 2, MATCH_REACH = 3, FINGER_REACH = 10;
const PIXELS_PER_WHEEL_LINE = 16;

/**
 * Clocks that tick in microseconds make many calls of no length.
 * @param {number} start @param {number} end
 */
function rangeAround(start, end) {
  return rangeText((start + end) / 2, (end - start) * 1.25 || 10000);
}

/**
 * The state that shows it. With no `top`, the timeline scrolls to its selection.
 * @param {number} box
 */
export function placeOfCall(box) {
  const range = rangeAround(boxes.starts[box], boxes.ends[box]);
  return { view: "timeline", call: box, range, incident: undefined, top: undefined };
}

/** @param {number} incident */
export function placeOfIncident(incident) {
  const { start, end, box } = locateIncident(incident);
  return { view: "timeline", call: box, range: rangeAround(start, end), incident, top: undefined, folded: undefined };
}

/** The ids of the folded threads, or of the others after "all", whichever is shorter. */
function foldingText() {
  const isMost = 2 * tracks.filter(track => track.isFolded).length > tracks.length;
  const ids = tracks.filter(track => track.isFolded !== isMost).map(track => data.threads[track.thread].id);
  return [...(isMost ? ["all"] : []), ...ids].join(".");
}

/** @param {string} text */
function restoreFolding(text) {
  const words = new Set(text.split("."));
  for (const track of tracks) track.isFolded = words.has("all") !== words.has(String(data.threads[track.thread].id));
}

export class Timeline {
  constructor() {
    /** @type {import("./tracks.js").Row[]} */
    this.rows = [];
    /** @type {number | undefined} */
    this.selected = undefined;
    /** @type {number | undefined} what the last single click here was on */
    this.clicked = undefined;
    /** @type {import("./incidents.js").Occurrence | undefined} */
    this.occurrence = undefined;
    this.surface = new Surface(element("calls"), () => this.draw());
    this.scroller = new Scroller(this.surface, "top");
    this.viewport = new Viewport(this.surface, () => {
      state.set({ range: this.viewport.text });
      this.surface.redraw();
    });
    this.painter = new LanePainter(this.surface, this.viewport);
    this.scale = new Scale(this.viewport);
    this.listenToPointer(this.surface.canvas);
    this.surface.canvas.addEventListener("wheel", event => this.turnWheel(event, false), { passive: false });
    this.scale.surface.canvas.addEventListener("wheel", event => this.turnWheel(event, true), { passive: false });
  }

  restore() {
    const isScrolled = state.number("top") !== undefined;
    this.selected = state.number("call", data.boxes);
    this.clicked = undefined;
    this.viewport.text = state.text("range");
    restoreFolding(state.text("folded"));
    this.showIncident();
    this.scroller.restore();
    this.refresh();
    if (this.selected !== undefined && !isScrolled) this.reveal(this.selected);
  }

  showIncident() {
    const incident = chosenIncident();
    element("incident").hidden = incident === undefined;
    element("incident-text").textContent = "";
    if (incident !== undefined) describeIncident(element("incident-text"), incident);
    this.occurrence = incident === undefined ? undefined : locateIncident(incident);
    this.arrange();
  }

  /** An incident's thread and its culprit's go on top, so that both are in view. */
  arrange() {
    this.rows = arrangeRows(this.occurrence ? [this.occurrence.track, this.occurrence.culprit] : []);
    this.scroller.setRows(this.rows.length);
  }

  refresh() {
    const { selected } = this;
    if (search.isActive && selected !== undefined && search.matches[boxes.methods[selected]])
      showPosition(placeAmongMatches(selected), search.matchesInTime().length);
    else showPosition(-1, 0);
    showSelection(selected === undefined ? undefined : describeBox(selected));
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
    if (this.occurrence) drawExtent(surface, viewport.xOf(this.occurrence.start), viewport.xOf(this.occurrence.end));
    this.drawWakers();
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

  /** For the selected wait, and for the incident's. A wait that names no waker points at the culprit. */
  drawWakers() {
    const { wait, culprit } = this.occurrence || { wait: undefined, culprit: undefined };
    for (const box of new Set([this.selected, wait])) {
      if (box === undefined || trackOf(box).isFolded) continue;
      const waker = trackWithId(data.methods[boxes.methods[box]].waker), other = waker || (box === wait && culprit);
      const x = Math.round(this.viewport.xOf(boxes.ends[box]));
      if (!other || other === trackOf(box) || x < 0 || x > this.surface.width) continue;
      const [from, to] = [this.rowOf(box), other.row].map(row => (row + 0.5) * ROW - this.scroller.top);
      drawArrow(this.surface, x, from, to, `${waker ? "ended by" : "held up by"} ${threadTitle(other.thread)}`);
    }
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

  /**
   * A match or a gap is drawn over its neighbours, so it is picked before them.
   * @param {number} x @param {number} y
   */
  boxAt(x, y, isFinger = false) {
    const row = this.rowAt(y), { span } = this.viewport, time = this.viewport.timeAt(x + 0.5);
    if (!row || !row.lane) return undefined;
    const match = nearestMatch(row.lane, time, (isFinger ? FINGER_REACH : MATCH_REACH) * span / this.surface.width);
    const box = nearestBox(row.lane, time), [left, right] = this.painter.edges(box);
    const reach = isFinger ? FINGER_REACH : REACH;
    return match !== undefined ? match : x >= left - reach && x < right + reach ? box : undefined;
  }

  /** @param {Track[]} some @param {boolean} isFolded */
  fold(some, isFolded) {
    for (const track of some) track.isFolded = isFolded;
    state.set({ folded: foldingText() });
    this.arrange();
    if (some.length) this.scroller.move(Math.min(some[0].row * ROW - this.scroller.top, 0));
    this.surface.redraw();
  }

  /** @param {number | undefined} box */
  select(box) {
    this.selected = box;
    state.set({ call: box });
    this.refresh();
    // Its details may have taken the room in which it was.
    if (box !== undefined) this.reveal(box);
  }

  /** @param {number} box */
  reveal(box) {
    if (trackOf(box).isFolded) this.fold([trackOf(box)], false);
    this.scroller.reveal(this.rowOf(box));
    this.surface.drawNow();
  }

  closeIncident() {
    state.set({ incident: undefined });
    this.showIncident();
    this.select(this.selected);
  }

  /**
   * Selects it and brings it into view.
   * @param {number | undefined} box
   */
  goTo(box) {
    if (box === undefined) return;
    const { viewport } = this, start = boxes.starts[box];
    if (boxes.ends[box] <= viewport.left || start >= viewport.right)
      viewport.centre(start + Math.min(durationOf(box), viewport.span * 0.8) / 2);
    this.select(box);
  }

  /** @param {number | undefined} box */
  zoomTo(box) {
    if (box === undefined) return;
    this.viewport.text = rangeAround(boxes.starts[box], boxes.ends[box]);
    this.goTo(box);
  }

  /**
   * In order of time and round at the ends, from the selection if it is in view and else from what is.
   * @param {number} step 1 or -1
   */
  nextMatch(step) {
    const { selected, viewport: { left, right } } = this, matches = search.matchesInTime();
    const isInView = selected !== undefined && boxes.ends[selected] >= left && boxes.starts[selected] <= right;
    const at = isInView ? placeAmongMatches(selected) : placeAmongMatches(-1, step > 0 ? left : right);
    const move = step < 0 ? -1 : Number(isInView && matches[at] === selected);
    return matches.length ? matches[(at + move + matches.length) % matches.length] : undefined;
  }

  /** @param {number} step */
  findNext(step) {
    const box = this.nextMatch(step);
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
      "x": () => this.closeIncident(),
      "escape": () => this.selected === undefined ? this.closeIncident() : this.select(undefined),
    };
  }

  /**
   * A pinch on a touchpad arrives as a wheel with Ctrl.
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

  /**
   * A double click is about what its first click was on. Things may have moved since, or that was a table's row.
   * @param {MouseEvent} event @param {boolean} isFinger
   */
  click(event, isFinger) {
    const row = this.rowAt(event.offsetY);
    if (event.detail > 1) return this.zoomTo(this.clicked);
    this.clicked = this.boxAt(event.offsetX, event.offsetY, isFinger);
    if (row && !row.lane) this.fold([row.track], !row.track.isFolded);
    else this.select(this.clicked);
  }

  /** @param {HTMLCanvasElement} canvas */
  listenToPointer(canvas) {
    listenToGestures(canvas, {
      drag: (across, down) => {
        this.viewport.pan(-across);
        this.scroller.move(-down);
      },
      pinch: (factor, x) => this.viewport.zoom(factor, this.viewport.timeAt(x)),
      click: (event, isFinger) => this.click(event, isFinger),
    });
    this.surface.showTips((atX, atY) => {
      const box = this.boxAt(atX, atY);
      return box === undefined ? undefined : describeBox(box);
    });
  }
}
