// The table of functions and the list of the slowest calls.
import { data, describeMethod, element, formatDuration, formatTime, search } from "./trace.js";

/**
 * @typedef {{title: string, value: (row: number[]) => number | string,
 *   text?: (row: number[]) => string}} Column One of numbers has `text` too.
 */

const MOST_ROWS = 500;

export class Table {
  /**
   * @param {string} id @param {number[][]} rows each beginning with its method
   * @param {Column[]} columns the second of which sorts them at first
   * @param {(row: number[]) => void} choose
   */
  constructor(id, rows, columns, choose) {
    this.table = /** @type {HTMLTableElement} */ (element(id).firstElementChild);
    this.rows = rows;
    this.columns = columns;
    this.choose = choose;
    this.sorted = columns[1];
    this.direction = -1;
    this.heading = this.table.createTHead().insertRow();
    for (const column of columns) {
      const cell = this.heading.appendChild(document.createElement("th"));
      const button = cell.appendChild(document.createElement("button"));
      cell.className = column.text ? "" : "text";
      button.textContent = column.title;
      button.addEventListener("click", () => this.sortBy(column));
    }
  }

  /** @param {Column} column */
  sortBy(column) {
    this.direction = column === this.sorted ? -this.direction : column.text ? -1 : 1;
    this.sorted = column;
    this.fill();
  }

  fill() {
    const { value } = this.sorted, body = this.table.tBodies[0];
    const rows = this.rows.filter(row => search.matches[row[0]]);
    rows.sort((a, b) => this.direction * (Number(value(a) > value(b)) - Number(value(a) < value(b))));
    this.columns.forEach((column, i) => {
      const order = column !== this.sorted ? "none" : this.direction < 0 ? "descending" : "ascending";
      this.heading.cells[i].setAttribute("aria-sort", order);
    });
    body.textContent = "";
    for (const row of rows.slice(0, MOST_ROWS)) this.addRow(body.insertRow(), row);
    if (rows.length > MOST_ROWS) {
      const textContent = `${rows.length - MOST_ROWS} more; search or sort to see them`;
      const colSpan = this.columns.length;
      Object.assign(body.insertRow().insertCell(), { colSpan, className: "text", textContent });
    }
  }

  /** @param {HTMLTableRowElement} line @param {number[]} row */
  addRow(line, row) {
    Object.assign(line, { tabIndex: 0, className: data.methods[row[0]].kind, title: describeMethod(row[0]) });
    for (const column of this.columns) {
      const cell = line.insertCell();
      cell.className = column.text ? "" : "text";
      cell.textContent = String((column.text || column.value)(row));
    }
    line.addEventListener("click", () => this.choose(row));
  }

  /** @returns {Record<string, () => void>} */
  keys() {
    const lines = [...this.table.tBodies[0].rows];
    const at = lines.findIndex(line => line === document.activeElement);
    /** @param {number} index */
    const focus = index => lines[index] && lines[index].focus();
    return {
      arrowdown: () => focus(at + 1),
      arrowup: () => focus(at - 1),
      enter: () => lines[at] && lines[at].click(),
    };
  }
}

/** @type {Column} */
const NAME_COLUMN = { title: "Function", value: row => data.methods[row[0]].title };

/** @param {string} title @param {number} index @param {number} flagsIndex @returns {Column} */
function timeColumn(title, index, flagsIndex = -1) {
  return {
    title,
    value: row => row[index],
    text: row => formatDuration(row[0], row[index], Number(row[flagsIndex] > 0)),
  };
}

/** @type {Column[]} */
export const FUNCTION_COLUMNS = [
  { title: "Calls", value: row => row[1], text: row => row[1].toLocaleString("en") },
  timeColumn("Total", 2, 7), timeColumn("Self", 3), timeColumn("Median", 4), timeColumn("p99", 5),
  timeColumn("Longest", 6, 7), NAME_COLUMN,
];

/** @type {Column[]} */
export const SLOWEST_COLUMNS = [
  { title: "Start", value: row => row[3], text: row => formatTime(row[3], 1000) },
  timeColumn("Duration", 4, 5),
  { title: "Thread", value: row => data.threads[row[1]] },
  NAME_COLUMN,
];
