// Numbers and names as people read them.
import { boxes, data, lanes } from "./trace.js";

const UNITS = ["ns", "µs", "ms", "s"];
const FIRST_TRACK_ID = 2 ** 22 + 1;
const grouping = new Intl.NumberFormat("en");

/** @param {number} number */
export function formatCount(number) {
  return grouping.format(number);
}

/** @param {number} number @param {string} noun */
export function counted(number, noun, plural = `${noun}s`) {
  return `${formatCount(number)} ${number === 1 ? noun : plural}`;
}

/** @param {number} ns */
function scaleOf(ns) {
  return ns < 1e3 ? 0 : ns < 1e6 ? 1 : ns < 1e9 ? 2 : 3;
}

/**
 * Cuts digits off and never rounds.
 * @param {number} ns @param {number} scale @param {number} decimals
 */
function inUnit(ns, scale, decimals) {
  const digits = Math.floor(ns).toFixed(0).padStart(3 * scale + 1, "0"), point = digits.length - 3 * scale;
  const fraction = digits.slice(point, point + decimals);
  return digits.slice(0, point) + (fraction && ".") + fraction;
}

/**
 * With the digits that the text report gives.
 * @param {number} ns
 */
export function formatTime(ns) {
  const scale = scaleOf(ns), whole = ns / 1000 ** scale;
  const number = inUnit(ns, scale, whole < 10 ? 3 : whole < 100 ? 2 : 1);
  return `${scale ? number.replace(/\.?0+$/, "") : number} ${UNITS[scale]}`;
}

/**
 * A place in the trace. A dump without times has an event each microsecond.
 * @param {number} ns @param {number} finest the smallest difference that must show
 */
export function formatInstant(ns, finest) {
  if (data.clock === "none") return `event ${formatCount(Math.floor(ns / 1000))}`;
  const scale = scaleOf(data.end), decimals = 3 * scale - Math.floor(Math.log10(Math.max(finest, 1)));
  return `${inUnit(ns, scale, Math.max(decimals, 0))} ${UNITS[scale]}`;
}

/**
 * Marks what is inferred, and what is a lower bound.
 * @param {number} method @param {number} ns @param {boolean} isInexact
 */
export function formatDuration(method, ns, isInexact) {
  return (data.methods[method].kind === "sampled" ? "~" : isInexact ? "≥ " : "") + formatTime(ns);
}

/** @param {string} text of the text report, which keeps to ASCII */
export function typeset(text) {
  return text.replace(">=", "≥").replace(" us", " µs");
}

/** @param {number} part @param {number} whole */
export function formatShare(part, whole) {
  const percent = 100 * part / whole;
  if (percent > 0 && percent < 0.1) return "under 0.1%";
  return `${Math.floor(percent * 10 + 1e-9) / 10}%`;
}

/** The outermost function of each goroutine and coroutine. They all have one name, and ids that tracer made up. */
function findStarters() {
  /** @type {Map<number, string>} */
  const starters = new Map();
  for (const { thread, first } of lanes) {
    const { kind, title } = data.methods[boxes.methods[first]];
    const isOwnCode = (kind === "measured" || kind === "sampled") && !title.startsWith("runtime.");
    if (data.threads[thread].id >= FIRST_TRACK_ID && isOwnCode && !starters.has(thread)) starters.set(thread, title);
  }
  return starters;
}

/** The titles that several functions have, each with other parameters. */
function findOverloads() {
  const typed = data.methods.filter(method => method.parameters);
  const last = new Map(typed.map(method => [method.title, method.parameters]));
  return new Set(typed.filter(method => last.get(method.title) !== method.parameters).map(method => method.title));
}

const starters = findStarters(), overloads = findOverloads();

/** @param {number} index */
export function threadTitle(index) {
  const { name, id } = data.threads[index];
  return `${name} (${id})${starters.has(index) ? ` in ${starters.get(index)}` : ""}`;
}

/** @param {number} method */
export function methodTitle(method) {
  return (data.methods[method].kind === "sampled" ? "~" : "") + data.methods[method].title;
}

/**
 * For want of room a Java method gives up its package, and then its class. An overload keeps its parameters longest.
 * @param {number} method @param {number} room in characters
 */
export function fittingTitle(method, room) {
  const { title: whole, shorter = [], parameters } = data.methods[method], names = [methodTitle(method), ...shorter];
  const titles = overloads.has(whole) ? [...names.map(name => name + parameters), names[names.length - 1]] : names;
  return titles.find(title => title.length <= room) || titles[titles.length - 1];
}

/**
 * Its file and its source, where they are known.
 * @param {number} method
 */
export function placeOf(method) {
  const { module, source, line } = data.methods[method], file = module.replace(/ \(sampled\)$/, "");
  return [file, line ? `${source}:${line}` : source].filter(part => part && part[0] !== "?").join(", ");
}

/**
 * What one occurrence is called: only probes see calls.
 * @param {number} method @param {number} number
 */
export function countedAs(method, number) {
  const { kind } = data.methods[method];
  if (kind === "measured") return counted(number, "call");
  return kind === "sampled" || kind === "gap" ? counted(number, "stretch", "stretches") : counted(number, "wait");
}
