"""The default command beside perf with DWARF stacks: how soon, how long and how costly."""

import contextlib
import os
import re
import signal
import socket
import subprocess
import time
from collections import namedtuple
from pathlib import Path

from large_programs import SCRIPT, start_postgres
from measuring import (ROOT, SECONDS_OF_LOAD, TRACER, Ratio, Recording, alternate, cpu_ns, output,
                       row, running, spread, wait_until)
from redis_server import Redis, report_of

RUNS = 3
SECONDS = 2
FOREVER = "3600"
NGINX_SETTINGS = """daemon off; worker_processes 1; pid nginx.pid; error_log stderr; events {}
http { access_log off; keepalive_requests 1000000; server { listen 127.0.0.1:%d; root .; } }"""

Occurrence = namedtuple("Occurrence", "end duration uncertainty")
Spike = namedtuple("Spike", "before began ended after")


def with_children(pid):
    return [pid, *map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())]


def run_timed(command, announcement):
    """Returns the seconds until it says that it records, the seconds in all, and its peak MB."""
    began, ready = time.monotonic(), None
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE,
                               text=True)
    for line in process.stderr:
        if ready is None and line.startswith(announcement):
            ready = time.monotonic() - began
    _, process.returncode, usage = os.wait4(process.pid, 0)
    if process.returncode or ready is None:
        raise SystemExit(f"{command[0]} failed")
    return ready, time.monotonic() - began, usage.ru_maxrss * 1024 / 1e6


def tracer(pid, *options):
    return run_timed([TRACER, "-p", str(pid), "--long-running", f"{SECONDS}s", *options],
                     "tracer: recording")


def perf(pid, then="true"):
    """perf starts its command once it records, so that makes the announcement."""
    pids = ",".join(map(str, with_children(pid)))
    return run_timed(["sh", "-c", f"perf record -q --call-graph dwarf -F 1000 -p {pids} -- "
                      f"sh -c 'echo recording >&2; sleep {SECONDS}' && {then}"], "recording")


def time_commands(name, pid):
    commands = {"": lambda: tracer(pid),
                ", `--backend tracefs`": lambda: tracer(pid, "--backend", "tracefs"),
                ", `perf record` and `report`": lambda: perf(
                    pid, "timeout 10 perf report --stdio --no-inline || true")}
    for suffix, command in commands.items():
        ready, whole, peak = zip(*(command() for _ in range(1 if "perf" in suffix else RUNS)))
        row(f"{name}{suffix}: until it records; in all; memory",
            f"{spread(ready, 's', 2)}; {spread(whole, 's', 1)}; {max(peak):.0f} MB",
            "0.3 s; 3 s; 150 MB")


def compare_cpu(name, pid, requests):
    """Over the whole life of each command, so with attaching and leaving."""
    def cost_during(work):
        def measure():
            pids = with_children(pid)
            served, cpu = requests(), sum(map(cpu_ns, pids))
            work()
            return (sum(map(cpu_ns, pids)) - cpu) / (requests() - served)
        return measure

    costs = alternate({"plain": cost_during(lambda: time.sleep(1)),
                       "tracer": cost_during(lambda: tracer(pid)),
                       "perf": cost_during(lambda: perf(pid))}, SECONDS_OF_LOAD)
    row(f"{name}: more CPU per request", f"{Ratio(costs['tracer'], costs['plain']).more()}; "
        f"perf {Ratio(costs['perf'], costs['plain']).more()}", "+2%")


def compare_under_wrk(name, pid, url):
    with running("wrk", "-t1", "-c16", "-d", FOREVER, url) as wrk:
        def requests():
            return int(re.search(r"syscw: (\d+)", Path(f"/proc/{wrk.pid}/io").read_text())[1])

        wait_until(lambda: requests() > 1000, "wrk")
        compare_cpu(name, pid, requests)


def redis():
    def requests():
        return int(re.search(r"total_commands_processed:(\d+)", server.ask("info", "stats"))[1])

    with contextlib.ExitStack() as stack:
        server = Redis(stack, "redis")
        stack.enter_context(server.loaded())
        time_commands("Redis, saturated", server.pid)
        compare_cpu("Redis, saturated", server.pid, requests)


