"""Reading large traces: the report against dmtracedump, and the viewer. Needs 1.6 GB in TMPDIR."""

import os
import statistics
import subprocess

from measuring import ROOT, TRACER, Ratio, alternate, row

RECORDS = 10_000_000


def make_trace(records):
    with open(f"{records}.trace", "wb") as out:
        subprocess.run([ROOT / "build/bench/make-classic", str(records)], stdout=out, check=True)
    return out.name


def usage_of(*command):
    process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    if process.returncode:
        raise SystemExit(f"{command[0]} failed")
    return usage


def report():
    small, large = make_trace(RECORDS), make_trace(10 * RECORDS)
    usages = alternate({"dmtracedump": lambda: usage_of("dmtracedump", small),
                        "small": lambda: usage_of(TRACER, "report", small),
                        "large": lambda: usage_of(TRACER, "report", large)}, 0)
    seconds = {name: [each.ru_utime + each.ru_stime for each in usages[name]] for name in usages}

    def cost(name):
        megabytes = max(each.ru_maxrss for each in usages[name]) * 1024 / 1e6
        return f"{statistics.median(seconds[name]):.2f} s and {megabytes:.0f} MB"

    row("`tracer report` on 10 million classic records",
        f"{Ratio(seconds['dmtracedump'], seconds['small']).times()} faster than dmtracedump: "
        f"{cost('small')} against {cost('dmtracedump')}", "3 times")
    row("The same on ten times the records",
        f"{Ratio(seconds['large'], seconds['small']).times()} as long: {cost('large')}",
        "11 times; flat")


def viewer():
    subprocess.run(["node", ROOT / "tests/viewer/speed.js"], check=True, cwd=ROOT)


GROUPS = {"report": [report], "viewer": [viewer]}
