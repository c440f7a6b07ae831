"""Debian's Redis with a million keys, under redis-benchmark."""

import contextlib
import json
import math
import os
import re
import signal
import statistics
import subprocess
import threading
import time

from calls import Caller
from measuring import (SECONDS_OF_LOAD, TRACER, Ratio, Recording, alternate, cpu_ns, output, row,
                       running, spread, wait_until)

REQUESTS = 5000
RUNS = 7


class Redis:
    def __init__(self, stack, name):
        self.socket = name + ".socket"
        self.pid = stack.enter_context(running(
            "redis-server", "--port", "0", "--unixsocket", self.socket, "--save", "",
            "--enable-debug-command", "local")).pid
        wait_until(lambda: os.path.exists(self.socket), "Redis")
        self.ask("debug", "populate", "1000000")

    def ask(self, *command):
        return output("redis-cli", "-s", self.socket, *command)

    def load(self, requests=REQUESTS):
        """Returns the slowest request's time, in milliseconds."""
        table = output("redis-benchmark", "-s", self.socket, "-t", "get", "-r", "1000000",
                       "-n", str(requests), "--csv")
        return float(table.split('"')[-2])

    def round(self):
        before = cpu_ns(self.pid)
        self.load()
        return (cpu_ns(self.pid) - before) / REQUESTS

    def keys(self):
        """As the server itself times it, in microseconds."""
        self.ask("slowlog", "reset")
        subprocess.run(["redis-cli", "-s", self.socket, "keys", "*"], check=True,
                       stdout=subprocess.DEVNULL)
        return float(self.ask("slowlog", "get", "1").split()[2])

    @contextlib.contextmanager
    def loaded(self):
        """Gives a list that grows by the slowest request of each round."""
        slowest, is_over = [], threading.Event()

        def load_until_over():
            while not is_over.is_set():
                slowest.append(self.load(100 * REQUESTS))

        loader = threading.Thread(target=load_until_over)
        loader.start()
        try:
            time.sleep(0.1)
            yield slowest
        finally:
            is_over.set()
            loader.join()


def compare(plain, traced, seconds=SECONDS_OF_LOAD):
    costs = alternate({"plain": plain.round, "traced": traced.round}, seconds)
    return Ratio(costs["traced"], costs["plain"]).more()


def report_of(recording):
    return json.loads(output(TRACER, "report", "--json", recording.file))


def has_found_keys(recording):
    return any(each["name"] == "keysCommand" and each["max_ns"] > 1e8
               for each in report_of(recording)["functions"])


def cost_per_request():
    with contextlib.ExitStack() as stack:
        plain, traced = Redis(stack, "plain"), Redis(stack, "traced")
        row("Redis untraced, to show the noise", compare(plain, traced, SECONDS_OF_LOAD / 2))
        for options, target in (([], "+5%"), (["--max-overhead", "1"], "estimate 1%; found")):
            with Recording(traced.pid, *options) as recording:
                began = cpu_ns(traced.pid)
                compare(plain, traced, 3)
                more = compare(plain, traced)
                traced.keys()
                spent = cpu_ns(traced.pid) - began
            row(f"Redis, CPU per request, `{' '.join(['--long-running', *options])}`",
                f"{more}; {recording.estimates(spent)}; "
                f"`KEYS` {'found' if has_found_keys(recording) else 'not found'}", target)


def samplers():
    with contextlib.ExitStack() as stack:
        plain, traced = Redis(stack, "plain"), Redis(stack, "traced")
        with Recording(traced.pid, "--sample"):
            row("Redis, CPU per request, `--sample`", compare(plain, traced, SECONDS_OF_LOAD / 2))
        with running("perf", "record", "--call-graph", "dwarf", "-F", "1000", "-p",
                     str(traced.pid), stop=signal.SIGINT):
            wait_until(lambda: os.path.exists("perf.data"), "perf")
            row("The same, `perf record --call-graph dwarf -F 1000`",
                compare(plain, traced, SECONDS_OF_LOAD / 2))


def settling_ms(recording, share):
    """From the first probe until `share` of the mutes that come before any retry."""
    before_retries = re.split(r"retried [1-9]", recording.said())[0]
    mutes = [float(time) for time, count in re.findall(r"([\d.]+) muted (\d+)", before_retries)
             for _ in range(int(count))]
    began = recording.number(r"([\d.]+) calibrated")
    return 1000 * (mutes[math.ceil(share * len(mutes)) - 1] - began)


def killing_ms(server):
    process = Recording(server.pid).process
    time.sleep(1)
    began = time.monotonic()
    process.kill()
    process.wait()
    return 1000 * (time.monotonic() - began)


def come_and_go(server):
    with Recording(server.pid) as recording:
        time.sleep(1)
    return recording


