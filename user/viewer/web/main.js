// Joins the views: tabs, search, keys and the theme.
import { About, fillNotice } from "./about.js";
import { ChangeFlame, changeListing } from "./changes.js";
import { hideTip, showSelection } from "./details.js";
import { traceFlame } from "./flame.js";
import { Incidents, listedIncidents } from "./incidents.js";
import { functionListing, longestBoxes, slowestListing } from "./listings.js";
import { palette } from "./palette.js";
import { search } from "./search.js";
import { state } from "./state.js";
import { Table } from "./table.js";
import { Timeline, placeOfCall, placeOfIncident } from "./timeline.js";
import { FIRST_METHOD_BEFORE, boxes, data, element, isPrimary } from "./trace.js";
import { methodTitle } from "./words.js";

/**
 * @typedef {{restore: () => void, refresh: () => void, focus: () => void, keys: () => Record<string, () => void>,
 *   findNext?: (step: number) => void}} View
 *   `restore` shows what the state says. `refresh` follows a change of the search.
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

/**
 * Those that the page has something for. It opens on the first.
 * @returns {Map<string, () => View>}
 */
function gatherViews() {
  /** @type {Map<string, () => View>} */
  const all = new Map();
  const { before } = data;
  if (before) {
    all.set("changes", once(() => new Table("changes", changeListing(before, showChange))));
    all.set("changed-stacks", once(() => new ChangeFlame(before)));
  }
  if (listedIncidents.length) all.set("incidents", once(() => new Incidents(showIncident)));
  if (data.boxes) {
    all.set("timeline", once(() => new Timeline()));
    all.set("flame", once(traceFlame));
    all.set("functions", once(() => new Table("functions", functionListing(showFunction))));
    all.set("slowest", once(() => new Table("slowest", slowestListing(showCall))));
  }
  return all.set("about", once(() => new About()));
}

const views = gatherViews();
/** @type {View} */
let view;

/** @param {Element} tab */
function viewNameOf(tab) {
  return tab.getAttribute("aria-controls") || "";
}

function showSearch() {
  const text = state.text("search");
  if (searchBox.value !== text) searchBox.value = text;
  search.setText(text);
  element("matches").textContent = search.describe();
  element("position").textContent = "";
  document.body.classList.toggle("searching", search.isActive);
}

function showState() {
  const [name, open] = [...views].find(([each]) => each === state.text("view")) || [...views][0];
  for (const tab of tabs) {
    tab.setAttribute("aria-selected", String(viewNameOf(tab) === name));
    element(viewNameOf(tab)).hidden = viewNameOf(tab) !== name;
  }
  document.body.dataset.view = name;
  showSearch();
  hideTip();
  view = open();
  document.body.classList.toggle("graphic", Boolean(view.findNext));
  view.restore();
  view.focus();
}

/** @param {string} name */
function showView(name) {
  if (views.has(name)) state.jump({ view: name });
}

/** @param {number} box */
function showCall(box) {
  state.jump(placeOfCall(box));
}

/** @param {number} index */
function showIncident(index) {
  if (data.boxes) state.jump(placeOfIncident(index));
}

/**
 * Goes to its longest call.
 * @param {number} method
 */
function showFunction(method) {
  const [box] = longestBoxes(1, each => boxes.methods[each] === method).longest;
  if (box !== undefined) return showCall(box);
  state.jump({ view: "timeline", call: undefined, incident: undefined });
  showSelection({ title: methodTitle(method), place: "All its calls were thinned away.", facts: [], notes: [] });
}

/** @param {string} name */
function showChange(name) {
  state.jump({ view: "changed-stacks", search: name });
  findNext(1);
}

/** @param {string} text */
function searchFor(text) {
  state.set({ search: text });
  showSearch();
  view.refresh();
}

/** @param {boolean} [isDark] by default the other theme */
function setTheme(isDark) {
  document.documentElement.classList.toggle("dark", isDark);
  palette.readTheme();
  if (view && view.findNext) view.refresh();
}

/** @param {number} step */
function findNext(step) {
  if (view.findNext && search.isActive) view.findNext(step);
}

function clearSearch() {
  searchFor("");
  view.focus();
}

/** @param {boolean} isShifted @returns {Record<string, () => void>} */
function pageKeys(isShifted) {
  return {
    ...Object.fromEntries(tabs.map(tab => [tab.getAttribute("data-key"), () => showView(viewNameOf(tab))])),
    "/": () => { searchBox.focus(); searchBox.select(); },
    "?": () => showView("about"),
    "t": () => setTheme(),
    "n": () => findNext(1),
    "p": () => findNext(-1),
    "enter": () => findNext(isShifted ? -1 : 1),
    ...view.keys(),
    ...(search.isActive ? { escape: clearSearch } : {}),
  };
}

/**
 * A control keeps the keys that work it. Enter leaves the search box, so that the next key is a command.
 * @param {KeyboardEvent} event @returns {Record<string, (() => void) | undefined>}
 */
function keysFor({ target, shiftKey }) {
  const enter = () => {
    view.focus();
    pageKeys(shiftKey).enter();
  };
  if (target === searchBox) return { enter, escape: clearSearch, arrowdown: () => view.focus() };
  if (target instanceof HTMLSelectElement) return { escape: () => view.focus() };
  return target instanceof HTMLButtonElement ? { ...pageKeys(shiftKey), enter: undefined } : pageKeys(shiftKey);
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

/**
 * After a click the view has the focus again, or Enter would press the button once more.
 * @param {Element} button @param {boolean} wasClicked as against pressed by a key
 */
function pressButton(button, wasClicked) {
  pageKeys(false)[button.getAttribute("data-key") || ""]();
  if (wasClicked) view.focus();
}

function listen() {
  for (const button of /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll("[data-key]")))
    button.addEventListener("click", event => pressButton(button, event.detail > 0));
  searchBox.addEventListener("input", () => searchFor(searchBox.value));
  prefersDark.addEventListener("change", () => setTheme(prefersDark.matches));
  addEventListener("keydown", pressKey);
  history.scrollRestoration = "manual";
  state.onJump = showState;
}

/** The legend has only the kinds that the trace has. */
function fillFrame() {
  /** @type {Set<string>} */
  const kinds = new Set(data.methods.slice(0, FIRST_METHOD_BEFORE).map(method => method.kind));
  const title = data.before ? `${data.before.title} → ${data.title}` : data.title;
  if (!data.thinned) kinds.delete("thinned");
  for (const key of element("legend").children) key.toggleAttribute("hidden", !kinds.has(key.classList[1]));
  document.body.classList.toggle("one-kind", data.functions.every(totals => isPrimary(totals.method)));
  for (const tab of tabs)
    tab.toggleAttribute(tab.classList.contains("optional") ? "hidden" : "disabled", !views.has(viewNameOf(tab)));
  element("empty").hidden = data.boxes > 0;
  element("title").textContent = title;
  document.title = `${title} - tracer`;
  fillNotice();
}

fillFrame();
setTheme(prefersDark.matches);
showState();
listen();
