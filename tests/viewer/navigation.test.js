"use strict";

const assert = require("assert").strict;
const { MS, busy, call, encode, frame, sampled, server } = require("./traces");

const PHONE = { width: 360, height: 560 };
const at = (x, label) => ({ x, y: label.y });
const column = async (page, title) => (await page.table()).map(row => row[title]);
const oneThread = (calls, summary) => encode([{ id: 1, name: "t", calls }], summary);
const widthOf = (page, selector) => page.run(wanted => document.querySelector(wanted).clientWidth, selector);

/** 20 brief matches, each between neighbours in the same pixel. */
function haystack() {
  return oneThread(Array.from({ length: 10000 },
    (_, i) => call(i % 500 === 255 ? "needle" : "hay", i * 100000, i * 100000 + 100000)));
}

/** All that the user can see of the place. */
function snapshot(page) {
  return page.run(() => {
    const section = document.querySelector("section:not([hidden])"), canvases = [...section.querySelectorAll("canvas")];
    return {
      view: section.id, search: document.querySelector("#search").value, text: section.innerText,
      top: Math.round(section.querySelector(".scroller").scrollTop),
      controls: [...section.querySelectorAll("select, input")].map(each => each.checked || each.value),
      selection: document.querySelector("#selection").textContent,
      labels: canvases.flatMap(canvas => canvas.labels.map(label => `${label.text} ${Math.round(label.y)}`)),
    };
  });
}

/** The URL follows a moment later. */
async function assertSurvivesReload(page) {
  const seen = await snapshot(page);
  await page.run(() => new Promise(resolve => setTimeout(resolve, 300)));
  await page.reload();
  assert.deepEqual(await snapshot(page), seen);
  await page.visit(await page.href());
  assert.deepEqual(await snapshot(page), seen);
  return seen;
}

const unusualTraces = {
  "lost events": server,
  "only samples": () => oneThread([sampled("outer", 0, 9 * MS, [sampled("inner", MS, 5 * MS)])],
    { "tracer-mode": "sample" }),
  "10,000 threads": () => encode(Array.from({ length: 10000 },
    (_, i) => ({ id: i + 1, name: "t", calls: [call("work", i * 1000, i * 2000 + 1000)] }))),
  "a stack 2,000 deep": () => oneThread([Array.from({ length: 2000 })
    .reduce((inner, _, i) => call(`f${i}`, 3000 - i, 4000 + i, inner ? [inner] : []), undefined)]),
  "more stacks than are drawn": () => oneThread(Array.from({ length: 300 }, (_, i) =>
    call(`f${i}`, i * MS, i * MS + 900000,
      Array.from({ length: 200 }, (__, j) => call(`g${j}`, i * MS + j * 1000, i * MS + j * 1000 + 500))))),
};

async function visitEachView(page) {
  await page.press("3", "ArrowDown");
  const table = await snapshot(page);
  await page.press("Enter");
  assert.ok((await assertSurvivesReload(page)).selection);
  await page.press("2", "ArrowDown", "f");
  await assertSurvivesReload(page);
  await page.press("3");
  assert.deepEqual(await snapshot(page), table);
}

