"""What reading the hosts adds to `lint`, for a whole project and for one kernel file.

    python scripts/benchmark_hosts.py FOLDER KERNEL_FILE [RUNS]

The kernel file's path is relative to the folder. Each figure is a ratio to the same run with
`--no-hosts`, first with no cache and then with nothing changed.
"""

import os
import sys
import tempfile
from pathlib import Path

from timing import CLCHECK, cost


def main():
    folder, kernel, *rest = sys.argv[1:]
    runs = int(rest[0]) if rest else 5
    with tempfile.TemporaryDirectory() as cache:
        os.environ["CLCHECK_CACHE_DIR"] = cache
        for path in (kernel, "."):
            for state, flags in (("no cache", ["--no-cache"]), ("unchanged", [])):
                command = [CLCHECK, "lint", path, *flags]
                commands = (command, [*command, "--no-hosts"])
                for each in commands if not flags else ():
                    cost([each], Path(folder))
                ours, bare = (cost([each], Path(folder), runs) for each in commands)
                print(f"{path}, {state}: {ours} against {bare}, {ours.seconds / bare.seconds:.2f}x")


if __name__ == "__main__":
    main()
