// Above the timeline: the whole trace in outline, and the ruler. Dragging over either zooms,
// except that dragging the overview's window moves it.
import { palette } from "./palette.js";
import { search } from "./search.js";
import { ROW, Surface } from "./surface.js";
import { INEXACT, boxes, data, element, hasTimes } from "./trace.js";
import { WHOLE_SPAN, clamp } from "./viewport.js";
import { formatInstant, formatTime } from "./words.js";

const OVERVIEW_HEIGHT = 28;
const COLUMNS = 1024;
const MARK_HEIGHT = 7;
const TICK_MARGIN = 40;
export const LEAST_DRAG = 4;

/** The mean depth of stacks in each column, up to 1. Idle threads' endless calls would flatten it. */
function outlineOfTrace() {
  const partly = new Float64Array(COLUMNS + 1), changes = new Float64Array(COLUMNS + 1);
  const scale = COLUMNS / WHOLE_SPAN;
  for (let box = 0; box < data.boxes; box++) {
    if (boxes.flags[box] & INEXACT) continue;
    const from = (boxes.starts[box] - data.start) * scale, to = (boxes.ends[box] - data.start) * scale;
    changes[Math.floor(from)]++;
    changes[Math.floor(to)]--;
    partly[Math.floor(from)] -= from - Math.floor(from);
    partly[Math.floor(to)] += to - Math.floor(to);
  }
  let open = 0;
  const depths = partly.map((part, i) => Math.max(part + (open += changes[i]), 0));
  const deepest = Math.max(...depths) || 1;
  return depths.map(depth => Math.sqrt(depth / deepest));
}

function columnsWithMatches() {
  const columns = new Uint8Array(COLUMNS);
  for (const box of search.stressedBoxes())
    if (search.matches[boxes.methods[box]])
      columns[Math.min(Math.floor((boxes.starts[box] - data.start) / WHOLE_SPAN * COLUMNS), COLUMNS - 1)] = 1;
  return columns;
}

export class Scale {
  /** @param {import("./viewport.js").Viewport} viewport */
  constructor(viewport) {
    this.viewport = viewport;
    this.outline = outlineOfTrace();
    /** @type {{from: number, to: number, isInOverview: boolean} | undefined} in pixels */
    this.drag = undefined;
    /** @type {number | undefined} while the window is dragged: the time from its middle to the pointer */
    this.grip = undefined;
    this.marks = { text: "", columns: new Uint8Array(0) };
    this.surface = new Surface(element("scale"), () => this.draw());
    this.listen(this.surface.canvas);
  }

  /** The timeline's, which a scroll bar may narrow. */
  get width() {
    return this.viewport.surface.width;
  }

  /** Round times, and the step between them. */
  ticks() {
    const { left, right, span } = this.viewport;
    const labelWidth = formatInstant(right, span / 10).length * this.surface.characterWidth;
    const rough = span / this.width * (labelWidth + TICK_MARGIN);
    const power = 10 ** Math.floor(Math.log10(rough));
    const round = power * (rough > 5 * power ? 10 : rough > 2 * power ? 5 : 2);
    const step = Math.max(round, hasTimes ? 1 : 1000), first = Math.ceil(left / step);
    const count = Math.floor((left + span) / step) - first + 1;
    return { step, times: Array.from({ length: count }, (_, i) => (first + i) * step) };
  }

  draw() {
    if (!this.width) return;
    this.drawOverview();
    if (search.isActive) this.drawMatches();
    this.drawRuler();
    if (this.drag) this.drawDrag(this.drag);
  }

  /** Where the overview shows the timeline's range, and how wide. */
  window() {
    const { viewport, width } = this;
    const from = Math.min((viewport.left - data.start) / WHOLE_SPAN * width, width - 3);
    return [from, Math.max(viewport.span / WHOLE_SPAN * width, 3)];
  }

  /** @param {MouseEvent} event */
  isOverWindow({ offsetX, offsetY }) {
    const [from, shown] = this.window();
    return this.viewport.span < WHOLE_SPAN && offsetY < OVERVIEW_HEIGHT &&
      offsetX >= from - LEAST_DRAG && offsetX <= from + shown + LEAST_DRAG;
  }

  /** @param {number} x */
  timeInOverview(x) {
    return data.start + x / this.width * WHOLE_SPAN;
  }

