// Where the page goes, and when a browser is started.
"use strict";

const assert = require("assert").strict;
const fs = require("fs");
const { gzipSync } = require("zlib");
const { server } = require("./traces");

/** Gives what xdg-open was asked to open, or null, and what `tracer` said. */
function viewOnDesktop(rig, env, options = []) {
  // The opener inherits the pipe on descriptor 3, so the run lasts until it has ended.
  rig.write("xdg-open", `#!/bin/sh\nprintf '[%s]' "$@" >&3\n`, 0o755);
  const { output, stderr } = rig.tracer(["view", rig.write("./-a b.trace", server()), ...options],
    { env: { PATH: rig.directory, ...env } });
  return { opened: output[3] || null, stderr };
}

module.exports = {
  "the page is named after the trace"(rig) {
    rig.write("tracer.trace", server());
    fs.mkdirSync(rig.path("sub"));
    for (const [operands, name] of [
      [[], "tracer.html"], [[rig.write("sub/a.trace.b.trace.gz", gzipSync(server()))], "a.trace.b.html"],
      [[rig.write("odd.html", server())], "odd.html.html"],
    ]) {
      assert.equal(rig.tracer(["view", ...operands]).stderr, `tracer: wrote ${name}\n`);
      assert.match(fs.readFileSync(rig.path(name), "utf8"), /^<!DOCTYPE html>[^]*<\/html>\n$/);
    }
  },

  async "it works between pipes"(rig) {
    const { stdout } = rig.tracer(["view", "-", "-o", "-"], { input: server() });
    await rig.page.open(rig.path(rig.write("piped.html", stdout)));
    assert.equal(await rig.page.text("h1"), "standard input");
    await rig.page.find("query");
  },

  "bad input is explained, and leaves no page"(rig) {
    const good = rig.write("good.trace", server());
    for (const [words, status, message] of [
      [["missing.trace"], 1, /cannot open missing\.trace/], [[rig.write("void.trace", "")], 1, /empty/],
      [[good, "--thread", "wroker"], 1, /did you mean worker/], [[good, "--max-calls", "0"], 2, /count from 1 to/],
      [[good, "-o", "no/never.html"], 1, /create its directory/],
    ])
      assert.match(rig.tracer(["view", "-o", "never.html", ...words], { status }).stderr, message);
    assert.deepEqual(fs.readdirSync(rig.directory).filter(name => name.startsWith("never")), []);
  },

  "a full disk is named as the cause"(rig) {
    const output = fs.openSync("/dev/full", "w");
    for (const path of ["-", "/dev/full"])
      assert.match(rig.tracer(["view", "-", "-o", path], { input: server(), output, status: 1 }).stderr, /No space/);
    fs.closeSync(output);
  },

  "a desktop opens the page"(rig) {
    for (const env of [{ DISPLAY: ":0" }, { WAYLAND_DISPLAY: "wayland-0" }])
      assert.equal(viewOnDesktop(rig, env).opened, `[${fs.realpathSync(rig.directory)}/-a b.html]`);
  },

  "nothing is opened without a desktop, on request, for a pipe or under sudo"(rig) {
    const DISPLAY = ":0", sudo = { DISPLAY, SUDO_UID: String(process.getuid()), SUDO_GID: String(process.getgid()) };
    for (const [env, ...options] of [[{ DISPLAY: "" }], [{ DISPLAY }, "--no-open"], [{ DISPLAY }, "-o", "-"], [sudo]])
      assert.equal(viewOnDesktop(rig, env, options).opened, null);
  },

  "a missing opener is told, and is no failure"(rig) {
    assert.match(viewOnDesktop(rig, { DISPLAY: ":0", PATH: rig.path("nowhere") }).stderr,
      /cannot run xdg-open: No such file or directory; open \/.*html in a browser/);
  },
};
