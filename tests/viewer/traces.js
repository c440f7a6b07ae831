// Writes traces for the tests, from the description in docs/trace-format.md.
"use strict";

const MS = 1e6;
const ENTER = 0, EXIT = 1, UNWIND = 2;
const RECORDS_PER_BLOCK = 100000;

/** `more` may have module, signature, source, line, and `exit`: "none" or "unwind". */
function call(name, start, end, callees = [], more = {}) {
  return { name, start, end, callees, module: "app", signature: "()", source: "?", line: 0, ...more };
}

const sampled = (name, start, end, callees) => call(name, start, end, callees, { module: "app (sampled)" });
const frame = (name, start, end, signature = "()", source = "?") =>
  call(name, start, end, [], { module: "[tracer]", signature, source });
const mark = (name, time, signature) => frame(name, time, time, signature);

function unsigned(value, size) {
  return Array.from({ length: size }, (_, i) => Math.floor(value / 256 ** i) % 256);
}

function pushSigned(bytes, value) {
  for (; value < -64 || value >= 64; value = Math.floor(value / 128)) bytes.push((value % 128 + 128) % 128 | 128);
  bytes.push((value + 128) % 128);
}

/** Text is Latin-1, so that it can hold any byte. */
function textBlock(head, text) {
  return Buffer.concat([Buffer.from([...head, ...unsigned(text.length, 2)]), Buffer.from(text, "latin1")]);
}

class Writer {
  constructor() {
    this.blocks = [Buffer.from([...Buffer.from("SLOW"), 4, 0, ...new Array(24).fill(0), ...Buffer.from("tr")])];
    this.methods = new Map();
  }

  methodId({ module, name, signature, source, line }) {
    const text = `${module}\t${name}\t${signature}\t${source}\t${line}\n`;
    if (!this.methods.has(text)) {
      this.methods.set(text, this.methods.size + 1);
      this.blocks.push(textBlock([1, ...unsigned(this.methods.size, 8)], text));
    }
    return this.methods.get(text);
  }

  addThread({ id, name, calls }) {
    this.blocks.push(textBlock([0, ...unsigned(id, 4)], name));
    this.block = { id, bytes: [], records: 0, stamp: 0, method: 0 };
    for (const each of calls) this.addCall(each);
    this.endBlock();
  }

  addCall(each) {
    this.addRecord(each.start, ENTER, this.methodId(each));
    for (const callee of each.callees) this.addCall(callee);
    if (each.exit !== "none") this.addRecord(each.end, each.exit === "unwind" ? UNWIND : EXIT);
  }

  addRecord(time, action, method) {
    const { block } = this, stamp = Math.round(time) * 4 + action;
    pushSigned(block.bytes, stamp - block.stamp);
    if (action === ENTER) pushSigned(block.bytes, method - block.method);
    Object.assign(block, { stamp, method: method || block.method });
    if (++block.records === RECORDS_PER_BLOCK) this.endBlock();
  }

  endBlock() {
    const { id, bytes, records } = this.block;
    if (records) {
      this.blocks.push(Buffer.from([2, ...unsigned(id, 4), ...unsigned(records, 3), ...unsigned(bytes.length, 4)]));
      this.blocks.push(Buffer.from(bytes));
    }
    this.block = { id, bytes: [], records: 0, stamp: 0, method: 0 };
  }
}

/** `notes` are method lines that no event uses. */
function encode(threads, summary = {}, notes = []) {
  const writer = new Writer();
  for (const thread of threads) writer.addThread(thread);
  for (const note of notes) writer.methodId(note);
  const lines = Object.entries({ "clock": "wall", "tracer-format": 1, ...summary }).map(pair => pair.join("="));
  return Buffer.concat([...writer.blocks, textBlock([3], `*version\n4\n${lines.join("\n")}\n*end\n`)]);
}

