// How fast a page of very many calls is made, opened and moved. Prints rows for tests/bench/run.
"use strict";

const fs = require("fs");
const { Rig } = require("./rig");
const { busy } = require("./traces");

const WINDOW = { width: 1920, height: 1080 };
const ROUNDS = 5, FRAMES = 120;

const quantile = (values, share) => [...values].sort((a, b) => a - b)[Math.floor(share * (values.length - 1))];
const row = (...cells) => console.log(`| ${cells.join(" | ")} |`);

async function medianMs(work) {
  const times = [];
  for (let round = 0; round < ROUNDS; round++) {
    const start = Date.now();
    await work(round);
    times.push(Date.now() - start);
  }
  return quantile(times, 0.5);
}

/** Runs in the page. Pans on each frame, and gives the times between frames. */
async function panFrames(count) {
  const nextFrame = () => new Promise(requestAnimationFrame), times = [];
  for (let i = 0, last = await nextFrame(); i < count; i++) {
    document.querySelector("#calls").dispatchEvent(new WheelEvent("wheel", { deltaX: i < count / 2 ? 5 : -5 }));
    const now = await nextFrame();
    times.push(now - last);
    last = now;
  }
  return times;
}

/** The page's own thread's, which other work on the machine hardly changes. */
async function cpuMs({ browser }) {
  const { metrics } = await browser.send("Performance.getMetrics");
  return 1000 * metrics.find(metric => metric.name === "ThreadTime").value;
}

async function measurePanning(page, what, zooms) {
  await page.press("0", ..."w".repeat(zooms));
  const before = await cpuMs(page), times = await page.run(panFrames, FRAMES);
  const [median, slow, cpu] = [quantile(times, 0.5), quantile(times, 0.95), (await cpuMs(page) - before) / FRAMES]
    .map(ms => `${ms.toFixed(1)} ms`);
  row(`A frame while panning, ${what}`, `${median} (95%: ${slow}), with ${cpu} of CPU`, "33 ms");
}

async function measureOpening(rig, count, name, target) {
  const trace = rig.write("speed.trace", busy(count)), file = rig.path("speed.html");
  const making = await medianMs(() => rig.tracer(["view", trace]));
  row(`Making the page of ${name}`, `${making} ms, ${(fs.statSync(file).size / 1e6).toFixed(1)} MB`, "");
  row(`Opening it, to the first frame`, `${await medianMs(() => rig.page.open(file, WINDOW))} ms`, target);
}

Rig.use(async rig => {
  const { page } = rig;
  await measureOpening(rig, 1e6, "a million calls", "3 s");
  await page.browser.send("Performance.enable");
  await measurePanning(page, "two thirds of the calls in view", 1);
  await measurePanning(page, "zoomed in 130 times", 12);
  await measurePanning(page, "zoomed in 3,300 times", 20);
  row("A search", `${await medianMs(round => page.search(`function_${round}`))} ms`, "");
  await measureOpening(rig, 5e6, "five million calls, thinned", "");
  if (page.problems.length) throw new Error(JSON.stringify(page.problems));
});
