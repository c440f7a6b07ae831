// A page as its user meets it: through the mouse, the keys, and what is written and drawn.
"use strict";

const assert = require("assert").strict;
const fs = require("fs");
const { pathToFileURL } = require("url");

const PINCH_STEPS = 6;

const withoutFragment = url => url.split("#")[0];

/** Runs in the page. Keeps the labels that each canvas shows now, with their places in the window. */
function watchLabels() {
  const { fillText, setTransform } = CanvasRenderingContext2D.prototype;
  CanvasRenderingContext2D.prototype.setTransform = function (...values) {
    this.canvas.labels = [];
    setTransform.apply(this, values);
  };
  CanvasRenderingContext2D.prototype.fillText = function (text, x, y, ...rest) {
    const { left, top } = this.canvas.getBoundingClientRect();
    this.canvas.labels.push({ text, x: left + x, y: top + y });
    fillText.call(this, text, x, y, ...rest);
  };
}

class Page {
  constructor(browser) {
    this.browser = browser;
    this.problems = [];
    browser.on("problem", problem => this.problems.push(problem));
    browser.on("request", url => {
      if (withoutFragment(url) !== this.url) this.problems.push(`requested ${url}`);
    });
  }

  watchLabels() {
    return this.browser.addScript(watchLabels);
  }

  async open(path, { width = 1000, height = 600, scheme = "light", scale = 1 } = {}) {
    await this.leave();
    await Promise.all([this.resize(width, height, scale), this.prefer(scheme)]);
    await this.load(pathToFileURL(path).href);
  }

  /** As when a link is pasted in a new tab. */
  async visit(url) {
    await this.leave();
    await this.load(url);
  }

  /** Otherwise a browser may keep the document, or its state, when only the fragment differs. */
  leave() {
    return this.browser.navigate("about:blank");
  }

  async load(url) {
    this.url = withoutFragment(url);
    await this.browser.navigate(url);
    await this.settle();
  }

  async reload() {
    await this.browser.reload();
    await this.settle();
  }

  back() {
    return this.travel(-1);
  }

  forward() {
    return this.travel(1);
  }

  /** Only among the entries that the page itself has made. */
  async travel(steps) {
    await this.run(delta => new Promise(resolve => {
      addEventListener("popstate", () => resolve(), { once: true });
      history.go(delta);
    }), steps);
    await this.settle();
  }

  async href() {
    await this.settle();
    return this.run(() => location.href);
  }

  resize(width, height, scale = 1) {
    return this.browser.resize(width, height, scale);
  }

  prefer(scheme) {
    return this.browser.prefer(scheme);
  }

  /** Console messages, exceptions and requests since the last look. */
  takeProblems() {
    return this.problems.splice(0);
  }

  run(action, ...values) {
    return this.browser.evaluate(`(${action})(...${JSON.stringify(values)})`);
  }

  /** Until what has been asked for is drawn. */
  settle() {
    return this.run(() => new Promise(resolve => requestAnimationFrame(() => setTimeout(resolve))));
  }

  /** For what the browser does in its own time, such as scrolling. The runner ends a test that hangs. */
  async until(isDone) {
    while (!await isDone()) await this.settle();
  }

  async press(...keys) {
    for (const name of keys) {
      const [, modifier, key] = /^(?:(shift|ctrl|alt)\+)?(.+)$/.exec(name);
      await this.browser.key(key, modifier);
    }
    await this.settle();
  }

  async search(text) {
    await this.run(() => document.activeElement.blur());
    await this.press("/");
    await this.browser.type(text);
    await this.settle();
  }

  /** A menu's list is the system's, and out of the protocol's reach. */
  async choose(selector, text) {
    await this.run((wanted, value) => {
      Object.assign(document.querySelector(wanted), { value }).dispatchEvent(new Event("change", { bubbles: true }));
    }, selector, text);
    await this.settle();
  }

  /** Takes a point or a selector. */
  pointOf(target) {
    return typeof target === "string" ? this.pointIn(target, 0.5, 0.5) : target;
  }

