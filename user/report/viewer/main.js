// Joins the views: tabs, search, keys and the theme.
import { Flame } from "./flame.js";
import { FUNCTION_COLUMNS, SLOWEST_COLUMNS, Table } from "./tables.js";
import { Timeline } from "./timeline.js";
import { data, element, formatTime, search, setSearch } from "./trace.js";

const box = /** @type {HTMLInputElement} */ (element("search"));
const tabs = [...document.querySelectorAll("nav button")];
const timeline = new Timeline();
const views = [
  timeline,
  new Flame(),
  new Table("functions", data.functions, FUNCTION_COLUMNS, row => {
    box.value = data.methods[row[0]].title;
    applySearch();
    showView(0);
    timeline.selectNextMatch();
  }),
  new Table("slowest", data.slowest, SLOWEST_COLUMNS, ([, thread, depth, start, duration]) => {
    showView(0);
    timeline.jumpTo(thread, depth, start, duration);
  }),
];
let view = views[0];

function refresh() {
  if (view instanceof Table) view.fill();
  else view.surface.drawNow();
}

/** @param {number} index */
function showView(index) {
  view = views[index];
  tabs.forEach((tab, i) => {
    tab.setAttribute("aria-selected", String(i === index));
    element(tab.getAttribute("aria-controls") || "").hidden = i !== index;
  });
  element("tip").hidden = true;
  refresh();
  if (!(view instanceof Table)) view.surface.canvas.focus();
}

function applySearch() {
  setSearch(box.value);
  const rows = data.functions.filter(row => search.matches[row[0]]);
  const calls = rows.reduce((sum, row) => sum + row[1], 0).toLocaleString("en");
  element("matches").textContent = search.text ? `${calls} calls of ${rows.length} functions` : "";
  refresh();
}

/** @param {boolean} [isDark] */
function setTheme(isDark) {
  document.documentElement.classList.toggle("dark", isDark);
  refresh();
}

/** @param {KeyboardEvent} event @returns {Record<string, () => void>} */
function keysFor(event) {
  if (event.target === box) return { enter: () => view.keys().enter(), escape: () => box.blur() };
  if (event.target instanceof HTMLButtonElement && event.key === "Enter") return {};
  /** @type {Record<string, () => void>} */
  const keys = { "/": () => box.focus(), t: () => setTheme(), ...view.keys() };
  tabs.forEach((_, i) => { keys[i + 1] = () => showView(i); });
  return keys;
}

function describeTrace() {
  const count = (/** @type {number} */ number) => number.toLocaleString("en");
  return [
    `${count(data.calls)} calls in ${formatTime(timeline.end - timeline.start)}.`,
    data.shown < data.calls && `The timeline is thinned to the ${count(data.shown)} longest, which ` +
      `include all of ${formatTime(data.shortest)} or more; the other views count every call.`,
    data.clock === "thread-cpu" && "Times are each thread's CPU time, so threads do not line up.",
    data.clock === "none" && "This dump has no times: each event is drawn as a microsecond.",
    data.truncated && "The file is cut off.",
    data.lost && `${count(data.lost)} events were lost.`,
  ].filter(Boolean).join(" ");
}

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
document.title = element("title").textContent = data.title;
element("notice").textContent = describeTrace();
tabs.forEach((tab, i) => tab.addEventListener("click", () => showView(i)));
box.addEventListener("input", applySearch);
element("theme").addEventListener("click", () => setTheme());
prefersDark.addEventListener("change", () => setTheme(prefersDark.matches));
addEventListener("keydown", event => {
  const action = keysFor(event)[event.key.toLowerCase()];
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
});
document.documentElement.classList.toggle("dark", prefersDark.matches);
showView(0);
