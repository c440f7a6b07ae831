"""A saturated server in each language, under the default command and under its own profiler."""

import contextlib
import os
import re
import subprocess
import time
import urllib.request
from pathlib import Path

from measuring import ROOT, SECONDS_OF_LOAD, Ratio, Recording, alternate, output, row, running

PROGRAMS = ROOT / "build/tests/programs/languages"
PY_SPY = Path(os.environ.get("RUNTIMES", "~/.cache/tracer")).expanduser() / "py-spy/bin/py-spy"
NODE_FLAGS = ("--perf-basic-prof", "--interpreted-frames-native-stack")


class Server:
    def __init__(self, stack, *command):
        process = stack.enter_context(running(*command, stdout=subprocess.PIPE))
        self.pid = process.pid
        self.url = "http://127.0.0.1:" + process.stdout.readline().split()[1]
        stack.callback(Path(f"/tmp/perf-{self.pid}.map").unlink, missing_ok=True)
        self.seconds_per_request()

    def seconds_per_request(self):
        said = output("wrk", "-t1", "-c4", "-d1s", self.url + "/fast")
        return 1 / float(re.search(r"Requests/sec:\s*([\d.]+)", said)[1])

    def under_tracer(self):
        with Recording(self.pid):
            return self.seconds_per_request()


def compare(name, server, profilers):
    rounds = {"plain": server.seconds_per_request, "`tracer`": server.under_tracer} | profilers
    results = alternate(rounds, SECONDS_OF_LOAD)
    plain = results.pop("plain")
    for profiler, times in results.items():
        row(f"{name}, saturated: time for each request under {profiler}",
            Ratio(times, plain).more(), "5%" if profiler == "`tracer`" else "")


def python():
    def under_py_spy():
        with running(PY_SPY, "record", "--pid", str(server.pid), "-o", "profile"):
            time.sleep(0.3)
            return server.seconds_per_request()

    with contextlib.ExitStack() as stack:
        server = Server(stack, "/usr/bin/python3", PROGRAMS / "server.py")
        compare("Python", server, {"`py-spy record`": under_py_spy} if PY_SPY.exists() else {})
        if not PY_SPY.exists():
            row("`py-spy record`", "skipped, as it is not installed")


def node():
    with contextlib.ExitStack() as stack:
        server = Server(stack, "node", *NODE_FLAGS, PROGRAMS / "server.js")
        profiled = Server(stack, "node", *NODE_FLAGS, "--cpu-prof", PROGRAMS / "server.js")
        compare("Node.js", server, {"`node --cpu-prof`": profiled.seconds_per_request})


def go():
    def under_own_tracer():
        urllib.request.urlopen(server.url + "/start-trace").read()
        seconds = server.seconds_per_request()
        urllib.request.urlopen(server.url + "/stop-trace").read()
        return seconds

    with contextlib.ExitStack() as stack:
        newest = PROGRAMS / "newest-go"
        server = Server(stack, newest if newest.exists() else PROGRAMS / "debian-go")
        compare("Go", server, {"`runtime/trace`": under_own_tracer})


def java():
    with contextlib.ExitStack() as stack:
        server = Server(stack, "java", "-XX:+PreserveFramePointer", "-cp", PROGRAMS, "Server")
        for _ in range(10):
            server.seconds_per_request()
        output("jcmd", str(server.pid), "Compiler.perfmap")
        compare("Java", server, {})


GROUPS = {"languages": [python, node, go, java]}
