// Which functions the search box picks out. Every view follows it.
import { FIRST_METHOD_BEFORE, THINNED, boxes, data, element } from "./trace.js";
import { counted, countedAs, formatCount, methodTitle } from "./words.js";

class Search {
  constructor() {
    this.text = "";
    /** @type {string[]} */
    this.words = [];
    /** By method. All match while there is no search. */
    this.matches = new Uint8Array(data.methods.length).fill(1);
    /** @type {Uint32Array | undefined} */
    this.stressed = undefined;
    /** @type {Uint32Array | undefined} */
    this.inTime = undefined;
  }

  get isActive() {
    return this.words.length > 0;
  }

  /** @param {string} name */
  holdsEachWord(name) {
    const lower = name.toLowerCase();
    return this.words.every(word => lower.includes(word));
  }

  /**
   * Names are matched as they are shown. Parameters count only if the text has some.
   * @param {string} text
   */
  setText(text) {
    if (text === this.text) return;
    const nameOf = (/** @type {number} */ method) =>
      methodTitle(method) + (text.includes("(") ? data.methods[method].parameters : "");
    this.text = text;
    this.words = text.toLowerCase().split(/\s+/).filter(Boolean);
    this.matches = this.matches.map((_, method) =>
      Number(!this.isActive || (method !== THINNED && this.holdsEachWord(nameOf(method)))));
    this.stressed = this.inTime = undefined;
  }

  /** The matching boxes of all threads, by their starts. */
  matchesInTime() {
    if (!this.inTime)
      this.inTime = this.stressedBoxes().filter(box => this.matches[boxes.methods[box]])
        .sort((a, b) => boxes.starts[a] - boxes.starts[b] || a - b);
    return this.inTime;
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
    const matching = data.methods.filter((_, method) => method < FIRST_METHOD_BEFORE && this.matches[method]);
    const muted = matching.filter(method => method.kind === "muted").length;
    if (muted) parts.push(counted(muted, "muted function"));
    if (matching.some(method => method.kind === "gap")) parts.push("gaps");
    const none = this.matches.includes(1, FIRST_METHOD_BEFORE) ? "only before" : "no match";
    return parts.filter(Boolean).join(", ") || none;
  }
}

/** @param {number} index of the selected match, or -1 @param {number} count */
export function showPosition(index, count) {
  element("position").textContent = index < 0 ? "" : `${formatCount(index + 1)} of ${formatCount(count)}`;
}

export const search = new Search();
