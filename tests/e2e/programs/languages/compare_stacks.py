"""compare_stacks.py FOLDED REPORT DUMP: counts the threads of py-spy's dump that tracer has too."""
import json
import sys
from pathlib import Path


def python_frames(stack, files):
    """As py-spy gives them: with a file, and with no class before the name."""
    names = (frame.removesuffix(" (sampled)") for frame in stack.split(";"))
    return [(name.split(".")[-1], files[name]) for name in names if name in files]


def main():
    folded, report, dump = (Path(path).read_text(encoding="utf-8") for path in sys.argv[1:])
    files = {function["name"]: function["source"] for function in json.loads(report)["functions"]
             if function["module"].startswith("[Python]")}
    ours = [python_frames(line.rpartition(" ")[0], files) for line in folded.splitlines()]
    theirs = [[(frame["name"], frame["filename"]) for frame in reversed(thread["frames"])]
              for thread in json.loads(dump)]
    missing = [stack for stack in theirs if stack not in ours]
    print(f"{len(theirs) - len(missing)} of {len(theirs)} agree", *missing)


main()