module.exports = {
  ...Object.fromEntries(Object.entries(unusualTraces).map(([name, trace]) =>
    [`the place is kept with ${name}`, async rig => visitEachView(await rig.view(trace()))])),

  async "a table is as it was left, by its tab and by Back"(rig) {
    const page = await rig.view(busy(8000));
    await page.press("3");
    await page.click("#functions th:nth-child(1) button");
    await page.run(() => { document.querySelector("#functions .scroller").scrollTop = 900; });
    const left = await snapshot(page);
    await page.click(await page.pointIn("#functions .scroller", 0.7, 0.5));
    const found = await snapshot(page);
    assert.deepEqual([found.view, found.search, left.top], ["timeline", "", 900]);
    await page.back();
    assert.deepEqual(await snapshot(page), left);
    await page.forward();
    assert.deepEqual(await snapshot(page), found);
    await page.click("[aria-controls=functions]");
    assert.deepEqual(await snapshot(page), left);
  },

  async "a reload and a pasted link restore range, search, selection, thread and sort"(rig) {
    const page = await rig.view(busy(4000, 8));
    await page.click(await page.find("▾ worker-0 (100)"));
    await page.search("function_5");
    await page.press("Enter", "Enter", "PageDown");
    assert.match((await assertSurvivesReload(page)).selection, /function_5/);
    await page.press("4");
    await page.choose("#slowest-thread", "worker-3 (103)");
    await page.click("#slowest th:nth-child(2) button");
    await page.click("#slowest input");
    assert.deepEqual((await assertSurvivesReload(page)).controls, ["worker-3 (103)", true]);
    await page.press("2", "ArrowDown", "ArrowDown", "f");
    assert.equal((await assertSurvivesReload(page)).controls[0], "worker-3 (103)");
  },

  async "a damaged link opens the whole trace"(rig) {
    const page = await rig.view(server()), whole = await snapshot(page), [url] = (await page.href()).split("#");
    await page.visit(`${url}#view=constructor&range=9-x&call=99999&incident=3&thread=-1&top=NaN&folded=%`);
    assert.deepEqual(await snapshot(page), whole);
  },

  async "unfinished calls are listed only on request"(rig) {
    const page = await rig.view(server());
    await page.search("serve");
    await page.press("ArrowDown", "4", "Escape");
    assert.equal((await column(page, "Function"))[0], "handle");
    const range = ["--since", "150ms", "--until", "395ms"];
    await rig.view(server(), range);
    await page.press("4");
    assert.deepEqual(await column(page, "Function"), ["query", "flush", "parse"]);
    assert.deepEqual(rig.report("test.trace", ...range).slowest.map(tree => tree.name), ["query", "flush", "parse"]);
  },

  async "a double click on a row goes to that call"(rig) {
    const page = await rig.view(busy(4000, 8));
    await page.press("4");
    const wanted = (await page.table())[7];
    await page.click("#slowest tbody tr:nth-child(8)", 2);
    const { title, Duration, Thread } = await page.details();
    assert.deepEqual([title, Duration, Thread], [wanted.Function, wanted.Duration, wanted.Thread]);
  },

  async "dragging over a name selects it, and stays in the table"(rig) {
    const page = await rig.view(server()), name = "#functions tbody tr:nth-child(2) .key";
    await page.press("3");
    await page.drag(await page.pointIn(name, 0.4, 0.5), await page.pointIn(name, 0.99, 0.5));
    assert.match(await page.run(() => String(getSelection())), /andle/);
    assert.equal((await snapshot(page)).view, "functions");
  },

  async "a click on a thin mark takes the match"(rig) {
    const page = await rig.view(haystack()), y = (await page.find("▾ t (1)")).y + 18;
    await page.search("needle");
    for (let i = 0; i < 20; i++) {
      await page.click({ x: i * 50 + 24 + i % 3, y });
      assert.equal(await page.text("#position"), `${i + 1} of 20`);
    }
  },

  async "buttons step through matches from what is in view, and the overview marks them"(rig) {
    const page = await rig.view(haystack()), ruler = await page.pointIn("#scale", 0, 0.8);
    await page.search("needle");
    const marked = await page.run(() => {
      const { data } = document.querySelector("#scale").getContext("2d").getImageData(0, 2, 1000, 1);
      return Array.from({ length: 1000 }, (_, x) => x).filter(x => data[4 * x] === 0x16);
    });
    assert.deepEqual([...new Set(marked.map(x => Math.round((x - 25) / 50 + 0.1)))], [...new Array(20).keys()]);
    await page.drag(at(500, ruler), at(600, ruler));
    for (const [button, position] of [["n", 11], ["n", 12], ["p", 11], ["p", 10]]) {
      await page.click(`[data-key=${button}]`);
      assert.equal(await page.text("#position"), `${position} of 20`);
    }
    await page.press("Enter");
    assert.equal(await page.text("#position"), "11 of 20");
  },

  async "a name is found as it is printed, and F then zooms to it"(rig) {
    const page = await rig.view(server());
    await page.search("parse(char const*)");
    assert.equal(await page.text("#matches"), "1 call");
    await page.search("~compress");
    await page.press("Enter", "f");
    assert.deepEqual([(await snapshot(page)).search, await page.text("#range")],
      ["~compress", "0.4875 s to 0.6125 s (125 ms)"]);
  },

  async "dragging the overview's window pans"(rig) {
    const page = await rig.view(server());
    const overview = await page.pointIn("#scale", 0, 0.2), ruler = await page.pointIn("#scale", 0, 0.8);
    await page.drag(at(100, ruler), at(600, ruler));
    await page.drag(at(200, overview), at(450, overview));
    assert.equal(await page.text("#range"), "0.350 s to 0.850 s (500 ms)");
  },

  async "a pinch zooms, and leaves the rows where they are"(rig) {
    const page = await rig.view(busy(4000, 8)), heading = await page.find("▾ worker-1 (101)");
    const span = async () => Number(/\(([\d.]+) /.exec(await page.text("#range"))[1]), whole = await span();
    await page.pinch(await page.pointIn("#calls", 0.5, 0.5), 100, 200);
    assert.ok(Math.abs(await span() / whole - 0.5) < 0.02, await page.text("#range"));
    assert.deepEqual([await page.find("▾ worker-1 (101)"), await page.details()], [heading, null]);
  },

  async "on a phone a chosen call and the search box stay in view"(rig) {
    const deep = Array.from({ length: 40 }).reduce((inner, _, i) =>
      call(`level_${i}`, 0, MS, inner ? [inner] : [], { source: "a/long/path/".repeat(6), line: 1 }), undefined);
    const page = await rig.view(oneThread([deep]), [], PHONE);
    const bottom = async () => (await page.pointIn("#calls", 0, 1)).y, before = await bottom();
    await page.tap({ x: 100, y: before - 10 });
    assert.ok(await bottom() < before, "the details took no room, so this proves nothing");
    assert.ok((await page.find((await page.details()).title)).y + 8 <= await bottom());
    const width = await widthOf(page, "#search");
    await page.search("level");
    assert.deepEqual([await page.text("#matches"), await widthOf(page, "#search")], ["40 calls", width]);
  },

  async "the flame graph says when self time includes a wait"(rig) {
    const page = await rig.view(oneThread([call("debug", 0, 300 * MS, [frame("blocked", 0, 300 * MS, "(io)")])]));
    await page.press("2");
    const facts = await page.hover(await page.find("debug", "#stacks"));
    assert.deepEqual([facts.Self, facts["Self includes"]], ["300 ms", "300 ms of the waits and samples drawn below"]);
  },

  async "Java names keep their ends on a phone, and overloads their parameters"(rig) {
    const java = (signature, start) => call("get", start, start + MS, [],
      { module: "com.example.a.very.long.package.name.Cache", signature, source: "Cache.java" });
    const page = await rig.view(oneThread([java("(I)V", 0), java("(J)V", MS)]), [], PHONE);
    assert.deepEqual((await page.labelTexts()).filter(text => text.includes("get")),
      ["Cache.get(int)", "Cache.get(long)"]);
    await page.press("3");
    assert.match(await page.run(() => document.querySelector("#functions td.function").innerText), /^Cache\.get\(int/);
  },

  async "goroutines are named by their functions"(rig) {
    const goroutine = (id, name) =>
      ({ id, name: "goroutine", calls: [sampled("runtime.goexit", 0, MS, [call(name, 0, MS)])] });
    const page = await rig.view(encode([goroutine(4194305, "main.serve"), goroutine(4194306, "main.flush")]));
    assert.deepEqual((await page.labelTexts()).filter(text => text.startsWith("▾")),
      ["▾ goroutine (4194305) in main.serve", "▾ goroutine (4194306) in main.flush"]);
  },
};
