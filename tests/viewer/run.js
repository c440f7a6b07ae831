// Runs each *.test.js's tests in each browser. A test fails too if its page logs or requests anything.
// TEST_NAME picks those whose names hold it, and BROWSER=chromium or BROWSER=firefox one browser.
"use strict";

const assert = require("assert").strict;
const fs = require("fs");
const { Unsupported } = require("./browser");
const { BROWSER_NAMES, Rig } = require("./rig");

/** Only there to end a hang. */
const PATIENCE_MS = 60000;

function allTests() {
  return fs.readdirSync(__dirname).filter(file => file.endsWith(".test.js")).flatMap(file =>
    Object.entries(require(`./${file}`)).map(([name, test]) => ({ name: `${file.split(".")[0]}: ${name}`, test })));
}

/** A test is skipped by returning `{ skip: reason }`. */
async function verdictOf(rig, test) {
  const hang = new Promise((_, reject) => setTimeout(reject, PATIENCE_MS, new Error("it hung")).unref());
  try {
    const outcome = await Promise.race([test(rig), hang]);
    assert.deepEqual(rig.page.takeProblems(), []);
    return outcome && outcome.skip ? ["SKIP", `: ${outcome.skip}`] : ["PASS", ""];
  } catch (error) {
    const problems = rig.page.takeProblems();
    if (error instanceof Unsupported && !problems.length) return ["SKIP", `: ${error.message}`];
    return ["FAIL", `\n${error.stack}\n${JSON.stringify(problems)}`];
  }
}

/** Desktops set BROWSER too, so any other value picks them all. */
function chosenBrowsers() {
  return BROWSER_NAMES.includes(process.env.BROWSER) ? [process.env.BROWSER] : BROWSER_NAMES;
}

async function runTests(rig, record) {
  await rig.page.watchLabels();
  for (const { name, test } of allTests().filter(each => each.name.includes(process.env.TEST_NAME || "")))
    record(`${rig.browserName}: ${name}`, ...await verdictOf(rig, test));
}

async function main() {
  const counts = { PASS: 0, FAIL: 0, SKIP: 0 };
  const record = (name, verdict, reason) => {
    console.log(`[${verdict}] ${name}${reason}`);
    counts[verdict]++;
  };
  for (const name of chosenBrowsers())
    await Rig.use(rig => runTests(rig, record), name).catch(error => record(name, "FAIL", `\n${error.stack}`));
  console.log(`viewer: ${counts.PASS} passed, ${counts.FAIL} failed, ${counts.SKIP} skipped`);
  if (counts.FAIL || !(counts.PASS + counts.SKIP)) process.exitCode = 1;
}

main();
