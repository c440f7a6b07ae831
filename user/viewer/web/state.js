// Where the user is: view, range, search, thread, sort and selection. It lives in the URL's fragment,
// so Back, a reload and a pasted link restore it. Views write to it, and read it when they are shown.

/** Browsers refuse more than about ten changes of the URL a second. */
const WRITING_INTERVAL_MS = 120;

/** @typedef {Record<string, string | number | undefined>} Changes Undefined or empty removes a key. */

class State {
  constructor() {
    this.values = new URLSearchParams(location.hash.slice(1));
    this.isResting = false;
    /** Shows the state after it has changed as a whole. */
    this.onJump = () => {};
    addEventListener("popstate", () => {
      this.values = new URLSearchParams(location.hash.slice(1));
      this.onJump();
    });
  }

  /** @param {string} key */
  text(key) {
    return this.values.get(key) || "";
  }

  /**
   * Anyone can edit a link, so whatever is not a whole number below `end` reads as nothing.
   * @param {string} key
   */
  number(key, end = Infinity) {
    const text = this.text(key);
    return /^\d+$/.test(text) && Number(text) < end ? Number(text) : undefined;
  }

  /** @param {Changes} changes */
  assign(changes) {
    for (const [key, value] of Object.entries(changes))
      if (value === undefined || value === "") this.values.delete(key);
      else this.values.set(key, String(value));
  }

  /**
   * Notes a move within a view, which Back passes over.
   * @param {Changes} changes
   */
  set(changes) {
    this.assign(changes);
    if (!this.isResting) this.writeAndRest();
  }

  /**
   * Goes to a place that Back returns from.
   * @param {Changes} changes
   */
  jump(changes) {
    this.write();
    const before = String(this.values);
    this.assign(changes);
    if (String(this.values) !== before) history.pushState(null, "", `#${this.values}`);
    this.onJump();
  }

  write() {
    const hasChanged = String(this.values) !== location.hash.slice(1);
    if (hasChanged) history.replaceState(null, "", `#${this.values}`);
    return hasChanged;
  }

  writeAndRest() {
    this.isResting = this.write();
    if (this.isResting) setTimeout(() => this.writeAndRest(), WRITING_INTERVAL_MS);
  }
}

export const state = new State();
