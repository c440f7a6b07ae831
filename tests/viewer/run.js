// Runs each *.test.js's tests in one Chromium. A test fails too if its page logs or requests anything.
// TEST_NAME picks those whose names hold it.
"use strict";

const assert = require("assert").strict;
const fs = require("fs");
const { Rig } = require("./rig");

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
    return ["FAIL", `\n${error.stack}\n${JSON.stringify(rig.page.takeProblems())}`];
  }
}

Rig.use(async rig => {
  const counts = { PASS: 0, FAIL: 0, SKIP: 0 };
  await rig.page.watchLabels();
  for (const { name, test } of allTests().filter(each => each.name.includes(process.env.TEST_NAME || ""))) {
    const [verdict, reason] = await verdictOf(rig, test);
    console.log(`[${verdict}] ${name}${reason}`);
    counts[verdict]++;
  }
  console.log(`viewer: ${counts.PASS} passed, ${counts.FAIL} failed, ${counts.SKIP} skipped`);
  if (counts.FAIL || !(counts.PASS + counts.SKIP)) process.exitCode = 1;
});
