"""clcheck beside clang-tidy on whole projects, and the files on which it compares worst.

    python -m scripts.benchmark_projects darktable/kernels 'ggml/kernels -cl-std=CL2.0' ...

Each argument is a folder, with any build options after it. Both tools get its `.cl` files and no
host code. clang-tidy stops at a file's build errors, and clcheck goes on, so files that clang
refuses are counted apart.
"""

import os
import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click

from scripts.benchmark import clang, clang_tidy, lint
from scripts.timing import cost

SLOW = 0.3  # seconds of clang-tidy, under which a file shows little but start-up


def builds(file: str, folder: Path, options: list[str]) -> bool:
    command = clang([file], *options)[0]
    return subprocess.run(command, cwd=folder, capture_output=True).returncode == 0


def compare(folder: Path, options: list[str], each: bool) -> list[tuple[float, str]]:
    """Print the project's row. Returns each slow file's ratio, with a line about it."""
    every = sorted(str(path.relative_to(folder)) for path in folder.rglob("*.cl"))
    with ThreadPoolExecutor(2) as pool:
        verdicts = pool.map(lambda file: builds(file, folder, options), every)
        files = [file for file, ok in zip(every, verdicts, strict=True) if ok]
    if not files:
        print(f"| {folder} | 0 of {len(every)} | | | |")
        return []
    flags = ["--no-cache", "--isolated", "--no-hosts", f"--options={shlex.join(options)}"]
    ours = cost(lint(files, *flags), folder)
    theirs = cost(clang_tidy(files, *options), folder)
    ratio = theirs.seconds / ours.seconds
    print(f"| {folder} | {len(files)} of {len(every)} | {ours} | {theirs} | {ratio:.1f}x |")
    slow = []
    for file, seconds in zip(files, theirs.each, strict=True):
        if each and seconds > SLOW:
            alone = cost(lint([file], *flags), folder).seconds
            slow.append((seconds / alone, f"{folder / file}: {alone:.2f} s, and {seconds:.2f} s"))
    return slow


@click.command(help=__doc__)
@click.argument("projects", nargs=-1, required=True)
@click.option("--worst", default=10, help="How many files to list; 0 times none alone.")
def main(projects: tuple[str, ...], worst: int) -> None:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    print(
        "| Project | Files that clang builds | clcheck | clang-tidy | Ratio |"
        + "\n|---"
        + "|---" * 4
    )
    slow = []
    for project in projects:
        folder, *options = shlex.split(project)
        slow += compare(Path(folder), options, each=worst > 0)
    if slow:
        behind = sum(ratio < 1 for ratio, _ in slow)
        print(f"\nclang-tidy takes over {SLOW} s on {len(slow)} files, and wins on {behind}.")
    for ratio, line in sorted(slow)[:worst]:
        print(f"{ratio:5.1f}x  {line}")


if __name__ == "__main__":
    main()
