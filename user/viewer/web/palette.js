// The theme's colours, as canvases need them. style.css chooses them.
import { data } from "./trace.js";

const HUES = 18;
/** Reds and yellows are left to gaps and waits. */
const FIRST_HUE = 85, HUE_STEP = 13;
/** A narrow one has no outline to help it show. */
const SAMPLED_OPACITY = 0.3, NARROW_SAMPLED_OPACITY = 0.55;
const TILE = 8;
const PLAIN = ["paper", "panel", "ink", "dim", "soft", "rule", "accent", "faded", "outline", "tone",
  "slower", "faster"];
const TEXTURED = ["blocked", "runnable", "gap", "thinned"];

/**
 * A sampled frame shares the hue of its function.
 * @param {string} title
 */
function hueOf(title) {
  let hash = 0;
  for (let i = 0; i < title.length; i++) hash = (hash * 31 + title.charCodeAt(i)) % 99991;
  return hash % HUES;
}

/** @param {number} size */
export function scratchContext(size) {
  const canvas = Object.assign(document.createElement("canvas"), { width: size, height: size });
  return /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d", { willReadFrequently: true }));
}

/** @typedef {{fill: string | CanvasPattern, edge: string, pixel: number}} Paint `pixel` is for image data. */

class Palette {
  constructor() {
    this.hues = data.methods.map(method => hueOf(method.title));
    /** @type {Record<string, string>} */
    this.colours = {};
    /** @type {Paint[]} by method */
    this.paints = [];
    /** @type {Record<string, Paint>} */
    this.named = {};
  }

  /** @param {string} colour @returns {Paint} */
  solid(colour, opacity = 1) {
    const context = scratchContext(1);
    for (const [style, alpha] of [[this.colours.paper, 1], [colour, opacity]]) {
      Object.assign(context, { fillStyle: style, globalAlpha: alpha });
      context.fillRect(0, 0, 1, 1);
    }
    const bytes = context.getImageData(0, 0, 1, 1).data;
    return { fill: `rgb(${bytes.slice(0, 3).join()})`, edge: colour, pixel: new Uint32Array(bytes.buffer)[0] };
  }

  /**
   * Textures tell these kinds apart without colour.
   * @param {string} kind @param {(x: number, y: number) => boolean} isInked @returns {Paint}
   */
  textured(kind, isInked) {
    const context = scratchContext(TILE);
    for (let y = 0; y < TILE; y++)
      for (let x = 0; x < TILE; x++) {
        context.fillStyle = this.colours[isInked(x, y) ? `${kind}-line` : kind];
        context.fillRect(x, y, 1, 1);
      }
    const paint = this.solid(this.colours[`${kind}-line`]);
    return { ...paint, fill: context.createPattern(context.canvas, "repeat") || paint.fill };
  }

  readTheme() {
    const style = getComputedStyle(document.documentElement);
    for (const name of [...PLAIN, ...TEXTURED.flatMap(kind => [kind, `${kind}-line`])])
      this.colours[name] = style.getPropertyValue(`--${name}`).trim();
    const tones = Array.from({ length: HUES }, (_, i) => `hsl(${FIRST_HUE + i * HUE_STEP} ${this.colours.tone})`);
    const measured = tones.map(tone => this.solid(tone));
    const sampled = tones.map(tone =>
      ({ ...this.solid(tone, SAMPLED_OPACITY), pixel: this.solid(tone, NARROW_SAMPLED_OPACITY).pixel }));
    this.named = {
      blocked: this.textured("blocked", (x, y) => (x + y) % TILE < 2),
      runnable: this.textured("runnable", x => x % 4 === 0),
      gap: this.textured("gap", (x, y) => x === y || x + y === TILE),
      thinned: this.textured("thinned", (x, y) => x % 4 < 2 && y % 4 < 2),
      faded: this.solid(this.colours.faded),
      match: this.solid(this.colours.accent),
    };
    this.paints = data.methods.map(({ kind }, method) =>
      this.named[kind] || (kind === "sampled" ? sampled : measured)[this.hues[method]]);
  }
}

export const palette = new Palette();
