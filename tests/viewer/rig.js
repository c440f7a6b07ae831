// What a test works with: `tracer`, a scratch directory and a browser tab.
"use strict";

const assert = require("assert").strict;
const { spawnSync } = require("child_process");
const fs = require("fs");
const os = require("os");
const path = require("path");
const { Chromium } = require("./chromium");
const { Firefox } = require("./firefox");
const { Page } = require("./page");

const TRACER = process.env.TRACER || path.join(__dirname, "../../build/tracer");
const DRIVERS = { chromium: Chromium, firefox: Firefox };

class Rig {
  static async use(work, browserName = "chromium") {
    const directory = fs.mkdtempSync(path.join(os.tmpdir(), "tracer-viewer-"));
    const browser = new DRIVERS[browserName](browserName);
    try {
      await browser.start(path.join(directory, "profile"));
      await work(new Rig(directory, new Page(browser)));
    } finally {
      await browser.close();
      fs.rmSync(directory, { recursive: true, maxRetries: 5 });
    }
  }

  constructor(directory, page) {
    this.directory = directory;
    this.page = page;
    this.browserName = page.browser.name;
    this.pages = new Map();
  }

  path(name) {
    return path.resolve(this.directory, name);
  }

  write(name, bytes, mode) {
    fs.writeFileSync(this.path(name), bytes, { mode });
    return name;
  }

  /** In the scratch directory, and with no desktop unless `env` gives one. Descriptor 3 is kept too. */
  tracer(words, { env = {}, input, output = "pipe", status = 0 } = {}) {
    const stdio = ["pipe", output, "pipe", "pipe"];
    const result = spawnSync(TRACER, words,
      { cwd: this.directory, env, input, stdio, encoding: "utf8", maxBuffer: 1 << 28 });
    assert.equal(result.status, status, result.stderr || result.error);
    return result;
  }

  report(trace, ...options) {
    return JSON.parse(this.tracer(["report", "--json", trace, ...options]).stdout);
  }

  /** Opens the page of a trace, given as a file name or as bytes. */
  async view(trace, options = [], window = {}) {
    const file = typeof trace === "string" ? trace : this.write("test.trace", trace);
    const key = `${options} ${file} ${fs.readFileSync(this.path(file), "latin1")}`;
    if (!this.pages.has(key)) {
      this.pages.set(key, this.path(`page-${this.pages.size}.html`));
      this.tracer(["view", file, "-o", this.pages.get(key), ...options]);
    }
    await this.page.open(this.pages.get(key), window);
    return this.page;
  }
}

module.exports = { BROWSER_NAMES: Object.keys(DRIVERS), Rig };
