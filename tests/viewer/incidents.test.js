"use strict";

const assert = require("assert").strict;
const { MS, call, encode, frame, incidents, server } = require("./traces");

const currentTab = page => page.text("[aria-selected=true]");

function wholeRun(parseMs, other) {
  const idle = { ...frame("blocked", (parseMs + 100) * MS, 900 * MS, "(epoll_wait)"), line: 1 };
  const calls = [call("main", 0, 900 * MS,
    [call("parse", 0, parseMs * MS), call(other, parseMs * MS, (parseMs + 100) * MS), idle])];
  return encode([{ id: 1, name: "t", calls }], { "tracer-whole-run": 1, "tracer-mode": "stream" });
}

async function compare(rig) {
  rig.write("before.trace", wholeRun(100, "old_cache"));
  rig.write("after.trace", wholeRun(400, "new_cache"));
  rig.tracer(["view", "before.trace", "after.trace", "-o", "change.html"]);
  await rig.page.open(rig.path("change.html"));
  return rig.page;
}

module.exports = {
  async "the page opens on them, in the report's words"(rig) {
    const page = await rig.view(incidents()), report = rig.tracer(["report", "test.trace"]).stdout;
    const lines = await page.texts("#incident-list b, #incident-list p");
    assert.equal(await currentTab(page), "Incidents");
    assert.equal((await page.texts("#incident-list li")).length, 2);
    assert.deepEqual(lines.filter(line => !report.includes(line)), []);
    await rig.view(server());
    assert.deepEqual([await currentTab(page), await page.text("[aria-controls=incidents]")], ["Timeline", ""]);
  },

  async "choosing one shows its worst occurrence, with an arrow to who ended the wait"(rig) {
    const page = await rig.view(incidents());
    await page.click("#incident-list li");
    assert.equal(await page.text("#range"), "0.1750 s to 0.4250 s (250 ms)");
    const { title, Duration } = await page.details(), text = await page.text("#incident-text");
    assert.deepEqual([title, Duration], ["query", "200 ms"]);
    for (const part of ["GET /<b>slow", "serve > query", "query.c:42", "waiting for worker"])
      assert.ok(text.includes(part), `no ${part} in ${text}`);
    const headings = (await page.labelTexts()).filter(label => label.startsWith("▾"));
    assert.deepEqual(headings, ["▾ server (10)", "▾ worker (11)", "▾ busy (12)"]);
    assert.equal((await page.find("ended by worker (11)")).y, (await page.find("▾ worker (11)")).y);
    await page.click("[data-key=x]");
    assert.equal(await page.text("#incident"), "");
    await page.back();
    await page.press("ArrowDown", "Enter");
    assert.equal((await page.details()).title, "log");
  },

  async "a time range chooses among them"(rig) {
    const page = await rig.view(incidents(), ["--since", "650ms"]);
    assert.match(await page.text("#incident-list"), /^1\. once, 20 ms: running, in log[^]*\(10\)$/);
  },

  async "two traces give the table of tracer diff"(rig) {
    const page = await compare(rig), rows = await page.table();
    const { functions } = JSON.parse(rig.tracer(["diff", "--json", "before.trace", "after.trace"]).stdout);
    assert.equal(await page.text("#title"), "before.trace → after.trace");
    assert.deepEqual(rows.map(row => row.Function), functions.map(change => change.name));
    assert.deepEqual([rows[0].Change, rows[0].Before, rows[0].After], ["+300 ms", "100 ms", "400 ms"]);
    assert.match(rig.tracer(["view", "before.trace", "after.trace", "-o", "before.trace"], { status: 1 }).stderr,
      /is one of the traces/);
  },

  async "their flame graph has what grew, what is new and what has gone"(rig) {
    const page = await compare(rig);
    const changes = [["main", "+300 ms"], ["parse", "+300 ms"], ["new_cache", "+100 ms"], ["old_cache", "−100 ms"]];
    await page.press("7");
    for (const [name, change] of changes)
      assert.equal((await page.hover(await page.find(name, "#changed"))).Change, change);
    await page.press("6");
    await page.click("#changes tbody tr");
    assert.deepEqual([await currentTab(page), (await page.details()).title], ["Changed stacks", "parse"]);
  },
};
