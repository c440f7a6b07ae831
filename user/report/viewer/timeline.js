// Each thread's calls over time. Drawing costs the pixels on screen, not the calls in the trace.
import { ROW, Surface, announce } from "./canvas.js";
import { data, describeCall, firstEndingAfter, formatTime, lanes, search } from "./trace.js";

/** @typedef {import("./trace.js").Lane} Lane */
/** @typedef {{lane: Lane, index: number}} Call */

const RULER = 22;
const SHORTEST_SPAN = 20;

export class Timeline {
  constructor() {
    /** @type {(Lane | number)[]} A number is the heading of that thread. */
    this.rows = [];
    this.start = Infinity;
    this.end = 0;
    lanes.forEach((lane, i) => {
      const last = lane.starts.length - 1;
      if (!i || lanes[i - 1].thread !== lane.thread) this.rows.push(lane.thread);
      this.rows.push(lane);
      this.start = Math.min(this.start, lane.starts[0]);
      this.end = Math.max(this.end, lane.starts[last] + lane.durations[last]);
    });
    this.left = this.start = Math.min(this.start, this.end);
    this.span = this.whole = Math.max(this.end - this.start, SHORTEST_SPAN);
    this.top = 0;
    /** @type {Call | undefined} */
    this.selected = undefined;
    this.surface = new Surface("timeline", () => this.draw());
    this.listen();
  }

  /** @param {number} time */
  xOf(time) {
    return (time - this.left) / this.span * this.surface.width;
  }

  /** @param {number} x */
  timeAt(x) {
    return this.left + x / this.surface.width * this.span;
  }

  /** @param {number} left @param {number} span */
  show(left, span, top = this.top) {
    this.span = Math.min(Math.max(span, SHORTEST_SPAN), this.whole);
    this.left = Math.min(Math.max(left, this.start), this.start + this.whole - this.span);
    this.top = Math.max(Math.min(top, this.rows.length * ROW + RULER - this.surface.height), 0);
    this.surface.redraw();
  }

  /** @param {number} factor @param {number} time that stays where it is */
  zoom(factor, time) {
    const span = Math.max(this.span * factor, SHORTEST_SPAN);
    this.show(time - (time - this.left) * span / this.span, span);
  }

  draw() {
    const { context, colours, width, height } = this.surface;
    const last = Math.min((this.top + height) / ROW, this.rows.length);
    for (let i = Math.floor(this.top / ROW); i < last; i++) {
      const row = this.rows[i], y = RULER + i * ROW - this.top;
      if (typeof row === "number") {
        context.fillStyle = colours.panel;
        context.fillRect(0, y, width, ROW - 1);
        this.surface.label(data.threads[row], 0, y, width);
      } else {
        this.drawLane(row, y);
      }
    }
    this.drawRuler();
  }

  /** @param {Lane} lane @param {number} index */
  extent(lane, index) {
    const x = Math.max(this.xOf(lane.starts[index]), -2);
    return [x, Math.min(this.xOf(lane.starts[index] + lane.durations[index]), this.surface.width + 2) - x];
  }

  /** @param {Lane} lane @param {number} y */
  drawLane(lane, y) {
    for (let i = firstEndingAfter(lane, this.left); lane.starts[i] <= this.left + this.span;) {
      const [x, width] = this.extent(lane, i);
      this.surface.frame(lane.methods[i], x, y, Math.max(width, 1));
      i = width < 1 ? firstEndingAfter(lane, this.timeAt(x + 1), i + 1) : i + 1;
    }
    if (this.selected && this.selected.lane === lane) {
      const [x, width] = this.extent(lane, this.selected.index);
      if (width >= 0) this.surface.outline(x, y, width);
    }
  }

  drawRuler() {
    const { context, colours, width, height } = this.surface;
    const rough = this.span / width * 130, power = 10 ** Math.floor(Math.log10(rough));
    const step = Math.max(power * (rough > 5 * power ? 10 : rough > 2 * power ? 5 : 2), 1);
    context.fillStyle = colours.paper;
    context.fillRect(0, 0, width, RULER);
    for (let tick = Math.ceil(this.left / step); tick * step < this.left + this.span; tick++) {
      context.fillStyle = colours.rule;
      context.fillRect(Math.round(this.xOf(tick * step)), 0, 1, RULER);
      this.surface.label(formatTime(tick * step, step), this.xOf(tick * step), 2, 130, colours.soft);
    }
    const share = height / (this.rows.length * ROW + RULER);
    context.fillStyle = colours.soft;
    if (share < 1) context.fillRect(width - 4, this.top * share, 4, Math.max(height * share, 8));
  }

