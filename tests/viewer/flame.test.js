"use strict";

const assert = require("assert").strict;
const { call, encode, server } = require("./traces");

const STACKS = "#stacks";

module.exports = {
  async "stacks are added up, largest first"(rig) {
    const page = await rig.view(server());
    await page.click("[aria-controls=flame]");
    assert.deepEqual(await page.hover(await page.find("handle", STACKS)), {
      title: "handle", place: "app", Total: "150 ms", Self: "150 ms", Share: "9.3%", Count: "1 call",
    });
    const serve = await page.find("serve", STACKS);
    assert.equal((await page.hover(serve)).Total, "≥ 1 s");
    assert.deepEqual(await page.hover({ x: 300, y: serve.y + 18 }), {
      "Self includes": "200 ms of the waits and samples drawn below",
      title: "handle", place: "app", Total: "500 ms", Self: "210 ms", Share: "31.2%", Count: "2 calls",
    });
    assert.equal((await page.find("flush", STACKS)).x, 625 + 4);
  },

  async "a click zooms, and keys walk and search"(rig) {
    const page = await rig.view(server());
    await page.press("2");
    await page.click(await page.find("query", STACKS));
    assert.deepEqual((await page.labelTexts(STACKS)).filter(text => !/ m?s$/.test(text)).sort(),
      ["All threads", "blocked in futex, woken by worker (11)", "handle", "query", "serve"]);
    await page.press("ArrowRight");
    assert.equal((await page.details()).title, "parse(char const*)");
    await page.press("0", "ArrowDown", "ArrowRight");
    assert.equal((await page.details()).title, "flush");
    await page.search("tiny");
    await page.press("Enter");
    assert.equal((await page.details()).Share, "under 0.1%");
    await page.find("tiny", STACKS);
  },

  async "one thread can be chosen"(rig) {
    const page = await rig.view(server());
    await page.press("2");
    await page.choose("#flame-thread", "worker (11)");
    assert.deepEqual(await page.labelTexts(STACKS),
      ["worker (11)", "flush", "250 ms", "lost", "200 ms", "handle", "150 ms"]);
  },

  async "stacks beyond the limit are counted, and the rest stay exact"(rig) {
    const row = (count, start, length, calleesAt) => Array.from({ length: count },
      (_, i) => call(`f${i}`, start + i * length, start + (i + 1) * length, calleesAt(start + i * length)));
    const calls = row(250, 0, 1000, start => row(200, start, 1, () => []));
    const page = await rig.view(encode([{ id: 1, name: "t", calls }]), ["--max-calls", "250"]);
    await page.press("2", "ArrowDown");
    // The root is one of the 50,000 that are kept.
    assert.match(await page.text("#flame-omitted"), /hold 251 calls/);
    const { Total, Self } = await page.details();
    assert.deepEqual([Total, Self], ["1 µs", "800 ns"]);
  },
};
