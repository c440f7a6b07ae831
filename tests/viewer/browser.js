// Headless Chromium, driven through its debugging pipe. CHROMIUM names another binary.
"use strict";

const { spawn } = require("child_process");
const { EventEmitter, once } = require("events");

const FLAGS = [
  "--headless", "--disable-gpu", "--remote-debugging-pipe", "--no-first-run", "--disable-quic", "--disable-sync",
  "--disable-background-networking", "--disable-component-update", "--disable-extensions",
  "--disable-smooth-scrolling", "--disable-dev-shm-usage", "--host-resolver-rules=MAP * ~NOTFOUND",
  // These would cost a new process for each page, and a window that no test uses.
  "--no-startup-window", "--disable-features=BackForwardCache,RenderDocument,SpareRendererForSitePerProcess," +
    "ProactivelySwapBrowsingInstance,WebUIOmniboxPopup,WebUIOmniboxAimPopup",
  ...(process.getuid() === 0 ? ["--no-sandbox"] : []),
];

/** Emits each of the protocol's events under its name. */
class Browser extends EventEmitter {
  constructor(profile) {
    super();
    this.pending = new Map();
    this.nextId = 1;
    this.log = "";
    this.child = spawn(process.env.CHROMIUM || "chromium", [...FLAGS, `--user-data-dir=${profile}`],
      { stdio: ["ignore", "ignore", "pipe", "pipe", "pipe"] });
    this.child.stderr.on("data", text => { this.log = (this.log + text).slice(-2000); });
    this.child.on("error", error => this.abandon(`cannot run Chromium (${error.message}); run 'make deps'`));
    this.child.on("exit", () => this.abandon(`Chromium ended:\n${this.log}`));
    // A broken pipe is reported by the exit.
    for (const pipe of this.child.stdio.slice(3)) pipe.on("error", () => {});
    let unread = "";
    this.child.stdio[4].setEncoding("utf8").on("data", text => {
      const messages = (unread + text).split("\0");
      unread = messages.pop();
      for (const message of messages) this.receive(JSON.parse(message));
    });
  }

  abandon(reason) {
    this.failure = this.failure || new Error(reason);
    for (const { reject } of this.pending.values()) reject(this.failure);
  }

  receive({ id, method, params, result, error }) {
    if (method) return this.emit(method, params);
    const { resolve, reject } = this.pending.get(id);
    this.pending.delete(id);
    return error ? reject(new Error(error.message)) : resolve(result);
  }

  send(method, params = {}) {
    if (this.failure) return Promise.reject(this.failure);
    const id = this.nextId++;
    this.child.stdio[3].write(`${JSON.stringify({ id, method, params, sessionId: this.sessionId })}\0`);
    return new Promise((resolve, reject) => this.pending.set(id, { resolve, reject }));
  }

  /** From here on, commands go to one tab. */
  async openTab() {
    const { targetId } = await this.send("Target.createTarget", { url: "about:blank" });
    this.sessionId = (await this.send("Target.attachToTarget", { targetId, flatten: true })).sessionId;
    await Promise.all(["Page", "Runtime", "Log", "Network"].map(domain => this.send(`${domain}.enable`)));
  }

  async close() {
    if (this.failure) return;
    this.sessionId = undefined;
    await Promise.all([once(this.child, "exit"), this.send("Browser.close").catch(() => {})]);
  }
}

module.exports = { Browser };
