// What the drivers of both browsers share: a process, and numbered commands with their answers.
"use strict";

const { spawn } = require("child_process");
const { EventEmitter, once } = require("events");

/** What a browser cannot do. The test that asks for it is skipped. */
class Unsupported extends Error {}

/**
 * Emits "problem" for what its one tab logs or throws, and "request" with each URL that the tab asks for.
 * A driver supplies `write(message)` and `quit()` for this class, and these for Page:
 *   start(profile), addScript(action), navigate(url), reload(), evaluate(expression), screenshot(),
 *   resize(width, height, scale), prefer(scheme), key(key, modifier), type(text),
 *   move(point), click(point, times), drag(path), wheel(point, deltaX, deltaY, modifier),
 *   touch(steps), where each step has a point for each finger.
 */
class Browser extends EventEmitter {
  constructor(name) {
    super();
    this.name = name;
    this.pending = new Map();
    this.nextId = 1;
    this.log = "";
  }

  launch(program, words, options) {
    this.child = spawn(program, words, options);
    this.child.stderr.on("data", text => { this.log = (this.log + text).slice(-2000); });
    this.child.on("error", error => this.abandon(`cannot run ${program} (${error.message}); run 'make deps'`));
    this.child.on("exit", () => this.abandon(`${program} ended:\n${this.log}`));
  }

  abandon(reason) {
    this.failure = this.failure || new Error(reason);
    for (const { reject } of this.pending.values()) reject(this.failure);
  }

  /** What is kept under `id` is answered by `receive`, or fails when the browser ends. */
  expect(id) {
    return new Promise((resolve, reject) => this.pending.set(id, { resolve, reject }));
  }

  /** The protocol's events are emitted under their own names. */
  receive({ id, method, params, result, error, message }) {
    if (method) return this.emit(method, params);
    const { resolve, reject } = this.pending.get(id);
    this.pending.delete(id);
    return error ? reject(new Error(error.message || `${error}: ${message}`)) : resolve(result);
  }

  send(method, params = {}) {
    if (this.failure) return Promise.reject(this.failure);
    const id = this.nextId++;
    this.write({ id, method, params });
    return this.expect(id);
  }

  async close() {
    if (this.failure || !this.child) return;
    await Promise.all([once(this.child, "exit"), this.quit().catch(() => this.child.kill())]);
  }
}

module.exports = { Browser, Unsupported };
