// What a page holds, for traces of every sort.
"use strict";

const assert = require("assert").strict;
const fs = require("fs");
const path = require("path");
const { MS, busy, call, encode, frame, server, untimedDump } = require("./traces");

/** Each one's entries, and its threads that have records. */
const REAL_TRACES = {
  "dalvik-v1-basic": "5 calls on 1 thread", "dalvik-v3-basic": "4 calls on 1 thread",
  "dalvik-v3-exception": "11 calls on 1 thread", "art-v3-utf8": "35,173 calls on 17 threads",
  "art-v3-sampled": "6,777 calls on 40 threads", "art-f3-streaming": "19,885 calls on 52 threads",
};
const TIMES = {
  "Total": "total_ns", "Self": "self_ns", "Median": "median_ns", "p99": "p99_ns", "Longest": "max_ns",
  "CPU total": "cpu_ns",
};

const number = text => Number(text.replace(/\D/g, ""));
const oneThread = (calls, summary) => encode([{ id: 1, name: "t", calls }], summary);

/** The table's first rows must be the report's, figure for figure. */
async function matchReport(page, report) {
  await page.press("3");
  const rows = await page.table(), titles = Object.keys(TIMES).filter(title => TIMES[title] in report.functions[0]);
  const functions = report.functions.filter(each => each.kind === "measured").slice(0, 200);
  assert.deepEqual(rows.map(row => [row.Calls, ...titles.map(title => row.exact[title])].map(number)),
    functions.map(each => [each.calls, ...titles.map(title => each[TIMES[title]])]));
  rows.forEach((row, i) => assert.ok(row.Function.endsWith(functions[i].name), row.Function));
}

/** The report's slowest call must be the page's, in the list and on the timeline. */
async function matchSlowest(page, { slowest: [slowest] }) {
  await page.press("4");
  const [row] = await page.table();
  assert.equal(number(row.exact.Duration), slowest.duration_ns);
  await page.press("Enter");
  assert.equal((await page.details()).Duration, row.Duration);
  assert.ok((await page.labelTexts()).includes(row.Duration));
}

/** Over all stacks, each function's calls and self time must add up to the report's. */
async function matchFlames(page, { functions }) {
  const sums = await page.run(() => {
    const data = JSON.parse(document.querySelector("#data").textContent);
    return [data.flame, data.flameByThread].map(({ stacks }) => {
      const byMethod = data.methods.map(() => [0, 0]);
      for (const [, parent, method, calls, , , self] of stacks)
        if (parent) byMethod[method] = [byMethod[method][0] + calls, byMethod[method][1] + self];
      return data.functions.map(({ method }) => byMethod[method]).join(" ");
    });
  });
  for (const sum of sums) assert.equal(sum, functions.map(each => [each.calls, each.self_ns]).join(" "));
}

function realTraceTest(name) {
  return async rig => {
    const file = path.resolve(process.env.REAL_TRACES || "../shared/traces", `${name}.trace`);
    if (!fs.existsSync(file)) return { skip: `${file} is not there; set REAL_TRACES` };
    const page = await rig.view(file), report = rig.report(file);
    assert.ok((await page.text("#notice")).startsWith(`${REAL_TRACES[name]} in `), await page.text("#notice"));
    await page.press("2", "ArrowDown");
    assert.match((await page.details()).title, /^[\w.$]+\.[\w$<>]+\(.*\)$/);
    await matchFlames(page, report);
    await matchReport(page, report);
    return matchSlowest(page, report);
  };
}

