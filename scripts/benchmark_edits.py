"""What `clcheck lint` costs after an edit to one kernel, and on one core, against a full check.

python -m scripts.benchmark_edits [--std CL2.0] FILE...
"""

import argparse
import os
import re
import tempfile
from pathlib import Path
from statistics import median

from scripts.timing import CLCHECK, cost

START_OF_KERNEL = r"(?m)^(?:__)?kernel\s+void\s+\w+\s*\([^{;]*\{"
EDITS = 9


def row(original: Path, std: str, folder: Path) -> str:
    text, file = original.read_text(), folder / original.name
    lint = [CLCHECK, "lint", "--std", std, "-I", str(original.resolve().parent), file.name]
    file.write_text(text)
    one_core = cost([[*lint, "--no-cache", "-j1"]], folder, runs=5).seconds
    full = cost([[*lint, "--no-cache"]], folder, runs=5).seconds
    cost([lint], folder)
    edited = []
    for number in range(EDITS):  # spread over the kernels; each moves all that follows it
        starts = [match.end() for match in re.finditer(START_OF_KERNEL, text)]
        at = starts[number * len(starts) // EDITS]
        text = f"{text[:at]}\n    (void){number};{text[at:]}"
        file.write_text(text)
        edited.append(cost([lint], folder).seconds)
    usual = median(edited)
    times = " | ".join(f"{seconds:.3f} s" for seconds in (one_core, full, usual, max(edited)))
    ratios = f"{one_core / usual:.1f}x | {full / usual:.1f}x"
    return f"| {original.name} | {len(text.splitlines()) - EDITS:,} | {times} | {ratios} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--std", default="CL1.2")
    given = parser.parse_args()
    heads = "Full, one core | Full | After an edit | Slowest edit | Against one core | Against full"
    print(f"| File | Lines | {heads} |\n{'|---' * 8}|")
    for file in given.files:
        with tempfile.TemporaryDirectory() as folder:
            os.environ["CLCHECK_CACHE_DIR"] = os.path.join(folder, ".cache")
            print(row(file, given.std, Path(folder)))


if __name__ == "__main__":
    main()