def coming_and_going():
    with contextlib.ExitStack() as stack:
        server = Redis(stack, "traced")
        idle, loaded, stalls, usual = [come_and_go(server) for _ in range(RUNS)], [], [], []
        for _ in range(RUNS):
            with server.loaded() as slowest:
                time.sleep(2)
            usual.append(max(slowest))
            with server.loaded() as slowest:
                loaded.append(come_and_go(server))
            stalls.append(max(slowest))
        with server.loaded():
            kills = [killing_ms(server) for _ in range(RUNS)]
    for state, recordings in (("idle", idle), ("loaded", loaded)):
        row(f"Redis {state}, from the command until it records",
            spread([each.start_ms for each in recordings], "ms"), "300 ms")
        row(f"Redis {state}, from Ctrl-C until `tracer` has exited",
            spread([each.leave_ms for each in recordings], "ms"), "1 s")
    row("Redis loaded, from `kill -9` until the probes are gone", spread(kills, "ms"))
    most, last = ([settling_ms(each, share) for each in loaded] for share in (0.9, 1))
    row("Redis loaded, from the first probe until settled",
        f"{spread(most, 'ms')} for nine mutes in ten; {spread(last, 'ms')} for the last", "250 ms")
    row("Redis, slowest request from before attaching to after detaching",
        f"{spread(stalls, 'ms')}; untraced {spread(usual, 'ms')}", "25 ms")


def own_cpu():
    with contextlib.ExitStack() as stack:
        server = Redis(stack, "traced")
        recording = stack.enter_context(Recording(server.pid))
        time.sleep(1)
        idle, _ = recording.core_share_during(lambda: time.sleep(SECONDS_OF_LOAD / 4))
        with server.loaded():
            time.sleep(3)
            loaded, _ = recording.core_share_during(lambda: time.sleep(SECONDS_OF_LOAD / 4))
    row("`tracer`'s own CPU, Redis idle", f"{idle:.2f}% of a core", "0.2%")
    row("`tracer`'s own CPU, Redis loaded", f"{loaded:.1f}% of a core", "3%")


def first_keys():
    def traced_keys():
        with Recording(server.pid):
            return server.keys()

    with contextlib.ExitStack() as stack:
        server = Redis(stack, "traced")
        times = alternate({"plain": server.keys, "traced": traced_keys}, SECONDS_OF_LOAD)
    row("A recording's first `KEYS`", f"{Ratio(times['traced'], times['plain']).times()} the "
        f"untraced {statistics.median(times['plain']) / 1000:.0f} ms", "1.05 times")


def background_save():
    def save():
        before = time.monotonic()
        server.ask("bgsave")
        while "rdb_bgsave_in_progress:1" in server.ask("info", "persistence"):
            time.sleep(0.01)
        return time.monotonic() - before

    def traced_save(*options):
        with Recording(server.pid, *options):
            return save()

    with contextlib.ExitStack() as stack:
        server = Redis(stack, "traced")
        times = alternate({"plain": save, "`BGSAVE`": traced_save,
                           "`BGSAVE` with `--no-children`": lambda: traced_save("--no-children")},
                          SECONDS_OF_LOAD / 2)
    for name in list(times)[1:]:
        row(f"A recording's first {name}", f"{Ratio(times[name], times['plain']).times()} the "
            f"untraced {statistics.median(times['plain']):.2f} s")


def all_methods():
    with contextlib.ExitStack() as stack:
        plain, traced = Redis(stack, "plain"), Redis(stack, "traced")
        floor = Caller(stack, "--floor")
        for exits, target in (("auto", "75%; 2.5 times"), ("uretprobe", "1.6 times")):
            with Recording(traced.pid, "--all-methods", "--exits", exits) as recording:
                costs = alternate({"plain": plain.round, "traced": traced.round,
                                   "floor": floor.timer()}, SECONDS_OF_LOAD / 4)
            calls = recording.number(r"hits: .* (\d+) of them entries")
            calls /= REQUESTS * len(costs["traced"])
            pairs = zip(costs["traced"], costs["plain"])
            per_call = [(slow - fast) / calls for slow, fast in pairs]
            row(f"Redis, `--all-methods --exits {exits}`",
                f"{100 - recording.number(r'hits: .* ([0-9.]+)% stepped'):.0f}% of hits not "
                f"stepped; a call {Ratio(per_call, costs['floor']).times()} the floor", target)
        with Recording(traced.pid, "--stream") as recording:
            traced.load()
    row("Redis, size of an event",
        f"{os.path.getsize(recording.file) / report_of(recording)['events']:.1f} bytes", "4 bytes")


GROUPS = {"redis": [cost_per_request], "samplers": [samplers], "attach": [coming_and_going],
          "own-cpu": [own_cpu], "keys": [first_keys], "bgsave": [background_save],
          "all-methods": [all_methods]}