module.exports = {
  ...Object.fromEntries(Object.keys(REAL_TRACES).map(name => [`Android's ${name}`, realTraceTest(name)])),

  async "a recording's figures are the report's"(rig) {
    const file = path.join(__dirname, "../data/format-1.trace");
    const page = await rig.view(file), report = rig.report(file);
    await matchFlames(page, report);
    await matchReport(page, report);
    await matchSlowest(page, report);
    await page.press("?");
    assert.ok(rig.tracer(["report", "--full", file]).stdout.includes((await page.texts("#facts pre"))[0]));
  },

  async "filters choose what the report's do, and are stated"(rig) {
    for (const [options, stated] of [
      [["--thread", "work*"], "Only --thread 'work*'"],
      [["-f", "h*", "-f", "parse", "-x", "parse"], "Only -f 'h*' -f 'parse' -x 'parse'"],
      [["--since", "150ms", "--until", "0.550001"], "Only --since 0.15s --until 0.550001s"],
    ]) {
      const page = await rig.view(server(), options);
      assert.equal((await page.texts("#notice .caveat"))[0], stated);
      await matchReport(page, rig.report("test.trace", ...options));
    }
    await rig.page.press("1");
    assert.equal(await rig.page.text("#range"), "150.0 ms to 550.0 ms (400 ms)");
    assert.equal((await rig.page.hover(await rig.page.find("parse"))).Duration, "≥ 50 ms");
  },

  async "thinning is stated, counts what it hides, and changes no total"(rig) {
    const brief = start => call("brief", start, start + 20, [call("leaf", start, start + 10)]);
    const briefs = start => Array.from({ length: 1000 }, (_, i) => brief(start + i * 200));
    const lost = call("holder", 0.9 * MS, 0.9 * MS + 15, [frame("lost", 0.9 * MS, 0.9 * MS + 5)]);
    const trace = oneThread([call("outer", 0, MS, [...briefs(0), ...briefs(0.5 * MS), lost])]);
    const page = await rig.view(trace, ["--max-calls", "100"]);
    assert.match(await page.text("#notice"), /^4,002 calls .* shows 4,000 calls under 21 ns only as dotted runs/);
    assert.deepEqual((await page.labels()).filter(({ text }) => text === "2,000 short calls").map(({ x }) => x),
      [4, 504]);
    const { y } = await page.find("2,000 short calls");
    assert.equal((await page.hover({ x: 900, y })).title, "holder");
    assert.equal((await page.hover({ x: 900, y: y + 18 })).title, "lost");
    await page.press("2", "ArrowDown", "ArrowDown");
    assert.deepEqual(await page.details().then(({ Total, Count }) => [Total, Count]), ["40 µs", "2,000 calls"]);
    await matchReport(page, rig.report("test.trace"));
    await page.click("#functions tbody tr:nth-child(2)");
    assert.equal((await page.details()).place, "All its calls were thinned away.");
  },

  async "thinning keeps to its limit, and begins only above it"(rig) {
    const trace = busy(4000), notice = async most => (await rig.view(trace, ["--max-calls", most])).text("#notice");
    assert.doesNotMatch(await notice("4000"), /Thinned/);
    const shown = 4000 - number(/shows ([\d,]+) calls/.exec(await notice("1000"))[1]);
    assert.ok(shown > 950 && shown <= 1000, `${shown} are shown`);
    await rig.page.press("4");
    assert.equal(number(/of ([\d,]+),/.exec(await rig.page.text("#slowest .note"))[1]), shown);
  },

  async "hostile names stay text"(rig) {
    const names = {
      "</script><script>console.log(1)</script>": null, "<img src=x onerror=console.log(2)>": null,
      "<!--<script>\"'\\&amp;<!--data-->": null, "__proto__x": null, "a\x1b[2J\x07\rb": "a\\x1b[2J\\x07\\x0db",
      "bad\xff\xc3(": "bad\\xff\\xc3(", "\xe2\x80\xaegnp": "\\xe2\\x80\\xaegnp", "caf\xc3\xa9\xf0\x9f\x90\x9b": "café🐛",
    };
    const threads = Object.keys(names).map((name, i) => ({
      id: i + 1, name, calls: [call(name, 0, (9 - i) * MS, [], { module: name, signature: `(${name})`, source: name })],
    }));
    const shown = Object.entries(names).map(([name, text]) => text || name), [, image] = shown;
    const file = rig.write(`${image}.trace`, encode(threads, { [shown[0]]: shown[2], "tracer-costliest": image }));
    const page = await rig.view(file, ["-x", "</script>\x1b"]);
    assert.equal(await page.text("h1"), file);
    assert.equal((await page.hover(await page.find(image))).title, `${image}(${image})`);
    await page.press("2", "3");
    assert.deepEqual((await page.table()).map(row => row.Function), shown);
    await page.press("4");
    assert.deepEqual((await page.table()).map(row => row.Thread), shown.map((name, i) => `${name} (${i + 1})`));
    await page.press("Enter", "5");
    assert.ok((await page.text("#facts")).includes(`${shown[0]} = ${shown[2]}`));
    assert.deepEqual(await page.run(() => [document.scripts.length, document.images.length]), [3, 0]);
  },

  async "the page's policy stops any other script"(rig) {
    const page = await rig.view(server());
    assert.equal(await page.run(() => {
      document.body.append(Object.assign(document.createElement("script"), { textContent: "window.ran = true" }));
      return "ran" in window;
    }), false);
    await page.until(() => page.problems.length);
    assert.match(String(page.takeProblems()), /Content Security Policy/);
  },

  async "an empty trace says so"(rig) {
    const page = await rig.view(encode([]));
    await page.press("2", "3", "4", "1", "w", "ArrowDown", "Enter");
    assert.match(await page.text("#empty"), /^There are no calls to show/);
  },

  async "a file that is cut off says so"(rig) {
    const page = await rig.view(server().subarray(0, -5));
    assert.deepEqual(await page.texts("#notice .caveat"), ["The file is cut off", "1 function muted"]);
    assert.equal((await page.hover(await page.find("serve"))).Duration, "≥ 800 ms");
  },

  async "a dump without times shows none"(rig) {
    const page = await rig.view(untimedDump());
    assert.deepEqual(Object.keys(await page.hover(await page.find("inner"))).sort(),
      ["Start", "Thread", "place", "title"]);
    for (const key of "1234") {
      await page.press(key);
      const labels = key < "3" ? await page.labelTexts(key === "1" ? "#calls" : "#stacks") : [];
      assert.doesNotMatch(`${await page.run(() => document.body.innerText)} ${labels}`, /\d [nµm]?s\b/);
    }
  },

  async "calls of no length, days in, or deeply nested can be reached"(rig) {
    const late = 20 * 86400e9;
    let deep = call("innermost", late, late);
    for (let depth = 0; depth < 2000; depth++) deep = call("recurse", late, late + depth, [deep]);
    const page = await rig.view(oneThread([call("first", 0, 1), deep]));
    await page.search("innermost");
    await page.press("Enter", "Escape", "f", ..."w".repeat(20));
    const { Duration, Start } = await page.details();
    assert.deepEqual([Duration, Start], ["0 ns", "1728000.000000 s"]);
    await page.press("2", "ArrowDown");
    assert.equal((await page.details()).Total, "1.999 µs");
  },
};
