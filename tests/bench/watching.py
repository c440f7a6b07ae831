"""What `tracer watch` costs, and whether it stays flat. SOAK_MINUTES is 30 by default."""

import contextlib
import json
import os
import shutil
import signal
import statistics
import subprocess
import time
from pathlib import Path

from large_programs import Postgres
from measuring import (SECONDS_OF_LOAD, TRACER, Ratio, alternate, cpu_ns, output, row, running,
                       wait_until)
from redis_server import Redis, compare

SOAK_SECONDS = 60 * float(os.environ.get("SOAK_MINUTES", 30))
RESTARTS = 100
CHILDREN = 10000
# So that no other Redis on the machine is watched.
NAME = f"redis{os.getpid()}"


@contextlib.contextmanager
def watching(*options):
    with open("lines", "w") as lines, running(TRACER, "watch", "--json", *options, stdout=lines,
                                              stderr=subprocess.PIPE) as watch:
        next(line for line in watch.stderr if line.startswith("tracer: watching"))
        yield watch


def resident_mb(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6


def cost_per_request():
    with contextlib.ExitStack() as stack:
        plain, watched = Redis(stack, "plain"), Redis(stack, "watched")
        with watching("-p", str(watched.pid)):
            row("Redis, CPU per request under `watch`", compare(plain, watched), "+1%")
    with contextlib.ExitStack() as stack:
        plain, watched = Postgres(stack, "plain"), Postgres(stack, "watched")
        with watching("-p", str(watched.pid)):
            costs = alternate({"plain": plain.round, "watched": watched.round}, SECONDS_OF_LOAD)
        row("PostgreSQL, the same", Ratio(costs["watched"], costs["plain"]).more(), "+1%")


def named_redis(name):
    if not os.path.exists(NAME):
        os.symlink(shutil.which("redis-server"), NAME)
    return running("./" + NAME, "--port", "0", "--unixsocket", name, "--save", "",
                   "--enable-debug-command", "local")


def own_cost():
    with contextlib.ExitStack() as stack:
        for index in range(50):
            stack.enter_context(named_redis(f"{index}.socket"))
        watch = stack.enter_context(watching("--name", NAME, "--listen", ":0"))
        for state in ("idle", "one of them saturated"):
            time.sleep(3)
            began = cpu_ns(watch.pid)
            time.sleep(SECONDS_OF_LOAD / 2)
            share = (cpu_ns(watch.pid) - began) / 1e9 / (SECONDS_OF_LOAD / 2)
            row(f"`watch` itself, with 50 Redis servers, {state}",
                f"{100 * share:.2f}% of a core; {resident_mb(watch.pid):.0f} MB", "0.5%; 100 MB")
            stack.enter_context(running("timeout", str(SECONDS_OF_LOAD), "redis-benchmark", "-s",
                                        "0.socket", "-t", "get", "-l"))


def live_once(until):
    """One life of the server: a spike, and a child for each save."""
    def ask(*command):
        return output("redis-cli", "-s", "soak.socket", *command)

    with named_redis("soak.socket") as server:
        wait_until(lambda: os.path.exists("soak.socket"), "Redis")
        time.sleep(0.5)
        ask("debug", "sleep", "0.2")
        for left in range(CHILDREN // RESTARTS, 0, -1):
            while "started" not in ask("bgsave"):
                time.sleep(0.02)
            time.sleep(max(until - time.monotonic(), 0) / left)
        return server.pid


def soak():
    memory, descriptors, pids, began = [], [], set(), time.monotonic()
    with watching("--name", NAME, "--requests") as watch:
        for life in range(1, RESTARTS + 1):
            pids.add(live_once(began + life * SOAK_SECONDS / RESTARTS))
            memory.append(resident_mb(watch.pid))
            descriptors.append(len(os.listdir(f"/proc/{watch.pid}/fd")))
        watch.send_signal(signal.SIGTERM)
        watch.wait()
    lines = [json.loads(line) for line in Path("lines").read_text().splitlines()]
    caught = pids & {line["pid"] for line in lines if line["function"] == "debugCommand"}
    first, last = (statistics.fmean(part) for part in
                   (memory[:RESTARTS // 3], memory[-RESTARTS // 3:]))
    row(f"A soak of {(time.monotonic() - began) / 60:.0f} minutes, with {CHILDREN} children and "
        f"{RESTARTS} restarts", f"{first:.1f} MB in the first third and {last:.1f} in the last; "
        f"{min(descriptors)} to {max(descriptors)} descriptors; "
        f"the same spike in each was kept {len(caught)} times", "within 5%")


GROUPS = {"watch": [cost_per_request, own_cost], "soak": [soak]}