def nginx():
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    Path("page").write_text("text " * 1000)
    Path("nginx.conf").write_text(NGINX_SETTINGS % port)
    with running("nginx", "-p", os.getcwd(), "-e", "stderr", "-c", "nginx.conf") as server:
        wait_until(lambda: len(with_children(server.pid)) > 1, "nginx")
        compare_under_wrk("nginx, saturated", server.pid, f"http://127.0.0.1:{port}/page")


def go():
    with running(ROOT / "build/bench/hello", stdout=subprocess.PIPE) as server:
        compare_under_wrk("Go HTTP server, saturated", server.pid,
                          f"http://{server.stdout.readline().strip()}/")


def node():
    busy = "console.log(); setInterval(() => JSON.stringify([...Array(20000).keys()]), 1)"
    with running("node", "-e", busy, stdout=subprocess.PIPE) as server:
        server.stdout.readline()
        time_commands("Node.js", server.pid)


def postgresql():
    @contextlib.contextmanager
    def pgbench(connections, *options):
        with running("pgbench", *client, "-n", "-T", FOREVER, "-c", str(connections), "-f",
                     "script", *options, stop=signal.SIGINT):
            wait_until(lambda: len(with_children(pid)) > connections, "pgbench")
            time.sleep(1)
            yield

    def requests():
        print("select last_value from requests;", file=psql.stdin, flush=True)
        return int(psql.stdout.readline())

    with contextlib.ExitStack() as stack:
        pid, client = start_postgres(stack, "data")
        output("psql", *client, "-c", "create unlogged sequence requests")
        Path("script").write_text(SCRIPT)
        psql = stack.enter_context(running("psql", *client, "-At", stdin=subprocess.PIPE,
                                           stdout=subprocess.PIPE))
        with pgbench(50):
            compare_cpu("PostgreSQL, 50 busy backends", pid, requests)
        with pgbench(200, "-R", "2000"):
            time_commands("PostgreSQL, 200 connections", pid)


def trace_hot_function(*arguments):
    """Returns the running occurrences and the spikes meanwhile, each as its bounds in ns."""
    with open("said", "w") as said, running(ROOT / "build/tests/programs/spikes", *arguments,
                                            stdout=said, stop=signal.SIGUSR2) as program:
        time.sleep(0.2)
        with Recording(program.pid) as recording:
            time.sleep(SECONDS_OF_LOAD / 4)
    report, origin = report_of(recording), recording.number(r"([\d.]+) attached") * 1e9
    found = [Occurrence(origin + each["start_ns"] + each["duration_ns"],
                        each["duration_ns"], each["uncertainty_ns"])
             for incident in report["incidents"] if incident["cause"] == "running"
             for each in incident["occurrences"] if not each["lower_bound"]]
    spikes = [Spike(*map(int, line.split()[1:])) for line in Path("said").read_text().splitlines()
              if line.startswith("spike")]
    return found, [each for each in spikes if recording.began_ns < each.before and
                   each.after < recording.began_ns + recording.length_ns]


def hot_function():
    def is_found(spike):
        return any(abs(each.end - spike.ended) < 1e6 and
                   each.duration - each.uncertainty <= spike.after - spike.before and
                   each.duration + each.uncertainty >= spike.ended - spike.began for each in found)

    found, spikes = trace_hot_function("brief")
    row("Spikes of 10 to 40 ms in a hot function, found with the true duration inside the bounds",
        f"{sum(map(is_found, spikes))} of {len(spikes)}; "
        f"+/- {spread([each.uncertainty / 1e6 for each in found], 'ms', 1)}", "95%")
    found, _ = trace_hot_function("steady")
    longest = int(re.search(r"longest (\d+)", Path("said").read_text())[1])
    row("Spikes invented in a steady loop",
        sum(each.duration - each.uncertainty > longest for each in found), "0")


def all_methods():
    with contextlib.ExitStack() as stack:
        pid, _ = start_postgres(stack, "data")
        processes = len(with_children(pid))
        with Recording(pid, "--all-methods") as recording:
            time.sleep(1)
    row(f"`--all-methods` on {processes} idle PostgreSQL processes, to attach and to leave",
        f"{recording.start_ms / 1000:.1f} s and {recording.leave_ms / 1000:.1f} s", "3 s each")


GROUPS = {"spikes": [redis, nginx, go, node, postgresql, all_methods],
          "hot-function": [hot_function]}
