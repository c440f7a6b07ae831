// Headless Firefox, driven by WebDriver BiDi on loopback. FIREFOX names another binary.
"use strict";

const { once } = require("events");
const fs = require("fs");
const path = require("path");
const { Browser, Unsupported } = require("./browser");

const PREFERENCES = {
  // No name resolves, which stops whatever the rest miss.
  "network.dns.disabled": true, "network.trr.mode": 5, "network.proxy.type": 0,
  "network.captive-portal-service.enabled": false, "network.connectivity-service.enabled": false,
  "app.update.disabledForTesting": true, "app.normandy.enabled": false, "extensions.update.enabled": false,
  "extensions.systemAddon.update.enabled": false, "extensions.getAddons.cache.enabled": false,
  "media.gmp-manager.updateEnabled": false, "browser.search.update": false, "browser.region.network.url": "",
  "datareporting.policy.dataSubmissionEnabled": false, "datareporting.healthreport.uploadEnabled": false,
  "datareporting.usage.uploadEnabled": false, "toolkit.telemetry.unified": false, "toolkit.telemetry.server": "",
  "browser.safebrowsing.update.enabled": false, "browser.newtabpage.enabled": false, "dom.push.enabled": false,
  "services.settings.server": "data:,#remote-settings-dummy/v1",
  // A light theme whatever the desktop's, touch without a touch screen, and no animation to wait for.
  "layout.css.prefers-color-scheme.content-override": 1, "dom.w3c_touch_events.enabled": 1,
  "general.smoothScroll": false,
  // As users have it: automation would let a file read its neighbours.
  "security.fileuri.strict_origin_policy": true,
  // These would cost a new process for each page.
  "browser.sessionhistory.max_total_viewers": 0, "dom.ipc.keepProcessesAlive.file": 1,
  "dom.ipc.processPrelaunch.enabled": false,
};

/** WebDriver's characters for the keys that have names. */
const KEYS = {
  Backspace: "\uE003", Tab: "\uE004", Enter: "\uE006", shift: "\uE008", ctrl: "\uE009", alt: "\uE00A",
  Escape: "\uE00C", PageUp: "\uE00E", PageDown: "\uE00F", End: "\uE010", Home: "\uE011",
  ArrowLeft: "\uE012", ArrowUp: "\uE013", ArrowRight: "\uE014", ArrowDown: "\uE015", Delete: "\uE017",
};

const DOWN = { type: "pointerDown", button: 0 }, UP = { type: "pointerUp", button: 0 };

const moveTo = ({ x, y }) => ({ type: "pointerMove", x, y });
const stroke = ([from, ...rest]) => [moveTo(from), DOWN, ...rest.map(moveTo), UP];
const pointer = (id, pointerType, actions) => ({ type: "pointer", id, parameters: { pointerType }, actions });
const keyboard = actions => ({ type: "key", id: "keyboard", actions });

/** The actions with that key, if any, held down around them. */
function holding(key, actions = []) {
  const value = KEYS[key] || key;
  return key ? [{ type: "keyDown", value }, ...actions, { type: "keyUp", value }] : actions;
}

function writeProfile(profile) {
  const lines = Object.entries(PREFERENCES).map(([name, value]) => `user_pref("${name}", ${JSON.stringify(value)});\n`);
  fs.mkdirSync(profile);
  fs.writeFileSync(path.join(profile, "user.js"), lines.join(""));
}

class Firefox extends Browser {
  async start(profile) {
    writeProfile(profile);
    // Without the last, a release build ignores services.settings.server.
    const env = { ...process.env, HOME: profile, MOZ_CRASHREPORTER_DISABLE: "1", MOZ_REMOTE_SETTINGS_DEVTOOLS: "1" };
    this.launch(process.env.FIREFOX || "firefox-esr",
      ["--headless", "--no-remote", "--profile", profile, "--remote-debugging-port=0", "about:blank"],
      { env, stdio: ["ignore", "ignore", "pipe"] });
    await this.connect(await this.address());
    await this.send("session.new", { capabilities: {} });
    this.context = (await this.send("browsingContext.create", { type: "tab" })).context;
    // In Chromium's spelling, so that a test needs to know only one.
    this.on("log.entryAdded", ({ text }) =>
      this.emit("problem", String(text).replace("Content-Security-Policy", "Content Security Policy")));
    // This leaves out requests for files, which only Chromium reports.
    this.on("network.beforeRequestSent", ({ request }) => this.emit("request", request.url));
    await this.send("session.subscribe",
      { events: ["log.entryAdded", "network.beforeRequestSent"], contexts: [this.context] });
  }

