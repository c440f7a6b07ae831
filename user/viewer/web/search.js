// Which functions the search box picks out. Every view follows it.
import { THINNED, boxes, data } from "./trace.js";
import { counted, countedAs } from "./words.js";

class Search {
  constructor() {
    this.titles = data.methods.map(method => method.title.toLowerCase());
    this.isActive = false;
    /** By method. All match while there is no search. */
    this.matches = new Uint8Array(data.methods.length).fill(1);
    /** @type {Uint32Array | undefined} */
    this.stressed = undefined;
  }

  /** @param {boolean} isActive @param {(method: number) => boolean} isMatch */
  set(isActive, isMatch) {
    this.isActive = isActive;
    this.matches = this.matches.map((_, method) => Number(!isActive || (method !== THINNED && isMatch(method))));
    this.stressed = undefined;
  }

  /**
   * A title must hold each word.
   * @param {string} text
   */
  setText(text) {
    const words = text.toLowerCase().split(/\s+/).filter(Boolean);
    this.set(words.length > 0, method => words.every(word => this.titles[method].includes(word)));
  }

  /** @param {number} wanted */
  setMethod(wanted) {
    this.set(true, method => method === wanted);
  }

  /** The boxes that must show however narrow they are, in order: matches, and gaps. */
  stressedBoxes() {
    if (this.stressed) return this.stressed;
    const isStressed = this.matches.map((isMatch, method) =>
      Number((this.isActive && isMatch) || data.methods[method].kind === "gap"));
    const found = new Uint32Array(data.boxes);
    let count = 0;
    for (let box = 0; box < data.boxes; box++) if (isStressed[boxes.methods[box]]) found[count++] = box;
    this.stressed = found.slice(0, count);
    return this.stressed;
  }

  /** Such as "3 calls, 1 wait". */
  describe() {
    if (!this.isActive) return "";
    const found = data.functions.filter(totals => this.matches[totals.method]);
    const parts = [["measured"], ["sampled"], ["blocked", "runnable"]].map(kinds => {
      const some = found.filter(totals => kinds.includes(data.methods[totals.method].kind));
      return some.length ? countedAs(some[0].method, some.reduce((sum, totals) => sum + totals.calls, 0)) : "";
    });
    const matching = data.methods.filter((_, method) => this.matches[method]);
    const muted = matching.filter(method => method.kind === "muted").length;
    if (muted) parts.push(counted(muted, "muted function"));
    if (matching.some(method => method.kind === "gap")) parts.push("gaps");
    return parts.filter(Boolean).join(", ") || "no match";
  }
}

export const search = new Search();
