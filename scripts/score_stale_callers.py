"""How often `lint` finds the caller that is left behind when a kernel gains a parameter.

    python scripts/score_stale_callers.py FOLDER [COUNT [SEED]]

Each trial adds `int added` at a random place to the parameters of one kernel, in a copy of the
project, and lints that kernel's file alone, as a pre-commit hook does. Kernels whose name no host
file holds are left out, since nothing may call them.
"""

import contextlib
import random
import re
import shutil
import sys
import tempfile
from pathlib import Path

import clcheck
from clcheck.project.paths import HOST_SUFFIXES, KERNEL_SUFFIXES
from clcheck.sources import NAMED_KERNEL

COMMENT = r"//.*|/\*(?s:.*?)\*/"


def read(path):
    return path.read_text(encoding="latin-1")


def called_kernels(root):
    files = sorted(path for path in root.rglob("*") if path.is_file())
    hosts = (path for path in files if path.suffix in HOST_SUFFIXES and ".cl." not in path.name)
    code = (re.sub(r"(?m)^\s*(?:#(?!\s*define)|//).*", "", read(path)) for path in hosts)
    words = {word for text in code for word in re.findall(r"""["'.](\w+)["'(]""", text)}
    for path in (path for path in files if path.suffix in KERNEL_SUFFIXES):
        code = re.sub(COMMENT, lambda comment: " " * len(comment[0]), read(path))
        for head in re.finditer(NAMED_KERNEL, code):
            end = code.rfind(")", 0, re.compile(r"(?<!\$)\{|\Z").search(code, head.end()).start())
            commas = [at for at in range(head.end(), end) if code[at] == ","]
            if head[1] in words:
                yield path, head[1], [*commas, end]


def launch_findings(path):
    findings = clcheck.lint_files(path, select="launch").findings
    return {(finding.rule, finding.message) for finding in findings}


def main():
    folder, *numbers = sys.argv[1:]
    count, seed = (*map(int, numbers), 0)[:2] if numbers else (30, 0)
    rng = random.Random(seed)
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(shutil.copytree(folder, Path(scratch, "project"), symlinks=True))
        kernels = list(called_kernels(root))
        trials, found = rng.sample(kernels, min(count, len(kernels))), 0
        with contextlib.chdir(root):
            for path, name, places in trials:
                text, at, before = read(path), rng.choice(places), launch_findings(path)
                path.write_text(f"{text[:at]}, int added{text[at:]}", encoding="latin-1")
                if launch_findings(path) - before:
                    found += 1
                else:
                    print(f"missed: {name} in {path.relative_to(root)}")
                path.write_text(text, encoding="latin-1")
    print(f"found {found} of {len(trials)}")


if __name__ == "__main__":
    main()
