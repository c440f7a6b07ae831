// Joins the views: tabs, search, keys and the theme.
import { About, fillNotice } from "./about.js";
import { hideTip, showSelection } from "./details.js";
import { Flame } from "./flame.js";
import { functionListing, longestBoxes, slowestListing } from "./listings.js";
import { palette } from "./palette.js";
import { search } from "./search.js";
import { Table } from "./table.js";
import { Timeline } from "./timeline.js";
import { boxes, data, element, isPrimary } from "./trace.js";
import { methodTitle } from "./words.js";

/**
 * @typedef {{refresh: () => void, focus: () => void, keys: () => Record<string, () => void>,
 *   findNext?: (step: number) => void}} View
 */

const searchBox = /** @type {HTMLInputElement} */ (element("search"));
const tabs = [...document.querySelectorAll("[role=tab]")];
const prefersDark = matchMedia("(prefers-color-scheme: dark)");

/**
 * Makes it when it is first wanted, so that the page opens sooner.
 * @template T @param {() => T} make
 */
function once(make) {
  /** @type {T | undefined} */
  let made;
  return () => made || (made = make());
}

const timeline = once(() => new Timeline());
/** @type {Record<string, () => View>} */
const views = {
  timeline,
  flame: once(() => new Flame()),
  functions: once(() => new Table("functions", functionListing(showFunction))),
  slowest: once(() => new Table("slowest", slowestListing(showCall))),
  about: once(() => new About()),
};
/** @type {View} */
let view;

/** @param {Element} tab */
function viewNameOf(tab) {
  return tab.getAttribute("aria-controls") || "";
}

/** @param {string} name */
function showView(name) {
  const shown = data.boxes ? name : "about";
  for (const tab of tabs) {
    tab.setAttribute("aria-selected", String(viewNameOf(tab) === shown));
    element(viewNameOf(tab)).hidden = viewNameOf(tab) !== shown;
  }
  document.body.dataset.view = shown;
  view = views[shown]();
  hideTip();
  view.refresh();
  view.focus();
}

/** @param {number} box */
function showCall(box) {
  showView("timeline");
  timeline().zoomTo(box);
}

/**
 * Picks out its calls, and goes to the longest.
 * @param {number} method
 */
function showFunction(method) {
  const [box] = longestBoxes(1, each => boxes.methods[each] === method).longest;
  searchBox.value = data.methods[method].title;
  search.setMethod(method);
  element("matches").textContent = search.describe();
  showCall(box);
  if (box !== undefined) return;
  timeline().select(undefined);
  showSelection({ title: methodTitle(method), place: "All its calls were thinned away.", facts: [], notes: [] });
}

/** @param {string} text */
function searchFor(text) {
  if (searchBox.value !== text) searchBox.value = text;
  search.setText(text);
  element("matches").textContent = search.describe();
  view.refresh();
}

/** @param {boolean} [isDark] by default the other theme */
function setTheme(isDark) {
  document.documentElement.classList.toggle("dark", isDark);
  palette.readTheme();
  if (view) view.refresh();
}

/** @param {number} step */
function findNext(step) {
  if (view.findNext && (search.isActive || view instanceof Table)) view.findNext(step);
}

function clearSearch() {
  searchFor("");
  view.focus();
}

/** @returns {Record<string, () => void>} */
function pageKeys() {
  return {
    ...Object.fromEntries(tabs.map((tab, i) => [i + 1, () => showView(viewNameOf(tab))])),
    "/": () => { searchBox.focus(); searchBox.select(); },
    "?": () => showView("about"),
    "t": () => setTheme(),
    ...view.keys(),
    ...(search.isActive ? { escape: clearSearch } : {}),
  };
}

/**
 * A control keeps the keys that work it.
 * @param {KeyboardEvent} event @returns {Record<string, () => void>}
 */
function keysFor({ target, shiftKey }) {
  const enter = () => findNext(shiftKey ? -1 : 1);
  if (target === searchBox) return { enter, escape: clearSearch, arrowdown: () => view.focus() };
  if (target instanceof HTMLSelectElement) return { escape: () => view.focus() };
  return target instanceof HTMLButtonElement ? pageKeys() : { ...pageKeys(), enter };
}

/** @param {KeyboardEvent} event */
function pressKey(event) {
  const action = keysFor(event)[event.key.toLowerCase()];
  const isShortcut = (event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState("AltGraph");
  if (!action || isShortcut || event.isComposing) return;
  event.preventDefault();
  hideTip();
  action();
}

function listen() {
  for (const tab of tabs) tab.addEventListener("click", () => showView(viewNameOf(tab)));
  for (const button of document.querySelectorAll("[data-key]"))
    button.addEventListener("click", () => pageKeys()[button.getAttribute("data-key") || ""]());
  searchBox.addEventListener("input", () => searchFor(searchBox.value));
  prefersDark.addEventListener("change", () => setTheme(prefersDark.matches));
  addEventListener("keydown", pressKey);
}

/** The legend has only the kinds that the trace has. */
function fillFrame() {
  /** @type {Set<string>} */
  const kinds = new Set(data.methods.map(method => method.kind));
  if (!data.thinned) kinds.delete("thinned");
  for (const key of element("legend").children) key.toggleAttribute("hidden", !kinds.has(key.classList[1]));
  document.body.classList.toggle("one-kind", data.functions.every(totals => isPrimary(totals.method)));
  for (const tab of tabs) tab.toggleAttribute("disabled", !data.boxes && viewNameOf(tab) !== "about");
  element("empty").hidden = data.boxes > 0;
  element("title").textContent = data.title;
  document.title = `${data.title} - tracer`;
  fillNotice();
}

fillFrame();
setTheme(prefersDark.matches);
showView("timeline");
listen();
