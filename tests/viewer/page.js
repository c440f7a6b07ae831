// A page as its user meets it: through the mouse, the keys, and what is written and drawn.
"use strict";

const assert = require("assert").strict;
const { once } = require("events");
const fs = require("fs");
const { pathToFileURL } = require("url");

const MODIFIERS = { ctrl: 2, shift: 8 };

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
    browser.on("Runtime.exceptionThrown", ({ exceptionDetails }) => this.problems.push(exceptionDetails));
    browser.on("Runtime.consoleAPICalled", ({ args }) => this.problems.push(args));
    browser.on("Log.entryAdded", ({ entry }) => this.problems.push(entry.text));
    browser.on("Network.requestWillBeSent", ({ request }) => {
      if (request.url !== this.url) this.problems.push(`requested ${request.url}`);
    });
  }

  watchLabels() {
    return this.browser.send("Page.addScriptToEvaluateOnNewDocument", { source: `(${watchLabels})()` });
  }

  async open(path, { width = 1000, height = 600, scheme = "light", scale = 1 } = {}) {
    await Promise.all([this.resize(width, height, scale), this.prefer(scheme)]);
    this.url = pathToFileURL(path).href;
    const loaded = once(this.browser, "Page.loadEventFired");
    await Promise.all([loaded, this.browser.send("Page.navigate", { url: this.url })]);
    await this.settle();
  }

  resize(width, height, deviceScaleFactor = 1) {
    return this.browser.send("Emulation.setDeviceMetricsOverride", { width, height, deviceScaleFactor, mobile: false });
  }

  prefer(value) {
    return this.browser.send("Emulation.setEmulatedMedia", { features: [{ name: "prefers-color-scheme", value }] });
  }

  /** Console messages, exceptions and requests since the last look. */
  takeProblems() {
    return this.problems.splice(0);
  }

  async run(action, ...values) {
    const { result, exceptionDetails } = await this.browser.send("Runtime.evaluate",
      { expression: `(${action})(...${JSON.stringify(values)})`, awaitPromise: true, returnByValue: true });
    assert.ok(!exceptionDetails, result.description);
    return result.value;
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
      const [, modifier, key] = /^(?:(shift|ctrl)\+)?(.+)$/.exec(name);
      const event = { key, modifiers: MODIFIERS[modifier], text: key.length === 1 ? key : undefined };
      await Promise.all(["keyDown", "keyUp"].map(type =>
        this.browser.send("Input.dispatchKeyEvent", { type, ...event })));
    }
    await this.settle();
  }

  async search(text) {
    await this.run(() => document.activeElement.blur());
    await this.press("/");
    await this.browser.send("Input.insertText", { text });
    await this.settle();
  }

  /** A menu's list is the system's, and out of the protocol's reach. */
  async choose(selector, text) {
    await this.run((wanted, value) => {
      Object.assign(document.querySelector(wanted), { value }).dispatchEvent(new Event("change", { bubbles: true }));
    }, selector, text);
    await this.settle();
  }

  mouse(type, { x, y }, more) {
    return this.browser.send("Input.dispatchMouseEvent", { type, x, y, ...more });
  }

  /** Takes a point or a selector. */
  async click(target, times = 1) {
    const point = typeof target === "string" ? await this.pointIn(target, 0.5, 0.5) : target;
    for (let clickCount = 1; clickCount <= times; clickCount++)
      for (const type of ["mousePressed", "mouseReleased"])
        await this.mouse(type, point, { button: "left", clickCount });
    await this.settle();
  }

  async drag(from, to) {
    await this.mouse("mousePressed", from, { button: "left", buttons: 1, clickCount: 1 });
    await this.mouse("mouseMoved", to, { button: "left", buttons: 1 });
    await this.mouse("mouseReleased", to, { button: "left", clickCount: 1 });
    await this.settle();
  }

  async wheel(point, deltaX, deltaY, modifier) {
    await this.mouse("mouseWheel", point, { deltaX, deltaY, modifiers: MODIFIERS[modifier] });
    await this.settle();
  }

  /** Gives the details that appear. */
  async hover(point) {
    await this.mouse("mouseMoved", point);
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
    fs.writeFileSync(path, (await this.browser.send("Page.captureScreenshot")).data, "base64");
  }
}

module.exports = { Page };
