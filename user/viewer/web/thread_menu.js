// A menu that narrows a view to one thread.
import { append, element } from "./trace.js";
import { tracks } from "./tracks.js";
import { counted, threadTitle } from "./words.js";

const MOST_OFFERED = 500;

export class ThreadMenu {
  /** @param {string} id @param {(thread: number) => boolean} canShow */
  constructor(id, canShow = () => true) {
    this.element = /** @type {HTMLSelectElement} */ (element(id));
    this.threads = tracks.map(track => track.thread).filter(canShow).slice(0, MOST_OFFERED);
    for (const title of ["All threads", ...this.threads.map(threadTitle)]) append(this.element, "option", title);
    const others = tracks.length - this.threads.length;
    if (others)
      append(this.element, "option", `${counted(others, "more thread")}: use --thread`).toggleAttribute("disabled");
  }

  /** @returns {number | undefined} nothing for all threads */
  get chosen() {
    return this.threads[this.element.selectedIndex - 1];
  }

  get title() {
    return this.element.selectedOptions[0].textContent || "";
  }
}
