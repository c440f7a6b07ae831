// A menu that narrows a view to one thread. All such menus show the same choice.
import { state } from "./state.js";
import { append, data, element } from "./trace.js";
import { trackWithId, tracks } from "./tracks.js";
import { counted, threadTitle } from "./words.js";

const MAX_OFFERED = 500;

export class ThreadMenu {
  /** @param {string} id @param {(thread: number) => boolean} canShow */
  constructor(id, canShow = () => true) {
    this.element = /** @type {HTMLSelectElement} */ (element(id));
    this.threads = tracks.map(track => track.thread).filter(canShow).slice(0, MAX_OFFERED);
    for (const title of ["All threads", ...this.threads.map(threadTitle)]) append(this.element, "option", title);
    const others = tracks.length - this.threads.length;
    if (others)
      append(this.element, "option", `${counted(others, "more thread")}: use --thread`).toggleAttribute("disabled");
    this.element.addEventListener("change", () => {
      const thread = data.threads[this.threads[this.element.selectedIndex - 1]];
      state.set({ thread: thread && thread.id, stack: undefined, "stack-zoom": undefined });
    });
  }

  /**
   * Shows the state's choice, and gives it.
   * @returns {number | undefined} nothing for all threads
   */
  restore() {
    const track = trackWithId(state.number("thread")), index = track ? this.threads.indexOf(track.thread) : -1;
    this.element.selectedIndex = index + 1;
    return this.threads[index];
  }
}
