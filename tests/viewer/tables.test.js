"use strict";

const assert = require("assert").strict;
const { busy, call, encode, server } = require("./traces");

const column = async (page, title) => (await page.table()).map(row => row[title]);

module.exports = {
  async "functions sort by any column, either way"(rig) {
    const page = await rig.view(server());
    await page.press("3");
    assert.deepEqual(await column(page, "Total"), ["≥ 1 s", "650 ms", "250 ms", "190 ms", "100 ms", "1.999 µs"]);
    await page.click("#functions th:nth-child(1) button");
    assert.equal((await column(page, "Function"))[0], "handle");
    await page.click("#functions th:nth-child(3) button", 2);
    assert.deepEqual(await column(page, "Function"), ["tiny", "parse", "query", "flush", "handle", "serve"]);
    assert.equal(await page.text("[aria-sort=ascending]"), "Self");
    await page.click("#functions th:last-child button");
    assert.deepEqual(await column(page, "Function"), ["flush", "handle", "parse", "query", "serve", "tiny"]);
  },

  async "inferred frames are listed on request, and search narrows the rows"(rig) {
    const page = await rig.view(server());
    await page.press("3");
    await page.search("compress");
    assert.equal(await page.text("#functions .note"), "0 rows, and 1 not included");
    await page.click("#functions input");
    assert.deepEqual(await column(page, "Total"), ["~100 ms"]);
  },

  async "a function leads to its longest call"(rig) {
    const page = await rig.view(server());
    await page.press("3", "ArrowDown", "ArrowDown", "Enter");
    const { title, Duration } = await page.details();
    assert.deepEqual([title, Duration, await page.text("#matches")], ["handle", "300 ms", ""]);
  },

  async "the slowest calls are of one thread or all, finished or not"(rig) {
    const page = await rig.view(server());
    await page.press("4");
    assert.deepEqual(await column(page, "Duration"),
      ["300 ms", "250 ms", "200 ms", "190 ms", "150 ms", "100 ms", "1.999 µs"]);
    await page.click("#slowest input");
    assert.equal((await column(page, "Duration"))[0], "≥ 1 s");
    await page.choose("#slowest-thread", "worker (11)");
    assert.deepEqual(await column(page, "Function"), ["flush", "lost", "handle"]);
  },

  async "a slow call is found on the timeline, even in a folded thread out of sight"(rig) {
    const page = await rig.view(busy(8000, 8)), [slowest] = rig.report("test.trace").slowest;
    await page.press("c", "4");
    assert.equal((await page.table())[0].exact.Duration, `${slowest.duration_ns.toLocaleString("en")} ns`);
    assert.equal(await page.text("#slowest .note"), "The 200 longest of 8,000");
    await page.click("#slowest tbody tr");
    assert.equal((await page.details()).title, slowest.name);
    await page.press("c", "c", "4");
    await page.choose("#slowest-thread", "worker-6 (106)");
    const wanted = (await page.table())[5];
    await page.click("#slowest tbody tr:nth-child(6)");
    const [label] = (await page.labels()).filter(({ text, x }) => text === wanted.Function && Math.abs(x - 102) < 3);
    const { Duration, Thread } = await page.hover(label);
    assert.deepEqual([Duration, Thread], [wanted.Duration, "worker-6 (106)"]);
  },

  async "a long table says how much is left, and shows it"(rig) {
    const calls = Array.from({ length: 230 }, (_, i) => call(`f${i}`, i * 1000, i * 1001));
    const page = await rig.view(encode([{ id: 1, name: "t", calls }]));
    await page.press("3");
    assert.equal(await page.text(".more"), "Show more (30 left)");
    await page.run(() => document.querySelector("#functions .more").scrollIntoView());
    await page.click("#functions .more");
    assert.deepEqual([(await page.table()).length, await page.text(".more")], [230, ""]);
  },
};