  async click(target, times = 1) {
    await this.browser.click(await this.pointOf(target), times);
    await this.settle();
  }

  /** By way of the middle, as a browser may spend the first move on starting a selection. */
  async drag(from, to) {
    await this.browser.drag([from, { x: (from.x + to.x) / 2, y: (from.y + to.y) / 2 }, to]);
    await this.settle();
  }

  async wheel(point, deltaX, deltaY, modifier) {
    await this.browser.wheel(point, deltaX, deltaY, modifier);
    await this.settle();
  }

  async tap(target) {
    await this.browser.touch([[await this.pointOf(target)]]);
    await this.settle();
  }

  /** Two fingers, side by side. */
  async pinch({ x, y }, fromDistance, toDistance) {
    await this.browser.touch(Array.from({ length: PINCH_STEPS + 1 }, (_, step) => {
      const half = (fromDistance + (toDistance - fromDistance) * step / PINCH_STEPS) / 2;
      return [{ x: x - half, y }, { x: x + half, y }];
    }));
    await this.settle();
  }

  /** Gives the details that appear. */
  async hover(point) {
    await this.browser.move(point);
    return this.details("#tip");
  }

  /** The title, the place and each fact by name; null if there are none. */
  details(selector = "#selection") {
    return this.run(wanted => {
      const box = document.querySelector(wanted), text = part => box.querySelector(part).textContent;
      if (box.hidden || !box.firstChild) return null;
      const facts = [...box.querySelectorAll("dt")].map(name => [name.textContent, name.nextSibling.textContent]);
      return { title: text("b"), place: text(".heading span"), ...Object.fromEntries(facts) };
    }, selector);
  }

  pointIn(selector, across, down) {
    return this.run((wanted, partX, partY) => {
      const { left, top, width, height } = document.querySelector(wanted).getBoundingClientRect();
      return { x: Math.round(left + partX * width), y: Math.round(top + partY * height) };
    }, selector, across, down);
  }

  /** Of those that can be seen. */
  texts(selector) {
    return this.run(wanted => [...document.querySelectorAll(wanted)]
      .filter(each => each.getClientRects().length).map(each => each.textContent), selector);
  }

  async text(selector) {
    return (await this.texts(selector)).join("\n");
  }

  labels(canvas = "#calls") {
    return this.run(wanted => document.querySelector(wanted).labels, canvas);
  }

  async labelTexts(canvas) {
    return (await this.labels(canvas)).map(label => label.text);
  }

  /** Where that label begins. */
  async find(text, canvas) {
    const labels = await this.labels(canvas), found = labels.find(label => label.text === text);
    assert.ok(found, `'${text}' is not among ${labels.map(label => label.text).join(" | ")}`);
    return found;
  }

  /** The colours, as "r,g,b", of a line of the timeline's pixels that begins at a point. */
  colours(point, length) {
    return this.run(({ x, y }, count) => {
      const canvas = document.querySelector("#calls"), { left, top } = canvas.getBoundingClientRect();
      const copy = new OffscreenCanvas(count, 1).getContext("2d");
      copy.drawImage(canvas, Math.round(left - x), Math.round(top - y));
      const { data } = copy.getImageData(0, 0, count, 1);
      return Array.from({ length: count }, (_, i) => data.slice(4 * i, 4 * i + 3).join());
    }, point, length);
  }

  /** The rows of the table in view. Each has its cells' text by column, and in `exact` their tips. */
  table() {
    return this.run(() => {
      const table = document.querySelector("section:not([hidden]) table");
      const titles = [...table.tHead.rows[0].cells].map(cell => cell.textContent);
      const byTitle = (row, read) => Object.fromEntries([...row.cells].map((cell, i) => [titles[i], read(cell)]));
      return [...table.tBodies[0].rows].map(row => ({
        ...byTitle(row, cell => (cell.firstElementChild || cell).textContent), exact: byTitle(row, cell => cell.title),
      }));
    });
  }

  async screenshot(path) {
    fs.writeFileSync(path, await this.browser.screenshot(), "base64");
  }
}

module.exports = { Page };
