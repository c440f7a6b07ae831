// Headless Chromium, driven through its debugging pipe. CHROMIUM names another binary.
"use strict";

const { once } = require("events");
const { Browser } = require("./browser");

const FLAGS = [
  "--headless", "--disable-gpu", "--remote-debugging-pipe", "--no-first-run", "--disable-quic", "--disable-sync",
  "--disable-background-networking", "--disable-component-update", "--disable-extensions",
  "--disable-smooth-scrolling", "--disable-dev-shm-usage", "--host-resolver-rules=MAP * ~NOTFOUND",
  // These would cost a new process for each page, and a window that no test uses.
  "--no-startup-window", "--disable-features=BackForwardCache,RenderDocument,SpareRendererForSitePerProcess," +
    "ProactivelySwapBrowsingInstance,WebUIOmniboxPopup,WebUIOmniboxAimPopup",
  ...(process.getuid() === 0 ? ["--no-sandbox"] : []),
];

const MODIFIERS = { alt: 1, ctrl: 2, shift: 8 };

/** Without its code, a key reaches the page's listeners but does nothing of its own. */
const KEY_CODES = {
  Backspace: 8, Tab: 9, Enter: 13, Escape: 27, " ": 32, PageUp: 33, PageDown: 34, End: 35, Home: 36,
  ArrowLeft: 37, ArrowUp: 38, ArrowRight: 39, ArrowDown: 40, Delete: 46,
};

const codeOf = key => /^[a-z\d]$/i.test(key) ? key.toUpperCase().charCodeAt(0) : KEY_CODES[key];
const textOf = key => key.length === 1 ? key : { Enter: "\r" }[key];

class Chromium extends Browser {
  async start(profile) {
    this.launch(process.env.CHROMIUM || "chromium", [...FLAGS, `--user-data-dir=${profile}`],
      { stdio: ["ignore", "ignore", "pipe", "pipe", "pipe"] });
    this.readPipe();
    this.on("Runtime.exceptionThrown", ({ exceptionDetails }) => this.emit("problem", exceptionDetails));
    this.on("Runtime.consoleAPICalled", ({ args }) => this.emit("problem", args));
    this.on("Log.entryAdded", ({ entry }) => this.emit("problem", entry.text));
    this.on("Network.requestWillBeSent", ({ request }) => this.emit("request", request.url));
    const { targetId } = await this.send("Target.createTarget", { url: "about:blank" });
    this.sessionId = (await this.send("Target.attachToTarget", { targetId, flatten: true })).sessionId;
    await Promise.all(["Page", "Runtime", "Log", "Network"].map(domain => this.send(`${domain}.enable`)));
  }

  readPipe() {
    // A broken pipe is reported by the exit.
    for (const pipe of this.child.stdio.slice(3)) pipe.on("error", () => {});
    let unread = "";
    this.child.stdio[4].setEncoding("utf8").on("data", text => {
      const messages = (unread + text).split("\0");
      unread = messages.pop();
      for (const message of messages) this.receive(JSON.parse(message));
    });
  }

  write(message) {
    this.child.stdio[3].write(`${JSON.stringify({ ...message, sessionId: this.sessionId })}\0`);
  }

  quit() {
    this.sessionId = undefined;
    return this.send("Browser.close");
  }

  addScript(action) {
    return this.send("Page.addScriptToEvaluateOnNewDocument", { source: `(${action})()` });
  }

  load(method, params) {
    return Promise.all([once(this, "Page.loadEventFired"), this.send(method, params)]);
  }

  navigate(url) {
    return this.load("Page.navigate", { url });
  }

  reload() {
    return this.load("Page.reload");
  }

  async evaluate(expression) {
    const { result, exceptionDetails } = await this.send("Runtime.evaluate",
      { expression, awaitPromise: true, returnByValue: true });
    if (exceptionDetails) throw new Error(result.description);
    return result.value;
  }

  async screenshot() {
    return (await this.send("Page.captureScreenshot")).data;
  }

  resize(width, height, deviceScaleFactor) {
    return this.send("Emulation.setDeviceMetricsOverride", { width, height, deviceScaleFactor, mobile: false });
  }

  prefer(value) {
    return this.send("Emulation.setEmulatedMedia", { features: [{ name: "prefers-color-scheme", value }] });
  }

  key(key, modifier) {
    const text = modifier && modifier !== "shift" ? undefined : textOf(key);
    const event = { key, text, modifiers: MODIFIERS[modifier], windowsVirtualKeyCode: codeOf(key) };
    return Promise.all(["keyDown", "keyUp"].map(type => this.send("Input.dispatchKeyEvent", { type, ...event })));
  }

  type(text) {
    return this.send("Input.insertText", { text });
  }

  mouse(type, { x, y }, more) {
    return this.send("Input.dispatchMouseEvent", { type, x, y, ...more });
  }

  move(point) {
    return this.mouse("mouseMoved", point);
  }

  async click(point, times) {
    for (let clickCount = 1; clickCount <= times; clickCount++)
      for (const type of ["mousePressed", "mouseReleased"])
        await this.mouse(type, point, { button: "left", clickCount });
  }

  async drag([from, ...rest]) {
    await this.mouse("mousePressed", from, { button: "left", buttons: 1, clickCount: 1 });
    for (const point of rest) await this.mouse("mouseMoved", point, { button: "left", buttons: 1 });
    await this.mouse("mouseReleased", rest.at(-1), { button: "left", clickCount: 1 });
  }

  wheel(point, deltaX, deltaY, modifier) {
    return this.mouse("mouseWheel", point, { deltaX, deltaY, modifiers: MODIFIERS[modifier] });
  }

  async touch([first, ...rest]) {
    const send = (type, fingers) =>
      this.send("Input.dispatchTouchEvent", { type, touchPoints: fingers.map(({ x, y }, id) => ({ x, y, id })) });
    await send("touchStart", first);
    for (const fingers of rest) await send("touchMove", fingers);
    await send("touchEnd", []);
  }
}

module.exports = { Chromium };