/** One second of a server, with every kind of frame. */
function server() {
  const main = call("serve", 0, 0, [
    mark("began-earlier", 0),
    call("handle", 100 * MS, 400 * MS, [
      call("parse", 100 * MS, 200 * MS, [], { signature: "(char const*)", source: "parse.c", line: 12 }),
      call("query", 200 * MS, 390 * MS, [frame("blocked", 210 * MS, 390 * MS, "(futex, woken by 11)", "worker")]),
      mark("time-split", 400 * MS, "(running 39%, blocked 60%, runnable 1%)"),
      mark("probe-cost", 400 * MS, "(120000 ns)"),
    ]),
    call("handle", 500 * MS, 700 * MS, [
      sampled("compress", 500 * MS, 600 * MS), frame("runnable", 600 * MS, 700 * MS),
    ]),
    call("tiny", 800 * MS, 800 * MS + 1999),
  ], { exit: "none" });
  const work = [
    call("flush", 50 * MS, 300 * MS, [], { exit: "unwind" }), frame("lost", 400 * MS, 600 * MS),
    call("handle", 700 * MS, 850 * MS),
  ];
  const summary = { "elapsed-time-nsec": 1000 * MS, "tracer-mode": "stream", "tracer-lost-events": 6, "pid": 10 };
  return encode([{ id: 10, name: "server", calls: [main] }, { id: 11, name: "worker", calls: work }], summary,
    [call("hot_loop", 0, 0, [], { module: "[muted]", source: "app" })]);
}

/** A request that waits for a lock which another thread holds, and a milder incident. */
function incidents() {
  const note = (module, name, signature, source = "?") => call(name, 0, 0, [], { module, signature, source });
  const fact = (kind, numbers, text) => note("[incident-fact]", kind, `(incident 1, ${numbers})`, text);
  const occurrence = (number, start, duration) => note("[occurrence]", "whole",
    `(incident ${number}, pid 10, tid 10, start ${start}, duration ${duration}, uncertainty 0, samples 1)`);
  const wait = frame("blocked", 210 * MS, 390 * MS, "(futex, woken by 11)", "worker");
  const serve = call("serve", 0, 1000 * MS, [
    call("query", 200 * MS, 400 * MS, [wait]), call("query", 500 * MS, 550 * MS), call("log", 700 * MS, 720 * MS),
  ]);
  const noise = Array.from({ length: 50 }, (_, i) => call("tick", i * MS, i * MS + 1000));
  return encode([
    { id: 10, name: "server", calls: [serve] }, { id: 12, name: "busy", calls: noise },
    { id: 11, name: "worker", calls: [call("flush", 150 * MS, 390 * MS)] },
  ], { "elapsed-time-nsec": 1000 * MS, "tracer-mode": "long-running", "tracer-incidents": 2, "pid": 10 }, [
    note("[incident]", "blocked", `(incident 1, function 1, count 2, total ${250 * MS})`, "futex"),
    note("[incident-frame]", "serve", "(incident 1, depth 0)", "app"),
    note("[incident-frame]", "query", "(incident 1, depth 1)", "app"),
    occurrence(1, 200 * MS, 200 * MS), occurrence(1, 500 * MS, 50 * MS),
    fact("request", `10, ${200 * MS}, 0`, "GET /<b>slow"), fact("source", "1, 42, 0", "query.c"),
    fact("culprit", "10, 11, 0", "worker"), fact("culprit-frame", "0, 0, 0", "flush"),
    note("[incident]", "running", `(incident 2, function 0, count 1, total ${20 * MS})`),
    note("[incident-frame]", "log", "(incident 2, depth 0)", "app"), occurrence(2, 700 * MS, 20 * MS),
  ]);
}

/** Exactly `count` calls, in trees up to `deepest` deep of 500 functions, the same on every run. */
function busy(count, threadCount = 4, deepest = 12) {
  let seed = 1, time = 0, left = 0;
  const random = limit => (seed = seed * 48271 % 2147483647) % limit;
  function tree(depth, parent) {
    const id = (parent * 7 + random(3)) % 500, made = call(`function_${id}`, time += 20 + random(200), 0);
    left--;
    for (let callees = depth < deepest ? random(4) : 0; callees && left; callees--)
      made.callees.push(tree(depth + 1, id));
    made.end = time += 50 + random(random(50) ? 900 : 50000);
    return made;
  }
  function* trees(calls) {
    for (time = 0, left = calls; left;) yield tree(1, 1);
  }
  return encode(Array.from({ length: threadCount },
    (_, i) => ({ id: 100 + i, name: `worker-${i}`, calls: trees(count / threadCount) })));
}

/** ART's dump of all methods, which has no times: `outer` calls `inner`. */
function untimedDump() {
  const method = (id, name) => textBlock([1, ...unsigned(id, 8)], `app\t${name}\t()\t?\t0\n`);
  const records = Buffer.from([2, ...unsigned(1, 4), ...unsigned(4, 3), ...unsigned(0, 4), 16, 16, 1, 0]);
  return Buffer.concat([records, textBlock([0, ...unsigned(1, 4)], "main"), method(16, "outer"), method(32, "inner")]);
}

module.exports = { MS, busy, call, encode, frame, incidents, sampled, server, untimedDump };