  drawMatches() {
    if (this.marks.text !== search.text) this.marks = { text: search.text, columns: columnsWithMatches() };
    this.marks.columns.forEach((hasMatch, column) => {
      const x = Math.floor(column / COLUMNS * this.width);
      if (hasMatch) this.surface.fill(palette.colours.accent, x, 0, 2, MARK_HEIGHT);
    });
  }

  drawOverview() {
    const { surface, viewport, width } = this, { colours } = palette, [from, shown] = this.window();
    surface.fill(colours.panel, 0, 0, surface.width, OVERVIEW_HEIGHT);
    surface.fill(colours.paper, from, 0, shown, OVERVIEW_HEIGHT);
    for (let x = 0; x < width; x++) {
      const first = Math.floor(x / width * COLUMNS), end = Math.ceil((x + 1) / width * COLUMNS);
      const height = Math.round(Math.max(...this.outline.subarray(first, end)) * (OVERVIEW_HEIGHT - 4));
      const isShown = x >= from && x < from + shown;
      surface.fill(isShown ? colours.outline : colours.rule, x, OVERVIEW_HEIGHT - height, 1, height);
    }
    surface.fill(colours.rule, 0, OVERVIEW_HEIGHT, surface.width, 1);
    if (viewport.span === WHOLE_SPAN) return;
    surface.context.strokeStyle = colours.accent;
    surface.context.strokeRect(Math.round(from) + 0.5, 0.5, Math.round(shown) - 1, OVERVIEW_HEIGHT);
  }

  drawRuler() {
    const { surface } = this, { colours } = palette, { step, times } = this.ticks();
    for (const time of times) {
      const x = Math.round(this.viewport.xOf(time)), text = formatInstant(time, step);
      surface.fill(colours.rule, x, OVERVIEW_HEIGHT + 1, 1, surface.height);
      if (surface.room(surface.width - x) >= text.length)
        surface.label(text, x + 1, OVERVIEW_HEIGHT + 2, surface.width - x, colours.soft);
    }
  }

  /** @param {{from: number, to: number, isInOverview: boolean}} drag */
  drawDrag(drag) {
    const { surface } = this, x = Math.min(drag.from, drag.to), width = Math.abs(drag.to - drag.from);
    const y = drag.isInOverview ? 5 : OVERVIEW_HEIGHT + 2, [start, end] = this.timesOf(drag);
    surface.fill(palette.colours.accent, x, y, width, ROW);
    if (hasTimes) surface.label(formatTime(end - start), x, y, width, palette.colours.paper);
  }

  /** @param {{from: number, to: number, isInOverview: boolean}} drag */
  timesOf({ from, to, isInOverview }) {
    return [Math.min(from, to), Math.max(from, to)].map(x =>
      isInOverview ? this.timeInOverview(x) : this.viewport.timeAt(x));
  }

  endDrag() {
    this.grip = undefined;
    if (!this.drag) return;
    const [start, end] = this.timesOf(this.drag);
    const isClick = Math.abs(this.drag.to - this.drag.from) < LEAST_DRAG;
    this.drag = undefined;
    this.viewport.centre((start + end) / 2, isClick ? undefined : end - start);
  }

  /** @param {HTMLCanvasElement} canvas */
  listen(canvas) {
    canvas.addEventListener("pointerdown", event => {
      if (event.button) return;
      canvas.setPointerCapture(event.pointerId);
      const { left, span } = this.viewport;
      if (this.isOverWindow(event)) this.grip = this.timeInOverview(event.offsetX) - left - span / 2;
      else this.drag = { from: event.offsetX, to: event.offsetX, isInOverview: event.offsetY < OVERVIEW_HEIGHT };
    });
    canvas.addEventListener("pointermove", event => {
      canvas.style.cursor = this.grip !== undefined || (!this.drag && this.isOverWindow(event)) ? "grab" : "";
      if (this.grip !== undefined) this.viewport.centre(this.timeInOverview(event.offsetX) - this.grip);
      if (!this.drag) return;
      this.drag.to = clamp(event.offsetX, 0, this.width);
      this.surface.redraw();
    });
    canvas.addEventListener("lostpointercapture", () => this.endDrag());
  }
}
