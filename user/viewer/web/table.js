// A sortable table whose rows each lead somewhere.
import { showSelection } from "./details.js";
import { append, element } from "./trace.js";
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
 *   `wantsAll` is the state of the table's check box.
 */

const ROWS_AT_ONCE = 200;

/** @template Row */
export class Table {
  /** @param {string} id of its section @param {Listing<Row>} listing */
  constructor(id, listing) {
    this.listing = listing;
    this.table = /** @type {HTMLTableElement} */ (element(id).querySelector("table"));
    this.checkBox = /** @type {HTMLInputElement} */ (element(id).querySelector("input"));
    this.note = /** @type {HTMLElement} */ (element(id).querySelector(".note"));
    this.more = /** @type {HTMLElement} */ (element(id).querySelector(".more"));
    this.body = this.table.createTBody();
    this.heading = this.table.createTHead().insertRow();
    /** @type {Row[]} */
    this.rows = [];
    this.sorted = listing.columns.find(column => column.title === listing.sortedBy) || listing.columns[0];
    this.ascends = false;
    for (const column of listing.columns)
      append(append(this.heading, "th", "", column.className), "button", column.title)
        .addEventListener("click", () => this.sortBy(column));
    this.checkBox.checked = !listing.find(false).rows.length;
    element(id).addEventListener("change", () => this.refresh());
    this.more.addEventListener("click", () => this.addRows());
  }

  /** @param {Column<Row>} column */
  sortBy(column) {
    this.ascends = column === this.sorted ? !this.ascends : Boolean(column.ascends);
    this.sorted = column;
    this.refresh();
  }

  refresh() {
    const { rows, note } = this.listing.find(this.checkBox.checked), sign = this.ascends ? 1 : -1;
    this.rows = rows.map(row => ({ row, value: this.sorted.value(row) }))
      .sort((a, b) => sign * (Number(a.value > b.value) - Number(a.value < b.value))).map(({ row }) => row);
    this.listing.columns.forEach((column, i) => {
      const order = this.ascends ? "ascending" : "descending";
      this.heading.cells[i].setAttribute("aria-sort", column === this.sorted ? order : "none");
    });
    this.note.textContent = note;
    this.body.textContent = "";
    this.addRows();
    showSelection(undefined);
  }

  focus() {
    this.table.focus();
  }

  addRows() {
    const shown = this.body.rows.length;
    for (const row of this.rows.slice(shown, shown + ROWS_AT_ONCE)) {
      const line = Object.assign(this.body.insertRow(), { tabIndex: -1 });
      for (const column of this.listing.columns) column.fill(append(line, "td", "", column.className), row);
      line.addEventListener("click", () => this.listing.choose(row));
    }
    const left = this.rows.length - this.body.rows.length;
    this.more.hidden = !left;
    this.more.textContent = `Show more (${formatCount(left)} left)`;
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

  /** All rows match, so this takes the one with the focus, or the first. */
  findNext() {
    if (this.rows.length) this.listing.choose(this.rows[Math.max(this.focusedRow(), 0)]);
  }

  /** @returns {Record<string, () => void>} */
  keys() {
    return { arrowdown: () => this.moveFocus(1), arrowup: () => this.moveFocus(-1) };
  }
}
