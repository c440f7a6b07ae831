"use strict";

const assert = require("assert").strict;
const { MS, busy, call, encode, frame, sampled, server } = require("./traces");

// The server's second is 1000 pixels wide, so a pixel is a millisecond.
const WHOLE = "0.000 s to 1.000 s (1 s)";
const at = (x, label) => ({ x, y: label.y });
const selected = async page => (await page.details()).title;

module.exports = {
  async "calls are drawn under their callers, at their times"(rig) {
    const page = await rig.view(server());
    const [serve, handle, query] = await Promise.all(["serve", "handle", "query"].map(text => page.find(text)));
    assert.deepEqual([handle.x, query.x], [104, 204]);
    assert.ok(serve.y < handle.y && handle.y < query.y && query.y < (await page.find("▾ worker (11)")).y);
    assert.deepEqual(await page.labelTexts("#scale"), [..."0123456789"].map(tenths => `0.${tenths} s`));
    assert.deepEqual(await page.texts("#notice span"),
      ["8 calls on 2 threads in 1 s.", "6 events lost", "1 function muted"]);
  },

  async "hovering gives details, and marks what is not exact"(rig) {
    const page = await rig.view(server()), over = async text => page.hover(await page.find(text));
    assert.deepEqual(await over("handle"), {
      title: "handle", place: "app", Duration: "300 ms", Self: "10 ms", Probes: "about 120 µs",
      Spent: "39% running, 60% blocked, 1% runnable", Start: "0.100000 s", Thread: "server (10)",
    });
    const { title, place } = await over("parse"), serve = await over("serve"), row = await page.find("handle");
    assert.deepEqual([title, place], ["parse(char const*)", "app, parse.c:12"]);
    assert.deepEqual([serve.Duration, serve.Note], ["≥ 1 s", "began earlier, running at the end"]);
    assert.equal((await over("~compress")).Duration, "~100 ms");
    assert.equal((await over("flush")).Note, "did not return");
    assert.equal((await page.hover({ x: 300, y: row.y + 36 })).title, "blocked in futex, woken by worker (11)");
    assert.equal((await page.hover(at(801, row))).Duration, "1.999 µs");
    assert.equal(await page.hover(at(450, row)), null);
  },

  async "each kind of stretch looks different, in both themes"(rig) {
    const kinds = [call("f", 0, 0), sampled("f", 0, 0),
      frame("blocked", 0, 0, "(io)"), frame("runnable", 0, 0), frame("lost", 0, 0)];
    const calls = kinds.map((each, i) => ({ ...each, start: i * 200 * MS, end: (i + 1) * 200 * MS }));
    const page = await rig.view(encode([{ id: 1, name: "t", calls }])), row = await page.find("f"), seen = [];
    for (let theme = 0; theme < 2; theme++, await page.press("t")) {
      const colours = await page.colours(at(0, row), 1000);
      const looks = kinds.map((_, i) => [...new Set(colours.slice(i * 200 + 170, i * 200 + 190))]);
      assert.deepEqual(looks.map(look => look.length), [1, 1, 2, 2, 2]);
      seen.push(...looks.flat());
    }
    assert.equal(new Set(seen).size, seen.length);
    assert.deepEqual(await page.texts("#legend span"),
      ["measured", "~sampled", "blocked", "runnable", "lost or unprobed"]);
  },

  async "the theme follows the system and the button"(rig) {
    const page = await rig.view(server(), [], { scheme: "dark" }), spot = await page.pointIn("#calls", 0.5, 0.9);
    const look = async () => [(await page.colours({ ...spot, x: 5 }, 1))[0],
      await page.run(() => getComputedStyle(document.body).backgroundColor)].join(" ");
    const DARK = "20,23,27 rgb(20, 23, 27)", LIGHT = "255,255,255 rgb(255, 255, 255)";
    assert.equal(await look(), DARK);
    await page.prefer("light");
    await page.until(async () => await look() === LIGHT);
    await page.click("[data-key=t]");
    assert.equal(await look(), DARK);
  },

  async "keys and buttons zoom and pan, and stop at the ends"(rig) {
    const page = await rig.view(server());
    for (const [keys, range] of [
      ["sa", WHOLE], ["w", "0.166 s to 0.833 s (666.6 ms)"], ["d", "0.250 s to 0.916 s (666.6 ms)"],
      ["ddd", "0.333 s to 1.000 s (666.6 ms)"], ["a", "0.250 s to 0.916 s (666.6 ms)"], ["0", WHOLE],
    ]) {
      await page.press(...keys);
      assert.equal(await page.text("#range"), range);
    }
    await page.click("#timeline [data-key=w]");
    assert.equal((await page.find("query")).x, 54);
  },

  async "the wheel zooms about the pointer, and dragging pans"(rig) {
    const page = await rig.view(server()), row = await page.find("query");
    await page.wheel(at(200, row), 0, -100, "ctrl");
    assert.match(await page.text("#range"), /\(671\.6 ms\)/);
    assert.ok(Math.abs((await page.find("query")).x - 204) <= 1);
    await page.drag(at(500, row), at(400, row));
    assert.ok(Math.abs((await page.find("query")).x - 104) <= 1);
    assert.equal(await page.details(), null);
    await page.wheel(at(200, row), -50, 0);
    assert.ok(Math.abs((await page.find("query")).x - 154) <= 1);
  },

  async "dragging over the ruler or the overview zooms, as a double click does"(rig) {
    const page = await rig.view(server());
    const overview = await page.pointIn("#scale", 0, 0.2), ruler = await page.pointIn("#scale", 0, 0.8);
    await page.drag(at(600, ruler), at(100, ruler));
    assert.equal(await page.text("#range"), "0.100 s to 0.600 s (500 ms)");
    await page.drag(at(0, overview), at(800, overview));
    assert.equal(await page.text("#range"), "0.000 s to 0.800 s (800 ms)");
    await page.click(await page.find("parse"), 2);
    assert.equal(await page.text("#range"), "0.0875 s to 0.2125 s (125 ms)");
  },

  async "arrow keys walk the calls"(rig) {
    const page = await rig.view(server());
    for (const [key, title] of [
      ["ArrowDown", "serve"], ["ArrowDown", "handle"], ["ArrowDown", "parse(char const*)"],
      ["ArrowDown", "parse(char const*)"], ["ArrowRight", "query"], ["ArrowRight", "~compress"],
      ["ArrowUp", "handle"], ["]", "lost"], ["ArrowLeft", "flush"],
    ]) {
      await page.press(key);
      assert.equal(await selected(page), title);
    }
    await page.press("f");
    assert.match(await page.text("#range"), /\(312\.5 ms\)/);
    await page.press("Escape");
    assert.equal(await page.details(), null);
  },

  async "threads fold and scroll, and the top one stays named"(rig) {
    const page = await rig.view(busy(4000, 8)), headings = async () =>
      (await page.labelTexts()).filter(text => text.includes("worker"));
    await page.click(await page.find("▾ worker-0 (100)"));
    assert.deepEqual((await headings()).slice(0, 2), ["▸ worker-0 (100)", "▾ worker-1 (101)"]);
    await page.wheel(await page.pointIn("#calls", 0.5, 0.5), 0, 90);
    await page.until(async () => (await headings())[0] === "▾ worker-1 (101)");
    await page.press(...new Array(6).fill("PageDown"));
    assert.equal((await headings()).pop(), "▾ worker-7 (107)");
    await page.press("c");
    assert.deepEqual((await headings()).map(text => text[0]).join(""), "▸▸▸▸▸▸▸▸");
  },

  async "search fades the rest, counts, and steps through matches"(rig) {
    const page = await rig.view(server()), row = await page.find("query");
    const colours = async () => [...await page.colours(at(195, row), 1), ...await page.colours(at(380, row), 1)];
    const [parse, query] = await colours();
    await page.search("QUER");
    assert.deepEqual(await colours().then(([a, b]) => [a === parse, b === query]), [false, true]);
    await page.search("dle han");
    assert.equal(await page.text("#matches"), "3 calls");
    for (const [key, start] of [["Enter", 1], ["Enter", 5], ["Enter", 7], ["Enter", 1], ["shift+Enter", 7]]) {
      await page.press(key);
      assert.equal((await page.details()).Start, `0.${start}00000 s`);
    }
    for (const [text, found] of [["hot", "1 muted function"], ["futex", "1 wait"], ["(.*", "no match"]]) {
      await page.search(text);
      assert.equal(await page.text("#matches"), found);
    }
    await page.press("w", "Escape", "0");
    assert.deepEqual(await colours(), [parse, query]);
  },

  async "a match or a loss shows among many calls in its pixel"(rig) {
    const calls = Array.from({ length: 10000 }, (_, i) => call("hay", i * 100, i * 100 + 100));
    calls[5005].name = "needle";
    calls[7005] = frame("lost", 700500, 700600);
    const page = await rig.view(encode([{ id: 1, name: "t", calls }]));
    const oddPixels = async () => (await page.colours({ x: 0, y: (await page.find("▾ t (1)")).y + 18 }, 1000))
      .flatMap((colour, x, all) => colour === all[0] ? [] : [x]);
    assert.deepEqual(await oddPixels(), [700]);
    await page.search("needle");
    assert.deepEqual(await oddPixels(), [500, 700]);
  },

  async "a narrow, dense window has all its controls and draws in the right places"(rig) {
    const page = await rig.view(server(), [], { width: 400, scale: 2 });
    assert.equal((await page.hover({ x: 120, y: (await page.find("handle")).y + 18 })).title, "query");
    assert.deepEqual(await page.run(() => [...document.querySelectorAll("button, input, #tip")]
      .filter(each => each.getBoundingClientRect().right > innerWidth).map(each => each.outerHTML)), []);
    await page.resize(1000, 600);
    await page.until(async () => (await page.find("handle")).x === 104);
  },
};
