"""The cost of one traced call, against the floor and against other tracers."""

import contextlib
import json
import os
import shutil
import signal
import statistics
import subprocess
import tempfile
import time

from measuring import (ROOT, SECONDS_OF_LOAD, TRACER, Ratio, Recording, alternate, output, row,
                       running, spread, wait_until)

CALLS = 5000
MODES = {
    "`--long-running`": ["--max-overhead", "off"],
    "`--all-methods`": ["--all-methods"],
    "`--stream`": ["--stream"],
}
BPFTRACE = """uprobe:FILE:begins_* { @start[tid] = nsecs }
uretprobe:FILE:begins_* { @ns = hist(nsecs - @start[tid]) }"""


class Caller:
    """Each has its own copy of the program, as probes on a file slow all who run it."""

    def __init__(self, stack, *arguments, under=()):
        self.file = shutil.copy(ROOT / "build/bench/calls", tempfile.mkdtemp(dir=os.getcwd()))
        self.process = stack.enter_context(running(
            *under, self.file, *arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
            stderr=None))
        stack.callback(self.process.communicate)
        self.time("begins_push")

    def time(self, function, threads=1, calls=CALLS):
        print(function, threads, calls, file=self.process.stdin, flush=True)
        return float(self.process.stdout.readline())

    def timer(self, function="begins_push", threads=1):
        return lambda: self.time(function, threads)


def traced(stack, *options):
    caller = Caller(stack)
    caller.recording = stack.enter_context(
        Recording(caller.process.pid, "-f", "begins_*", *options))
    return caller


def under_peer(stack, command):
    caller = Caller(stack)
    stack.enter_context(running(*command(caller), stop=signal.SIGINT))
    wait_until(lambda: caller.time("begins_push") > 100, command(caller)[0])
    return caller


def under_bpftrace(stack):
    caller = under_peer(stack, lambda it: ["bpftrace", "-e", BPFTRACE.replace("FILE", it.file)])
    for shape in ("endbr64", "mov", "test"):
        wait_until(lambda: caller.time("begins_" + shape) > 100, "bpftrace")
    return caller


def against_floor(times, name):
    return (f"{statistics.median(times[name]) / 1000:.2f} µs, "
            f"{Ratio(times[name], times['floor']).times()} the floor")


def one_call():
    with contextlib.ExitStack() as stack:
        callers = {"floor": Caller(stack, "--floor")}
        callers |= {mode: traced(stack, *options) for mode, options in MODES.items()}
        callers["bpftrace"] = under_bpftrace(stack)
        callers["funclatency"] = under_peer(stack, lambda it: [
            "funclatency", "-p", str(it.process.pid), ":begins_push"])
        callers["uftrace, which cannot attach"] = Caller(
            stack, under=["uftrace", "record", "--no-libcall", "-P", "begins_push"])
        times = alternate({name: each.timer() for name, each in callers.items()},
                          SECONDS_OF_LOAD / 4)
    row("The floor", f"{statistics.median(times['floor']) / 1000:.2f} µs")
    for name in list(callers)[1:]:
        row(f"A call with both sites emulated, {name}", against_floor(times, name),
            "1.15 times" if name in MODES else "")


def first_instructions():
    with contextlib.ExitStack() as stack:
        callers = {"tracer": traced(stack, "--all-methods"), "bpftrace": under_bpftrace(stack)}
        for shape in ("endbr64", "mov", "test"):
            times = alternate({name: each.timer("begins_" + shape)
                               for name, each in callers.items()}, SECONDS_OF_LOAD / 16)
            row(f"A function that begins with `{shape}`",
                Ratio(times["bpftrace"], times["tracer"]).times() + " cheaper than bpftrace",
                "3 times")


def two_threads():
    with contextlib.ExitStack() as stack:
        callers = {"floor": Caller(stack, "--floor"), "tracer": traced(stack, "--all-methods")}
        times = alternate({(name, threads): each.timer(threads=threads)
                           for name, each in callers.items() for threads in (1, 2)},
                          SECONDS_OF_LOAD / 8)
    growth = {name: [two / one for one, two in zip(times[name, 1], times[name, 2])]
              for name in callers}
    row("Two threads against one",
        f"{Ratio(growth['tracer'], growth['floor']).times()} the floor's growth, "
        f"which is {statistics.median(growth['floor']):.2f}", "1.15 times")


def drain():
    def millions_a_second(calls=1000000):
        before = caller.recording.cpu_ns()
        caller.time("begins_push", calls=calls)
        time.sleep(0.11)  # for the last of them to be drained
        return 1000 * 2 * calls / (caller.recording.cpu_ns() - before)

    with contextlib.ExitStack() as stack:
        caller = traced(stack, "--stream")
        rates = alternate({"drain": millions_a_second}, SECONDS_OF_LOAD / 2)["drain"]
    report = json.loads(output(TRACER, "report", "--json", caller.recording.file))
    row("Drain, encode and write, by all of `tracer`'s CPU time in `--stream`",
        f"{spread(rates, 'million events a second')}, {report['lost_events']} lost", "20 million")


GROUPS = {"calls": [one_call, first_instructions, two_threads], "drain": [drain]}
