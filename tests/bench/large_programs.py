"""PostgreSQL, which has many processes, and Node.js, which has many functions."""

import contextlib
import mmap
import os
import re
import signal
import subprocess
import time
from pathlib import Path

from measuring import (SECONDS_OF_LOAD, Ratio, Recording, alternate, cpu_ns, output, row, running,
                       spread, wait_until)

AS_NOBODY = ["setpriv", "--reuid", "nobody", "--regid", "nogroup", "--clear-groups"]
ROUND_SECONDS = 0.15
# pgbench's select-only script, which also counts itself.
SCRIPT = r"""\set aid random(1, 100000)
SELECT abalance, nextval('requests') FROM pgbench_accounts WHERE aid = :aid;
"""


def start_postgres(stack, name):
    """Returns the postmaster's pid, and the options with which a client reaches it."""
    home = os.path.abspath(name)
    os.environ["PGDATABASE"] = "postgres"
    client = ["-h", home, "-U", "postgres"]
    output(*AS_NOBODY, "initdb", "-D", home, "-U", "postgres", "-A", "trust", "--no-sync")
    pid = stack.enter_context(running(
        *AS_NOBODY, "postgres", "-D", home, "-k", home, "-c", "listen_addresses=",
        "-c", "max_connections=300", "-c", "fsync=off",
        "-c", "autovacuum=off", stop=signal.SIGINT)).pid
    wait_until(lambda: subprocess.call(["pg_isready", "-q", *client]) == 0, "PostgreSQL")
    output("pgbench", *client, "-i", "-q")
    return pid, client


class Postgres:
    """Its pgbench is paused between rounds, so the same backends serve them all."""

    def __init__(self, stack, name):
        self.pid, client = start_postgres(stack, name)
        output("psql", *client, "-c", "create unlogged sequence requests")
        Path("script").write_text(SCRIPT)
        self.psql = stack.enter_context(running(
            "psql", *client, "-At", stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        self.pgbench = stack.enter_context(running(
            "pgbench", *client, "-n", "-c", "2", "-T", "3600", "-f", "script"))
        wait_until(lambda: self.requests() > 1000, "pgbench")
        self.pgbench.send_signal(signal.SIGSTOP)
        self.children = Path(f"/proc/{self.pid}/task/{self.pid}/children").read_text().split()

    def requests(self):
        print("select last_value from requests;", file=self.psql.stdin, flush=True)
        return int(self.psql.stdout.readline())

    def place(self, cpus):
        """Puts the two backends that pgbench keeps busy on these CPUs."""
        for backend, cpu in zip(sorted(map(int, self.children), key=cpu_ns, reverse=True), cpus):
            os.sched_setaffinity(backend, {cpu})

    def unshare_code(self):
        """Gives each process its own copy of its code, as breakpoints do."""
        for child in self.children:
            with open(f"/proc/{child}/mem", "r+b", buffering=0) as memory:
                maps = Path(f"/proc/{child}/maps").read_text()
                for start, end in re.findall(r"^(\w+)-(\w+) r-xp .* /", maps, re.MULTILINE):
                    for page in range(int(start, 16), int(end, 16), mmap.PAGESIZE):
                        os.pwrite(memory.fileno(), os.pread(memory.fileno(), 1, page), page)

    def cpu_ns(self):
        return sum(cpu_ns(int(child)) for child in self.children)

    def round(self):
        requests, cpu = self.requests(), self.cpu_ns()
        self.pgbench.send_signal(signal.SIGCONT)
        time.sleep(ROUND_SECONDS)
        self.pgbench.send_signal(signal.SIGSTOP)
        time.sleep(0.002)
        return (self.cpu_ns() - cpu) / (self.requests() - requests)


def private_code_pages():
    """Without tracer, whose breaker takes the probes out of a busy PostgreSQL. Where the backends
    run matters more than the copies do, so that is fixed."""
    first, second = sorted(os.sched_getaffinity(0))[:2]
    with contextlib.ExitStack() as stack:
        servers = {name: Postgres(stack, name) for name in ("plain", "unshared")}
        rounds = {name: each.round for name, each in servers.items()}
        servers["unshared"].unshare_code()
        for where, cpus in (("a core each", (first, second)), ("one core", (second, second))):
            for server in servers.values():
                server.place(cpus)
            alternate(rounds, 3)
            costs = alternate(rounds, SECONDS_OF_LOAD / 2)
            row(f"PostgreSQL with private code pages, CPU per request, two backends on {where}",
                Ratio(costs["unshared"], costs["plain"]).more())


def node():
    recordings = []
    with running("node", "-e", "console.log(); setInterval(() => Math.random(), 10)",
                 stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        for _ in range(3):
            with Recording(process.pid, "--probe", "all") as recording:
                time.sleep(1)
            recordings.append(recording)
    row("Node.js, `--probe all`: attach, record 1 s, leave",
        spread([1 + (each.start_ms + each.leave_ms) / 1000 for each in recordings], "s", 1) +
        f"; {max(each.peak_mb for each in recordings):.0f} MB", "5 s; 400 MB")


GROUPS = {"postgresql": [private_code_pages], "node": [node]}
