"""The share of buffer arguments that get a length: `score_contracts.py FOLDER... [--show]`.

Each folder is checked with its own configuration. A kernel counts once, in its first variant.
"""

import json
import resource
import subprocess
import sys
from collections import Counter
from pathlib import Path

from timing import CLCHECK


def kernels_in(folder: Path) -> list[dict]:
    command = [CLCHECK, "contract", "-j1", "--no-cache", "--format", "json", "."]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode > 1:
        print(done.stderr, file=sys.stderr)
    kernels = reversed(json.loads(done.stdout)["kernels"])
    return list({(it["path"], it["line"], it["name"]): it for it in kernels}.values())


def main(arguments: list[str]) -> None:
    total: Counter[str] = Counter()
    for folder in (Path(it) for it in arguments if it != "--show"):
        before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
        counts: Counter[str] = Counter()
        for kernel in kernels_in(folder):
            counts["kernels with no contract"] += kernel["contract"] is None
            for need in kernel["contract"]["buffers"] if kernel["contract"] else ():
                counts["buffers"] += 1
                counts["with a length"] += need["elements"] is not None
                counts["exact"] += need["exact"]
                if "--show" in arguments:
                    what = f"{'=' if need['exact'] else '<='} {need['elements']}"
                    what = what if need["elements"] else f"? {need['reason']}"
                    line = (need["span"] or kernel)["line"]
                    print(f"{kernel['path']}:{line} {kernel['name']} {need['parameter']} {what}")
            for condition in kernel["contract"]["requirements"] if kernel["contract"] else ():
                if "--show" in arguments and condition["condition"]:
                    said = "{condition}, {reason}".format(**condition)
                    print(f"{kernel['path']}:{kernel['line']} {kernel['name']} ! {said}")
        seconds = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before
        print(f"# {folder.name}: {summary(counts)}; {seconds:.1f} s of processor time", flush=True)
        total += counts
    print(f"# All: {summary(total)}")


def summary(counts: Counter[str]) -> str:
    share = counts["with a length"] / max(counts["buffers"], 1)
    return ", ".join(f"{count} {what}" for what, count in counts.items()) + f" ({share:.0%})"


if __name__ == "__main__":
    main(sys.argv[1:])