  /** @param {number} x @param {number} y @returns {Call | undefined} */
  callAt(x, y) {
    const lane = this.rows[Math.floor((y - RULER + this.top) / ROW)];
    if (y < RULER || typeof lane !== "object") return undefined;
    const exact = firstEndingAfter(lane, this.timeAt(x));
    const index = lane.starts[exact] <= this.timeAt(x) ? exact : firstEndingAfter(lane, this.timeAt(x - 2));
    return lane.starts[index] <= this.timeAt(x + 2) ? { lane, index } : undefined;
  }

  /** Brings it into view, and with `fills` zooms to it. @param {Call | undefined} call */
  select(call, fills = false) {
    if (!call) return;
    const start = call.lane.starts[call.index], duration = call.lane.durations[call.index];
    const span = fills ? duration * 1.2 : this.span, y = this.rows.indexOf(call.lane) * ROW;
    const isSeen = start + duration >= this.left && start <= this.left + this.span;
    const isInRows = y >= this.top && y + ROW + RULER <= this.top + this.surface.height;
    this.selected = call;
    announce(describeCall(call.lane, call.index));
    this.show(isSeen && !fills ? this.left : start + duration / 2 - span / 2, span,
      isInRows ? this.top : y - this.surface.height / 3);
  }

  /** @param {number} thread @param {number} depth @param {number} start @param {number} duration */
  jumpTo(thread, depth, start, duration) {
    const lane = lanes.find(each => each.thread === thread && each.depth === depth);
    this.surface.drawNow();
    if (lane) this.select({ lane, index: firstEndingAfter(lane, start + duration) }, true);
  }

  /** The earliest matching call after the selected one, or else the first. */
  selectNextMatch() {
    const now = this.selected ? this.selected.lane.starts[this.selected.index] : -1;
    for (const after of [now, -1]) {
      /** @type {Call | undefined} */
      let best;
      for (const lane of lanes) {
        let index = firstEndingAfter(lane, after);
        while (index < lane.starts.length &&
          (lane.starts[index] <= after || !search.matches[lane.methods[index]])) index++;
        if (lane.starts[index] < (best ? best.lane.starts[best.index] : Infinity)) best = { lane, index };
      }
      if (best) return this.select(best, true);
    }
  }

  /** @param {number} calls to the right @param {number} rows down */
  move(calls, rows) {
    if (!this.selected) return this.select(lanes.length ? { lane: lanes[0], index: 0 } : undefined);
    const { lane, index } = this.selected, other = lanes[lanes.indexOf(lane) + rows];
    if (!other) return;
    const wanted = rows ? firstEndingAfter(other, lane.starts[index] + 1) : index + calls;
    this.select({ lane: other, index: Math.min(Math.max(wanted, 0), other.starts.length - 1) });
  }

  /** @returns {Record<string, () => void>} */
  keys() {
    const middle = () => this.left + this.span / 2;
    return {
      w: () => this.zoom(0.7, middle()),
      s: () => this.zoom(1 / 0.7, middle()),
      a: () => this.show(this.left - this.span / 8, this.span),
      d: () => this.show(this.left + this.span / 8, this.span),
      f: () => this.select(this.selected, true),
      0: () => this.show(this.start, this.whole),
      arrowleft: () => this.move(-1, 0),
      arrowright: () => this.move(1, 0),
      arrowup: () => this.move(0, -1),
      arrowdown: () => this.move(0, 1),
      pageup: () => this.show(this.left, this.span, this.top - this.surface.height * 0.8),
      pagedown: () => this.show(this.left, this.span, this.top + this.surface.height * 0.8),
      enter: () => this.selectNextMatch(),
    };
  }

  /** @param {number} x @param {number} y in pixels */
  pan(x, y) {
    this.show(this.timeAt(x), this.span, this.top + y);
  }

  listen() {
    const { canvas } = this.surface;
    let dragged = 0;
    canvas.addEventListener("wheel", event => {
      event.preventDefault();
      const fitsRows = this.rows.length * ROW + RULER <= this.surface.height;
      if (event.ctrlKey || event.metaKey || (fitsRows && !event.deltaX))
        this.zoom(1.003 ** event.deltaY, this.timeAt(event.offsetX));
      else
        this.pan(event.deltaX, event.deltaY);
    }, { passive: false });
    canvas.addEventListener("pointerdown", () => { dragged = 0; });
    canvas.addEventListener("pointermove", event => {
      if (!event.buttons) return;
      dragged += Math.abs(event.movementX) + Math.abs(event.movementY);
      this.pan(-event.movementX, -event.movementY);
    });
    canvas.addEventListener("click", event => {
      if (dragged < 4) this.select(this.callAt(event.offsetX, event.offsetY), event.detail > 1);
    });
    this.surface.showTips((x, y) => {
      const call = this.callAt(x, y);
      return call ? describeCall(call.lane, call.index) : "";
    });
  }
}
