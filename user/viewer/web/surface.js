// A canvas of labelled boxes in rows, for the timeline and the flame graph.
import { hideTip, showTip } from "./details.js";
import { palette } from "./palette.js";
import { search } from "./search.js";
import { state } from "./state.js";
import { data } from "./trace.js";
import { fittingTitle } from "./words.js";

export const ROW = 18;
const FONT = "11px ui-monospace, 'DejaVu Sans Mono', Menlo, Consolas, monospace";
const PADDING = 4;
const SHORTEST_CUT_LABEL = 4;

/** @param {number} method */
function isFaded(method) {
  return !search.matches[method] && data.methods[method].kind !== "gap";
}

export class Surface {
  /** @param {HTMLElement} canvas @param {() => void} draw */
  constructor(canvas, draw) {
    this.canvas = /** @type {HTMLCanvasElement} */ (canvas);
    this.context = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d", { alpha: false }));
    this.draw = draw;
    this.isDue = false;
    this.width = this.height = 0;
    this.context.font = FONT;
    this.characterWidth = this.context.measureText("0").width;
    new ResizeObserver(() => this.drawNow()).observe(canvas);
  }

  redraw() {
    if (!this.isDue) requestAnimationFrame(() => this.drawNow());
    this.isDue = true;
  }

  measure() {
    this.width = this.canvas.clientWidth;
    this.height = this.canvas.clientHeight;
  }

  drawNow() {
    const { canvas, context } = this;
    this.isDue = false;
    this.measure();
    if (!this.width || !this.height) return;
    const width = Math.round(this.width * devicePixelRatio), height = Math.round(this.height * devicePixelRatio);
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    context.setTransform(width / this.width, 0, 0, height / this.height, 0, 0);
    Object.assign(context, { font: FONT, textBaseline: "middle", imageSmoothingEnabled: false });
    this.fill(palette.colours.paper, 0, 0, this.width, this.height);
    this.draw();
  }

  /**
   * @param {string | CanvasPattern} style @param {number} x @param {number} y
   * @param {number} width @param {number} height
   */
  fill(style, x, y, width, height) {
    this.context.fillStyle = style;
    this.context.fillRect(x, y, width, height);
  }

  /**
   * How many characters fit.
   * @param {number} width
   */
  room(width) {
    return Math.floor((width - 2 * PADDING) / this.characterWidth);
  }

  /** @param {string} text @param {number} x @param {number} y @param {number} width */
  label(text, x, y, width, colour = palette.colours.ink) {
    const room = this.room(width);
    if (room < Math.min(text.length, SHORTEST_CUT_LABEL)) return;
    const fitted = text.length > room ? `${text.slice(0, room - 1).replace(/[\ud800-\udbff]$/, "")}…` : text;
    this.context.fillStyle = colour;
    this.context.fillText(fitted, x + PADDING, y + ROW / 2, width - PADDING);
  }

  /** @param {number} method @param {number} x @param {number} y @param {number} width */
  box(method, x, y, width) {
    const paint = isFaded(method) ? palette.named.faded : palette.paints[method];
    const inner = width > 2 ? width - 1 : width;
    this.fill(paint.fill, x, y, inner, ROW - 1);
    if (data.methods[method].kind !== "sampled" || isFaded(method) || inner < 3) return;
    this.context.strokeStyle = paint.edge;
    this.context.setLineDash(inner > 12 ? [3, 2] : []);
    this.context.strokeRect(x + 0.5, y + 0.5, inner - 1, ROW - 2);
    this.context.setLineDash([]);
  }

  /**
   * @param {number} method @param {number} x @param {number} y @param {number} width
   * @param {() => string} amount which follows the name if there is room
   */
  name(method, x, y, width, amount) {
    const room = this.room(width);
    if (room < 1) return;
    const title = fittingTitle(method, room), used = (title.length + 1) * this.characterWidth;
    // Characters that may be wide leave the title's end unknown.
    const text = room > title.length + 4 && !/[\u1100-\uffff]/.test(title) ? amount() : "";
    const hasAmount = text !== "" && text.length < room - title.length;
    this.caption(method, title, x, y, width);
    if (hasAmount) this.caption(method, text, x + used, y, width - used, palette.colours.dim);
  }

  /**
   * A label on a box, with any texture cleared from behind it.
   * @param {number} method @param {string} text @param {number} x @param {number} y @param {number} width
   */
  caption(method, text, x, y, width, colour = palette.colours.ink) {
    const { colours } = palette, backing = colours[data.methods[method].kind], room = this.room(width);
    if (backing && !isFaded(method) && room >= SHORTEST_CUT_LABEL)
      this.fill(backing, x + 2, y + 3, Math.min(text.length, room) * this.characterWidth + 4, ROW - 7);
    this.label(text, x, y, width, isFaded(method) ? colours.soft : colour);
  }

  /** @param {number} x @param {number} y @param {number} width */
  outline(x, y, width) {
    Object.assign(this.context, { strokeStyle: palette.colours.ink, lineWidth: 2 });
    this.context.strokeRect(x, y, Math.max(width - 1, 2), ROW - 1);
    this.context.lineWidth = 1;
  }

  /** @param {(x: number, y: number) => import("./details.js").Details | undefined} describe */
  showTips(describe) {
    this.canvas.addEventListener("pointerleave", hideTip);
    this.canvas.addEventListener("wheel", hideTip, { passive: true });
    this.canvas.addEventListener("pointermove", event => {
      const isHovering = !event.buttons && event.pointerType !== "touch";
      showTip(!isHovering ? undefined : describe(event.offsetX, event.offsetY), event);
    });
  }
}

/** The browser's own scrolling, for a canvas that stays in place and draws only the rows in view. */
export class Scroller {
  /** @param {Surface} surface @param {string} key under which the state has its place */
  constructor(surface, key) {
    this.key = key;
    this.element = /** @type {HTMLElement} */ (surface.canvas.parentElement);
    this.spacer = /** @type {HTMLElement} */ (surface.canvas.nextElementSibling);
    this.element.addEventListener("scroll", () => {
      // Hiding it scrolls it to the top, which is no move of the user's.
      if (this.element.clientHeight) state.set({ [key]: this.top || undefined });
      surface.redraw();
    });
  }

  restore() {
    this.element.scrollTop = state.number(this.key) || 0;
  }

  get top() {
    return Math.round(this.element.scrollTop);
  }

  /** @param {number} rows */
  setRows(rows) {
    this.spacer.style.height = `max(0px, ${(rows + 1) * ROW}px - 100%)`;
  }

  /** @param {number} pixels */
  move(pixels) {
    this.element.scrollTop += pixels;
    state.set({ [this.key]: this.top || undefined });
  }

  /** @param {number} pages */
  turn(pages) {
    this.move(pages * 0.8 * this.element.clientHeight);
  }

  /**
   * Not under the top row, which a heading may cover.
   * @param {number} row
   */
  reveal(row) {
    const y = row * ROW - this.top, height = this.element.clientHeight;
    if (y < ROW || y + ROW > height) this.move(y - height / 3);
  }
}
