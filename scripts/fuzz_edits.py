"""Edits kernel files at random, and compares each cached result with that of a full check.

python -m scripts.fuzz_edits [--edits N] [--seed N] [--options TEXT] FILE...
"""

import argparse
import os
import random
import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from clcheck.engine.lint import lint_programs
from clcheck.project.options import parse_options
from clcheck.project.program import Program, Source

SWAPS = [
    (r"\bbarrier\s*\([^;]*\);", ""),
    (r"\bget_global_id\b", "get_local_id"),
    (r"\bget_(local|global)_id\s*\(\s*\w\s*\)", "0"),
    (r"\b\d+\b", "0"),
    (r"\b\d+\b", "4096"),
    (r" < ", " <= "),
    (r" \+ ", " - "),
    (r" = [^;,(){}]*;", ";"),
    (r"\bint\b", "uchar"),
    (r"\bfloat\b", "REAL"),
    (r"\breturn\b[^;]*;", ";"),
    (r"\b[a-z]\w{3,}\b", r"\g<0>s"),
    (r"[;)}]", ""),
    (r"\n", " "),
    (r" ", "  "),
    (r"\n", "\n\n"),
    (r"\n", "\n/* two\nlines */\n"),
    (r"\n", "\n#pragma unroll\n"),
    (r"\n", "\n// clcheck: assume get_local_size(0) == 1\n"),
    (r"\n}\n", "\n}\nkernel void added(global int *o) { o[0] = get_global_id(0); }\n"),
]


def edited(text: str, chance: random.Random) -> str:
    if chance.random() < 0.1:  # move a top-level item, or drop it
        items = re.split(r"(?<=\n}\n)", text)
        item = items.pop(chance.randrange(len(items)))
        items.insert(chance.randint(0, len(items)), item * (chance.random() < 0.8))
        return "".join(items)
    pattern, new = chance.choice(SWAPS)
    if not (found := list(re.finditer(pattern, text))):
        return text
    match = chance.choice(found)
    return text[: match.start()] + match.expand(new) + text[match.end() :]


def disagreements(text: str, path: Path, options: str, edits: int, seed: int) -> Iterator[str]:
    """Each text, written to `path`, on which the cache changes the result."""
    chance, current = random.Random(seed), text
    programs = [Program(path.name, (Source(str(path)),), parse_options(options))]
    for _ in range(edits + 1):
        path.write_text(current)
        if lint_programs(programs, jobs=1) != lint_programs(programs, jobs=1, cache=False):
            yield current
        current = edited(text if chance.random() < 0.2 else current, chance)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--edits", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--options", default="")
    given, failures = parser.parse_args(), 0
    with tempfile.TemporaryDirectory() as folder:
        os.environ["CLCHECK_CACHE_DIR"] = folder
        for seed, file in enumerate(given.files, given.seed):
            text, options = file.read_text(errors="replace"), f"{given.options} -I '{file.parent}'"
            for _ in disagreements(text, Path(folder, file.name), options, given.edits, seed):
                print(f"{file}: the cache changes a result, with seed {seed}")
                failures += 1
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
