// The stretch of time that the timeline shows.
import { data } from "./trace.js";

/** Far into a trace, floating point cannot tell nanoseconds apart on screen. */
const SHORTEST_SPAN = Math.max(data.clock === "none" ? 5000 : 20, data.end / 2 ** 42);
export const WHOLE_SPAN = Math.max(data.end - data.start, SHORTEST_SPAN);

/** @param {number} value @param {number} least @param {number} most */
export function clamp(value, least, most) {
  return Math.max(Math.min(value, most), least);
}

/** @param {number} middle @param {number} span */
export function rangeText(middle, span) {
  return `${Math.round(middle - span / 2)}-${Math.round(middle + span / 2)}`;
}

export class Viewport {
  /** @param {{width: number}} surface @param {() => void} onChange */
  constructor(surface, onChange) {
    this.surface = surface;
    this.onChange = onChange;
    this.left = data.start;
    this.span = WHOLE_SPAN;
  }

  get right() {
    return this.left + this.span;
  }

  /** @param {number} time */
  xOf(time) {
    return (time - this.left) / this.span * this.surface.width;
  }

  /** @param {number} x */
  timeAt(x) {
    return this.left + x / this.surface.width * this.span;
  }

  /** @param {number} middle @param {number} span */
  centre(middle, span = this.span) {
    this.span = clamp(span, SHORTEST_SPAN, WHOLE_SPAN);
    this.left = clamp(middle - this.span / 2, data.start, data.start + WHOLE_SPAN - this.span);
    this.onChange();
  }

  /** @param {number} pixels */
  pan(pixels) {
    this.centre(this.timeAt(pixels) + this.span / 2);
  }

  /** @param {number} factor for the span @param {number} time that stays where it is */
  zoom(factor, time = this.left + this.span / 2) {
    const span = clamp(this.span * factor, SHORTEST_SPAN, WHOLE_SPAN);
    this.centre(time - (time - this.left) * span / this.span + span / 2, span);
  }

  /** As the state has it, which is empty for the whole trace. */
  get text() {
    return this.span === WHOLE_SPAN ? "" : rangeText(this.left + this.span / 2, this.span);
  }

  set text(text) {
    const [, left, right] = (/^(-?\d{1,20})-(\d{1,20})$/.exec(text) || []).map(Number);
    if (right > left) this.centre((left + right) / 2, right - left);
    else this.showAll();
  }

  showAll() {
    this.centre(data.start, WHOLE_SPAN);
  }
}
