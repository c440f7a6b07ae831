// A sortable table whose rows each lead somewhere.
import { showSelection } from "./details.js";
import { state } from "./state.js";
import { append, element, onChoice } from "./trace.js";
import { formatCount } from "./words.js";

/**
 * @template Row
 * @typedef {{title: string, value: (row: Row) => number | string, fill: (cell: HTMLElement, row: Row) => void,
 *   className?: string, ascends?: boolean}} Column `ascends` is for its first click.
 */

/**
 * @template Row
 * @typedef {{columns: Column<Row>[], sortedBy: string, choose: (row: Row) => void,
 *   find: (wantsAll: boolean) => {rows: Row[], note: string}}} Listing
 *   `wantsAll` is the state of the table's check box. If no column is `sortedBy`, rows keep their order.
 */

const ROWS_AT_ONCE = 200;

/** @template Row */
export class Table {
  /** @param {string} id of its section, which also begins its keys in the state @param {Listing<Row>} listing */
  constructor(id, listing) {
    const part = (/** @type {string} */ selector) => /** @type {HTMLElement} */ (element(id).querySelector(selector));
    this.id = id;
    this.listing = listing;
    this.table = /** @type {HTMLTableElement} */ (part("table"));
    this.checkBox = element(id).querySelector("input");
    this.note = part(".note");
    this.more = part(".more");
    this.scroller = part(".scroller");
    this.body = this.table.createTBody();
    this.heading = this.table.createTHead().insertRow();
    /** @type {Row[]} */
    this.rows = [];
    for (const column of listing.columns)
      append(append(this.heading, "th", "", column.className), "button", column.title)
        .addEventListener("click", () => this.sortBy(column));
    element(id).addEventListener("change", () => {
      this.remember({ all: this.checkBox && this.checkBox.checked ? 1 : undefined });
      this.refresh();
    });
    this.more.addEventListener("click", () => this.addRows());
    this.scroller.addEventListener("scroll", () => this.rememberScroll());
  }

  /** @param {import("./state.js").Changes} changes */
  remember(changes) {
    state.set(Object.fromEntries(Object.entries(changes).map(([key, value]) => [`${this.id}-${key}`, value])));
  }

  /** Hiding it scrolls it to the top, which is no move of the user's. */
  rememberScroll() {
    if (this.scroller.clientHeight) this.remember({ top: Math.round(this.scroller.scrollTop) || undefined });
  }

  /** The state has a column's title, after "up-" if it ascends. */
  get order() {
    const text = state.text(`${this.id}-sort`) || this.listing.sortedBy, title = text.replace(/^up-/, "");
    return { sorted: this.listing.columns.find(column => column.title === title), ascends: title !== text };
  }

  /** @param {Column<Row>} column */
  sortBy(column) {
    const { sorted, ascends } = this.order;
    this.remember({ sort: ((column === sorted ? !ascends : column.ascends) ? "up-" : "") + column.title });
    this.refresh();
  }

  findRows() {
    const { rows, note } = this.listing.find(Boolean(state.text(`${this.id}-all`))), { sorted, ascends } = this.order;
    this.rows = !sorted ? rows : rows.map(row => ({ row, value: sorted.value(row) }))
      .sort((a, b) => (ascends ? 1 : -1) * (Number(a.value > b.value) - Number(a.value < b.value)))
      .map(({ row }) => row);
    this.listing.columns.forEach((column, i) => {
      const order = ascends ? "ascending" : "descending";
      this.heading.cells[i].setAttribute("aria-sort", column === sorted ? order : "none");
    });
    this.note.textContent = note;
  }

  restore() {
    const { scroller } = this, top = state.number(`${this.id}-top`) || 0;
    if (this.checkBox) this.checkBox.checked = Boolean(state.text(`${this.id}-all`));
    this.findRows();
    this.body.textContent = "";
    do this.addRows(); while (!this.more.hidden && scroller.scrollHeight - scroller.clientHeight < top);
    scroller.scrollTop = top;
    if (this.chosenLine) this.chosenLine.classList.add("chosen");
    showSelection(undefined);
  }

  /** Its rows have changed, so the place among them means nothing. */
  refresh() {
    this.remember({ top: undefined, row: undefined });
    this.restore();
  }

  /** @returns {HTMLElement | undefined} */
  get chosenLine() {
    const index = state.number(`${this.id}-row`);
    return index === undefined ? undefined : this.body.rows[index];
  }

  focus() {
    (this.chosenLine || this.table).focus({ preventScroll: true });
  }

  addRows() {
    const shown = this.body.rows.length;
    this.rows.slice(shown, shown + ROWS_AT_ONCE).forEach((row, i) => {
      const line = Object.assign(this.body.insertRow(), { tabIndex: -1 });
      for (const column of this.listing.columns) column.fill(append(line, "td", "", column.className), row);
      onChoice(line, () => this.choose(shown + i));
    });
    const left = this.rows.length - this.body.rows.length;
    this.more.hidden = !left;
    this.more.textContent = `Show more (${formatCount(left)} left)`;
  }

  /** @param {number} index */
  choose(index) {
    if (index >= this.rows.length) return;
    this.rememberScroll();
    this.remember({ row: index });
    this.listing.choose(this.rows[index]);
  }

  focusedRow() {
    return [...this.body.rows].findIndex(line => line === document.activeElement);
  }

  /** @param {number} step */
  moveFocus(step) {
    const index = Math.min(Math.max(this.focusedRow() + step, 0), this.rows.length - 1);
    if (index >= this.body.rows.length) this.addRows();
    if (index >= 0) this.body.rows[index].focus();
  }

  /** @returns {Record<string, () => void>} */
  keys() {
    return {
      arrowdown: () => this.moveFocus(1),
      arrowup: () => this.moveFocus(-1),
      enter: () => this.choose(Math.max(this.focusedRow(), 0)),
    };
  }
}
