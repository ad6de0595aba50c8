"""What reading the hosts adds to `lint`, for whole projects and for single files.

    python scripts/benchmark_hosts.py [--runs N] FOLDER[:PATH...]...

Each folder is linted whole, and then each of its paths: a kernel file, a host or a sub-folder, in
Python, C or C++. Each figure is a ratio to the same run with `--no-hosts`, first with no cache and
then with nothing changed. Since a host may have no kernel of its own, its peer is the path before.
"""

import argparse
import os
import tempfile
from pathlib import Path

from timing import CLCHECK, cost

from clcheck.project.paths import HOST_SUFFIXES


def compare(folder: Path, path: str, peer: str, runs: int) -> None:
    for state, flags in (("no cache", ["--no-cache"]), ("unchanged", [])):
        commands = ([CLCHECK, "lint", path, *flags], [CLCHECK, "lint", peer, *flags, "--no-hosts"])
        for each in () if flags else commands:
            cost([each], folder)
        ours, bare = (cost([each], folder, runs) for each in commands)
        ratios = f"{ours.seconds / bare.seconds:.2f}x, {ours.cpu / bare.cpu:.2f}x in processor time"
        print(f"{folder.name} {path}, {state}: {ours} against {bare}: {ratios}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("projects", nargs="+")
    parser.add_argument("--runs", type=int, default=3)
    given = parser.parse_args()
    for project in given.projects:
        folder, *paths = project.split(":")
        with tempfile.TemporaryDirectory() as cache:
            os.environ["CLCHECK_CACHE_DIR"] = cache
            peer = "."
            for path in (".", *paths):
                peer = peer if path.lower().endswith(HOST_SUFFIXES) else path
                compare(Path(folder).resolve(), path, peer, given.runs)


if __name__ == "__main__":
    main()
