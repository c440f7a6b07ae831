"""The default command, given only the pid of a loaded server, as the server's clients feel it."""

import contextlib
import glob
import json
import os
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from large_programs import start_postgres
from measuring import TRACER, output, row, running, spread, wait_until
from redis_server import Redis

RUNS = int(os.environ.get("RUNS", 5))
LEAD_SECONDS = 0.5
# Long enough to cover a command that takes 3 s more than it was asked to.
LOAD_SECONDS = 6
REQUEST_GAP = 0.002
HTTP_REQUEST = b"GET /page HTTP/1.1\r\nHost: localhost\r\n\r\n"
NODE_SERVER = """require("http").createServer((request, response) =>
    response.end(JSON.stringify([...Array(200).keys()]) + "end")).listen("node.socket")"""
NGINX_SETTINGS = """daemon off; worker_processes 2; pid nginx.pid; error_log stderr; events {}
http { access_log off; keepalive_requests 1000000; server { listen unix:%s; root .; } }"""


def slowest_http_request(path):
    """In milliseconds, of 500 a second on one connection."""
    slowest, end = 0, time.monotonic() + LOAD_SECONDS
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(path)
        while (began := time.monotonic()) < end:
            client.sendall(HTTP_REQUEST)
            while not client.recv(1 << 16).endswith(b"end"):
                pass
            slowest = max(slowest, time.monotonic() - began)
            time.sleep(REQUEST_GAP)
    return 1000 * slowest


def default_command(pid):
    """Returns how many seconds it took, and what it said."""
    began = time.monotonic()
    said = subprocess.run([TRACER, "-p", str(pid)], check=True, capture_output=True, text=True)
    return time.monotonic() - began, said.stderr


def measure(name, pid, load):
    """`load` runs for LOAD_SECONDS and returns its slowest request."""
    plain, traced, seconds, probed = [], [], [], 0
    with ThreadPoolExecutor() as pool:
        for _ in range(RUNS):
            plain.append(load())
            loading = pool.submit(load)
            time.sleep(LEAD_SECONDS)
            took, said = default_command(pid)
            traced.append(loading.result())
            seconds.append(took)
            probed += "tracer: recording calls" in said and "all probes" not in said
    row(f"{name}: the default command, which records for 2 s",
        f"{spread(seconds, 's', 1)}; with probes in {probed} of {RUNS} runs", "5 s")
    row("Its slowest request meanwhile",
        f"{spread(traced, 'ms')}; untraced {spread(plain, 'ms')}", "50 ms more")


def postgresql():
    def load():
        output("pgbench", *client, "-n", "-c", "22", "-R", "100", "-T", str(LOAD_SECONDS), "--log")
        (log,) = glob.glob("pgbench_log.*")
        lines = Path(log).read_text().splitlines()
        os.remove(log)
        # The first transactions wait for the sessions to be opened.
        return max(int(line.split()[2]) for line in lines[25:]) / 1000

    with contextlib.ExitStack() as stack:
        pid, client = start_postgres(stack, "data")
        measure("PostgreSQL, 22 sessions at 100 transactions a second", pid, load)


def nginx():
    path = os.path.abspath("nginx.socket")
    Path("page").write_text("text " * 1000 + "end")
    Path("nginx.conf").write_text(NGINX_SETTINGS % path)
    with running("nginx", "-p", os.getcwd(), "-e", "stderr", "-c", "nginx.conf") as server:
        wait_until(lambda: os.path.exists(path), "nginx")
        measure("nginx, two workers", server.pid, lambda: slowest_http_request(path))


def node():
    with running("node", "-e", NODE_SERVER) as server:
        wait_until(lambda: os.path.exists("node.socket"), "Node.js")
        slowest_http_request("node.socket")
        measure("Node.js", server.pid, lambda: slowest_http_request("node.socket"))


def finds_keys(server):
    with server.loaded(), running(TRACER, "-p", str(server.pid), stderr=subprocess.PIPE,
                                  stop=signal.SIGCONT) as tracer:
        next(line for line in tracer.stderr if line.startswith("tracer: recording"))
        server.keys()
        tracer.stderr.read()
    functions = json.loads(output(TRACER, "report", "--json"))["functions"]
    return any(each["name"] == "keysCommand" and each["kind"] == "measured" for each in functions)


def redis():
    def load():
        with server.loaded() as slowest:
            time.sleep(LOAD_SECONDS)
        return max(slowest)

    with contextlib.ExitStack() as stack:
        server = Redis(stack, "redis")
        measure("Redis, saturated", server.pid, load)
        found = sum(finds_keys(server) for _ in range(RUNS))
        row("A `KEYS` among that load", f"measured in {found} of {RUNS} runs", "found")


GROUPS = {"production": [postgresql, nginx, node, redis]}
