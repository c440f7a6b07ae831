"""Memory while threads come and go."""

import re
import time
from pathlib import Path

from measuring import ROOT, SECONDS_OF_LOAD, TRACER, Recording, output, row, running


def megabytes(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.search(r"RssAnon:\s*(\d+)", status)[1]) * 1024 / 1e6


def churn():
    sizes = []
    with running(ROOT / "build/tests/programs/brief_threads", str(10**9)) as target:
        with Recording(target.pid, "--stream", "--keep", "t_*", "-f", "t_*") as recording:
            for _ in range(3):
                time.sleep(SECONDS_OF_LOAD)
                sizes.append(megabytes(recording.process.pid))
    events = int(re.search(r"Events: (\d+)", output(TRACER, "report", recording.file))[1])
    row(f"Memory after each third of a stream of {events // 2:,} brief threads",
        ", ".join(f"{size:.0f} MB" for size in sizes), "flat")


GROUPS = {"threads": [churn]}
