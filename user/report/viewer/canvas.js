// Drawing that the timeline and the flame graph share.
import { data, element, search } from "./trace.js";

export const ROW = 18;
const CHARACTER_WIDTH = 6.7;
const HUES = 24;
const SAMPLED = / \(sampled\)$/;

/** @param {string} text */
function hueOf(text) {
  let hash = 0;
  for (let i = 0; i < text.length; i++) hash = (hash * 31 + text.charCodeAt(i)) % 9973;
  return hash % HUES;
}

const hues = data.methods.map(method => hueOf(method.title.replace(SAMPLED, "")));

export class Surface {
  /** @param {string} id of its section @param {() => void} draw */
  constructor(id, draw) {
    this.canvas = /** @type {HTMLCanvasElement} */ (element(id).firstElementChild);
    this.context = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d"));
    this.draw = draw;
    this.width = this.height = 0;
    this.isDue = false;
    /** @type {Record<string, string>} */
    this.colours = {};
    /** @type {Record<string, CanvasPattern | string>} */
    this.patterns = {};
    /** @type {string[]} */
    this.fills = [];
    new ResizeObserver(() => this.redraw()).observe(this.canvas);
  }

  redraw() {
    if (!this.isDue) requestAnimationFrame(() => this.drawNow());
    this.isDue = true;
  }

  drawNow() {
    this.isDue = false;
    this.width = this.canvas.clientWidth;
    this.height = this.canvas.clientHeight;
    if (!this.width) return;
    this.canvas.width = this.width * devicePixelRatio;
    this.canvas.height = this.height * devicePixelRatio;
    this.context.scale(devicePixelRatio, devicePixelRatio);
    this.context.font = "11px ui-monospace, monospace";
    this.context.textBaseline = "middle";
    this.readTheme();
    this.draw();
  }

  readTheme() {
    const style = getComputedStyle(this.canvas);
    if (this.colours.paper === style.getPropertyValue("--paper")) return;
    for (const name of "paper panel ink soft rule accent blocked runnable gap lightness".split(" "))
      this.colours[name] = style.getPropertyValue(`--${name}`);
    for (const kind of ["blocked", "runnable", "gap"]) this.patterns[kind] = this.hatch(kind);
    // Reds and yellows are left to gaps and waits.
    this.fills = Array.from({ length: HUES }, (_, i) => `hsl(${80 + i * 10} 55% ${this.colours.lightness})`);
  }

  /** @param {string} kind */
  hatch(kind) {
    const tile = Object.assign(document.createElement("canvas"), { width: 8, height: 8 });
    const context = /** @type {CanvasRenderingContext2D} */ (tile.getContext("2d"));
    context.fillStyle = this.colours[kind];
    context.fillRect(0, 0, 8, 8);
    context.strokeStyle = this.colours.paper;
    context.globalAlpha = 0.6;
    context.moveTo(0, kind === "gap" ? 0 : 8);
    context.lineTo(8, kind === "gap" ? 8 : 0);
    context.stroke();
    return this.context.createPattern(tile, "repeat") || this.colours[kind];
  }

  /** @param {string} text @param {number} x @param {number} y @param {number} width */
  label(text, x, y, width, colour = this.colours.ink) {
    const room = Math.floor((width - 6) / CHARACTER_WIDTH);
    if (room < 3) return;
    this.context.fillStyle = colour;
    this.context.fillText(text.length > room ? "…" + text.slice(1 - room) : text, x + 3, y + ROW / 2);
  }

  /** @param {number} index of the method @param {number} x @param {number} y @param {number} width */
  frame(index, x, y, width) {
    const { context } = this, method = data.methods[index], opacity = search.matches[index] ? 1 : 0.18;
    const isSampled = method.kind === "sampled";
    context.fillStyle = this.patterns[method.kind] || this.fills[hues[index]];
    context.globalAlpha = isSampled ? opacity * 0.35 : opacity;
    context.fillRect(x, y, width > 3 ? width - 1 : width, ROW - 1);
    context.globalAlpha = opacity;
    if (isSampled && width > 6) {
      context.setLineDash([3, 2]);
      context.strokeStyle = this.colours.soft;
      context.strokeRect(x + 0.5, y + 0.5, width - 2, ROW - 2);
      context.setLineDash([]);
    }
    if (width > 20) this.label((isSampled ? "~" : "") + method.title.replace(SAMPLED, ""), x, y, width);
    context.globalAlpha = 1;
  }

  /** @param {number} x @param {number} y @param {number} width */
  outline(x, y, width) {
    this.context.strokeStyle = this.colours.ink;
    this.context.lineWidth = 2;
    this.context.strokeRect(x, y, Math.max(width, 2), ROW - 1);
    this.context.lineWidth = 1;
  }

  /** @param {(x: number, y: number) => string} describe gives "" where there is nothing */
  showTips(describe) {
    const tip = element("tip");
    this.canvas.addEventListener("pointerleave", () => { tip.hidden = true; });
    this.canvas.addEventListener("pointermove", event => {
      tip.textContent = event.buttons ? "" : describe(event.offsetX, event.offsetY);
      tip.hidden = !tip.textContent;
      tip.style.left = `${Math.max(Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 4), 0)}px`;
      tip.style.top = `${Math.min(event.clientY + 16, innerHeight - tip.offsetHeight - 4)}px`;
    });
  }
}

/** @param {string} description */
export function announce(description) {
  element("selection").textContent = description.replace(/\n/g, " · ");
}
