"""clcheck beside clang and clang-tidy, in one run, on two cores, with the default rules.

    python -m scripts.benchmark DARKTABLE_KERNELS HASHCAT_KERNELS

It times the `clcheck` beside this Python, so install that with a plain `pip install .`.
"""

import os
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

import click

from scripts.timing import CLCHECK, Command, Cost, cost

LANGUAGE = ["-x", "cl", "-cl-std=CL1.2", "-target", "spir64"]
CHECKS = "--checks=-*,altera-*,bugprone-*,clang-analyzer-*"
# What hashcat's host passes for a simple attack on a CPU.
HASHCAT = shlex.split(
    """-I. -DINCLUDE_PATH=. -DXM2S(x)=#x -DM2S(x)=XM2S(x) -DKERNEL_STATIC -DKERN_TYPE=0
    -DVENDOR_ID=64 -DDEVICE_TYPE=2 -DLOCAL_MEM_TYPE=2 -DCUDA_ARCH=0 -DFIXED_LOCAL_SIZE=8
    -DVECT_SIZE=1 -DDGST_R0=0 -DDGST_R1=1 -DDGST_R2=2 -DDGST_R3=3 -DDGST_ELEM=4
    -DATTACK_EXEC=11 -DATTACK_KERN=0 -DATTACK_MODE=0"""
)
FORMATS = ("text", "concise", "json", "sarif", "github", "gitlab", "junit", "markdown")


def clang(files: list[str], *options: str) -> list[Command]:
    return [["clang-19", *LANGUAGE, "-fsyntax-only", *options, file] for file in files]


def clang_tidy(files: list[str], *options: str) -> list[Command]:
    return [["clang-tidy-19", "--quiet", CHECKS, file, "--", *LANGUAGE, *options] for file in files]


def lint(files: list[str], *options: str) -> list[Command]:
    return [[CLCHECK, "lint", *options, *files]]


def names(folder: Path, pattern: str) -> list[str]:
    return sorted(path.name for path in folder.glob(pattern))


def row(work: str, ours: Cost, peer: str, theirs: Cost) -> None:
    print(f"| {work} | {ours} | {peer} | {theirs} | {theirs.seconds / ours.seconds:.1f}x |")


def peers(darktable: Path, hashcat: Path) -> None:
    print("| Work | clcheck | Peer | Its cost | Ratio |\n|---|---|---|---|---|")
    files = names(darktable, "*.cl")
    cold = cost(lint(files, "--no-cache"), darktable, 5)
    row("darktable, no cache", cold, "clang-tidy", cost(clang_tidy(files), darktable))
    bare = cost(clang(files), darktable, 5)
    row("darktable, no cache", cold, "clang", bare)
    cost(lint(files), darktable)
    row("darktable, nothing changed", cost(lint(files), darktable, 15), "clang", bare)

    # No one file is typical, so this is each of the smaller half in turn.
    small = sorted(files, key=lambda name: (darktable / name).stat().st_size)[: len(files) // 2]
    pairs = [
        (cost(lint([file], "--no-cache"), darktable, 3), cost(clang_tidy([file]), darktable, 3))
        for file in small
    ]
    pairs.sort(key=lambda pair: pair[1].seconds / pair[0].seconds)
    for title, at in (("worst", 0), ("median", len(pairs) // 2), ("best", -1)):
        row(f"one small file, {title} of {len(pairs)}", pairs[at][0], "clang-tidy", pairs[at][1])

    files = names(hashcat, "m*.cl")
    sample = [files[number * len(files) // 100] for number in range(100)]
    ours = cost(lint(sample, "--no-cache", *HASHCAT), hashcat, 3)
    row("100 hashcat programs, no cache", ours, "clang", cost(clang(sample, *HASHCAT), hashcat))


def all_of_hashcat(hashcat: Path) -> None:
    files = names(hashcat, "m*.cl")
    print(f"{len(files):,} programs: {cost(lint(files, '--no-cache', *HASHCAT), hashcat)}")


def interfaces(darktable: Path, scratch: str) -> None:
    files = names(darktable, "*.cl")
    median_file = sorted(files, key=lambda name: (darktable / name).stat().st_size)[len(files) // 2]
    uncached = [CLCHECK, "lint", "--no-cache"]
    api = "import clcheck, sys; clcheck.lint_files(*sys.argv[1:])"
    commands = {
        **{f"`lint --format {name}`": [*uncached, "--format", name] for name in FORMATS},
        "`lint --html`": [*uncached, "--html", f"{scratch}/report.html"],
        "`lint --diff`": [*uncached, "--diff"],
        "`layout`": [CLCHECK, "layout"],
        "`verify`": [CLCHECK, "verify"],
        "`clcheck.lint_files`": [sys.executable, "-c", api],
    }
    print(f"| Interface | {median_file} | All {len(files)} programs |\n|---|---|---|")
    for title, command in commands.items():
        one = cost([[*command, median_file]], darktable)
        shutil.rmtree(Path(scratch, "clcheck"), ignore_errors=True)  # the API's cache
        print(f"| {title} | {one} | {cost([[*command, *files]], darktable)} |")
    print(f"| `doctor` | {cost([[CLCHECK, 'doctor']], darktable)} | |")


@click.command(help=__doc__)
@click.argument("darktable", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("hashcat", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--part", type=click.Choice(["peers", "interfaces", "memory"]), default="peers")
def main(darktable: Path, hashcat: Path, part: str) -> None:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_CACHE_HOME"] = scratch  # so that looking for the folder is timed too
        if part == "peers":
            peers(darktable, hashcat)
        elif part == "interfaces":
            interfaces(darktable, scratch)
        else:
            all_of_hashcat(hashcat)


if __name__ == "__main__":
    main()