  /** Firefox picks a free port, and says which. */
  address() {
    this.child.stderr.on("data", () => {
      const found = /BiDi listening on (ws:\S+)\n/.exec(this.log);
      if (found && this.pending.has("address")) this.receive({ id: "address", result: found[1] });
    });
    return this.expect("address");
  }

  connect(address) {
    // By its path, as only Debian's own Node.js looks for Debian's modules unasked.
    const WebSocket = require("/usr/share/nodejs/ws");
    this.socket = new WebSocket(`${address}/session`);
    this.socket.on("message", text => this.receive(JSON.parse(text)));
    this.socket.on("error", error => { this.log += error.message; });
    return once(this.socket, "open");
  }

  write(message) {
    this.socket.send(JSON.stringify(message));
  }

  async quit() {
    await this.send("browser.close");
  }

  sendToTab(method, params) {
    return this.send(method, { context: this.context, ...params });
  }

  addScript(action) {
    return this.send("script.addPreloadScript", { functionDeclaration: `${action}`, contexts: [this.context] });
  }

  navigate(url) {
    return this.sendToTab("browsingContext.navigate", { url, wait: "complete" });
  }

  reload() {
    return this.sendToTab("browsingContext.reload", { wait: "complete" });
  }

  /** Through JSON, as the protocol's own form of a value is a tree of types. */
  async evaluate(expression) {
    const { result, exceptionDetails } = await this.send("script.evaluate", {
      expression: `(async () => JSON.stringify({ value: await ${expression} }))()`,
      target: { context: this.context }, awaitPromise: true,
    });
    if (exceptionDetails) throw new Error(exceptionDetails.text);
    return JSON.parse(result.value).value;
  }

  async screenshot() {
    return (await this.sendToTab("browsingContext.captureScreenshot")).data;
  }

  resize(width, height, devicePixelRatio) {
    return this.sendToTab("browsingContext.setViewport", { viewport: { width, height }, devicePixelRatio });
  }

  async prefer(scheme) {
    if (scheme !== "light") throw new Unsupported("Firefox cannot emulate prefers-color-scheme");
  }

  perform(...actions) {
    return this.sendToTab("input.performActions", { actions });
  }

  key(key, modifier) {
    return this.perform(keyboard(holding(modifier, holding(key))));
  }

  type(text) {
    return this.perform(keyboard([...text].flatMap(key => holding(key))));
  }

  move(point) {
    return this.perform(pointer("mouse", "mouse", [moveTo(point)]));
  }

  /** Releasing ends the count of clicks, which would otherwise run on into the next ones. */
  async mouse(actions) {
    await this.perform(pointer("mouse", "mouse", actions));
    await this.sendToTab("input.releaseActions");
  }

  click(point, times) {
    return this.mouse([moveTo(point), ...new Array(times).fill([DOWN, UP]).flat()]);
  }

  drag(points) {
    return this.mouse(stroke(points));
  }

  /** The devices act in step, so the wheel waits for the key and the key for the wheel. */
  wheel({ x, y }, deltaX, deltaY, modifier) {
    const pause = { type: "pause" }, scroll = { type: "scroll", x: Math.round(x), y: Math.round(y), deltaX, deltaY };
    return this.perform(keyboard(holding(modifier, [pause])), { type: "wheel", id: "wheel", actions: [pause, scroll] });
  }

  touch(steps) {
    return this.perform(...steps[0].map((_, i) => pointer(`finger ${i}`, "touch", stroke(steps.map(step => step[i])))));
  }
}

module.exports = { Firefox };
