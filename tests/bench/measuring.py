"""What every group of the benchmark uses: processes, CPU time, ratios and rows."""

import contextlib
import math
import os
import re
import signal
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TRACER = str(ROOT / "build/tracer")
SECONDS_OF_LOAD = float(os.environ.get("SECONDS_OF_LOAD", 40))


def row(what, measured, target=""):
    print(f"| {what} | {measured} | {target} |", flush=True)


class Ratio:
    """The geometric mean of paired measurements' ratios, with its 95% interval."""

    def __init__(self, values, bases):
        logs = [math.log(value / base) for value, base in zip(values, bases)]
        mean = statistics.fmean(logs)
        # Within 3% of Student's t from five pairs up.
        error = (1.96 + 3 / (len(logs) - 1)) * statistics.stdev(logs) / math.sqrt(len(logs))
        self.mean, self.low, self.high = (math.exp(mean + each) for each in (0, -error, error))

    def times(self):
        return f"{self.mean:.2f} times ({self.low:.2f} to {self.high:.2f})"

    def more(self):
        mean, low, high = (100 * (each - 1) for each in (self.mean, self.low, self.high))
        return f"{mean:+.1f}% ({low:+.1f} to {high:+.1f})"


def spread(values, unit, digits=0):
    middle, low, high = statistics.median(values), min(values), max(values)
    return f"{middle:.{digits}f} {unit} ({low:.{digits}f} to {high:.{digits}f})"


def alternate(rounds, seconds):
    """Runs each round in turn, again and again, so that the machine's drift hits them alike."""
    results = {name: [] for name in rounds}
    order, end = list(rounds), time.monotonic() + seconds
    while time.monotonic() < end or len(results[order[0]]) < 5:
        for name in order:
            results[name].append(rounds[name]())
        order.reverse()
    return results


def cpu_ns(pid):
    """Of all its threads, also those that have ended."""
    process_clock = ~pid << 3 | 2
    return time.clock_gettime_ns(process_clock)


def wait_until(condition, what):
    end = time.monotonic() + 120
    while not condition():
        if time.monotonic() > end:
            raise SystemExit(f"gave up waiting for {what}")
        time.sleep(0.02)


def output(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


@contextlib.contextmanager
def running(*command, stop=signal.SIGTERM, **options):
    quiet = {name: subprocess.DEVNULL for name in ("stdin", "stdout", "stderr")}
    process = subprocess.Popen(command, text=True, **(quiet | options))
    try:
        yield process
    finally:
        process.send_signal(signal.SIGCONT)
        process.send_signal(stop)
        process.wait()


class Recording:
    """`tracer` attached to a process, from its announcement to the end of the `with`."""

    def __init__(self, pid, *options):
        self.log = tempfile.TemporaryFile()
        self.file = os.path.join(tempfile.mkdtemp(dir="."), "trace")
        began = time.monotonic()
        self.process = subprocess.Popen(
            [TRACER, "-v", "-p", str(pid), "-o", self.file, "-d", "forever", *options],
            stdin=subprocess.DEVNULL, stderr=self.log)
        wait_until(self.has_begun, "a recording")
        self.start_ms = 1000 * (self.number(r"([\d.]+) attached") - began)
        self.began_ns = time.monotonic_ns()

    def has_begun(self):
        if self.process.poll() is not None:
            raise SystemExit(self.said())
        return "tracer: recording" in self.said()

    def said(self):
        return os.pread(self.log.fileno(), 1 << 24, 0).decode(errors="replace")

    def number(self, pattern):
        return float(re.search(pattern, self.said())[1])

    def estimates(self, target_cpu_ns):
        """The report's, which is a share of the time, and what that comes to in CPU time."""
        percent = self.number(r"Estimated overhead: ([\d.]+)%")
        added = percent / 100 * self.length_ns
        return (f"estimated {percent}% of the time, "
                f"or {100 * added / (target_cpu_ns - added):+.1f}%")

    def cpu_ns(self):
        """With its helper processes, which place and remove the probes."""
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        helpers = (int(fields[13]) + int(fields[14])) * 1e9 / os.sysconf("SC_CLK_TCK")
        return cpu_ns(self.process.pid) + helpers

    def core_share_during(self, work):
        before, began = self.cpu_ns(), time.monotonic_ns()
        result = work()
        return 100 * (self.cpu_ns() - before) / (time.monotonic_ns() - began), result

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        self.length_ns = time.monotonic_ns() - self.began_ns
        began = time.monotonic()
        self.process.send_signal(signal.SIGINT)
        _, status, usage = os.wait4(self.process.pid, 0)
        self.process.returncode = status
        self.leave_ms = 1000 * (time.monotonic() - began)
        self.peak_mb = usage.ru_maxrss * 1024 / 1e6
        if status:
            raise SystemExit(self.said())
