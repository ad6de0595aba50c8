"""Score `lint` and `verify` on kernels that are labelled as clean or racy.

    python scripts/score_concurrency.py LABELS.tsv FOLDER [--options FILE] [--verify] [--no-sizes]
        [--assume] [--unknown-names]

Each row of the table has: repository, path, local_size, num_groups, defines,
barrier_removed_on_line and label. FOLDER holds each repository under its name, without the owner.
"""

import csv
import re
import statistics
import time
from collections import Counter
from pathlib import Path

import click

from clcheck.catalogue import Selection
from clcheck.engine.lint import lint_programs
from clcheck.engine.session import Session
from clcheck.project.launches import Launch
from clcheck.project.options import parse_options, parse_sizes
from clcheck.project.program import Program, Source

NUMERIC_DEFINE = r"^\s*#\s*define\s+\w+\s+\(?\s*-?\.?\d[\w.]*\s*\)?\s*(//.*|/\*.*\*/\s*)?$"


def program_of(
    row: dict[str, str], folder: Path, options: str, sizes: bool, assume: bool, unknown: bool
) -> Program:
    path = folder / row["repository"].split("/")[1] / row["path"]
    lines = path.read_text(errors="replace").split("\n")
    if row["barrier_removed_on_line"] != "-":
        at = int(row["barrier_removed_on_line"]) - 1
        lines[at] = re.sub(r"barrier\s*\([^;]*\)", "", lines[at], count=1)
    if assume:
        pattern = r"^\s*__requires\s*(\([^;]*\));.*"
        lines = [re.sub(pattern, r"// clcheck: assume \1", line) for line in lines]
    if unknown:
        lines = [re.sub(r"\bfloat\b", "REAL", re.sub(NUMERIC_DEFINE, "", line)) for line in lines]
    launch = Launch(parse_sizes(row["local_size"]), parse_sizes(row["num_groups"]))
    defines = row["defines"] if row["defines"] != "-" else ""
    return Program(
        str(path),
        (Source(str(path), "\n".join(lines)),),
        parse_options(f"{options} {defines} -I {path.parent}"),
        launches=(("*", launch),) if sizes else (),
    )


def linted(program: Program, session: Session) -> tuple[str, str]:
    result = lint_programs(
        [program], Selection(("concurrency", "null-pointer-access")), session=session
    )
    for found in result.findings:
        if found.family in ("concurrency", "memory"):
            outcome = "flagged" if found.family == "concurrency" else "null"
            return outcome, f"{found.span.line}: {found.rule}: {found.message}"
    reasons = [result.failure, *(kernel.reason for kernel in result.kernels)]
    return ("gave up", next(filter(None, reasons))) if any(reasons) else ("silent", "")


def verified(program: Program, session: Session) -> tuple[str, str]:
    from clcheck.engine.verify import verify_programs

    result = verify_programs([program], session=session)
    for verdict in ("racy", "unknown", "race-free"):
        for kernel in result.kernels:
            if kernel.verdict == verdict:
                return verdict, kernel.reason or ""
    return "unknown", result.failure or "it has no kernel"


@click.command(help=__doc__)
@click.argument("labels", type=click.File())
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--options", type=click.File(), help="Build options for all, one on each line.")
@click.option("--verify", is_flag=True, help="Score `verify` instead of `lint`.")
@click.option("--sizes/--no-sizes", default=True, help="Whether to give the launch sizes.")
@click.option("--assume", is_flag=True, help="Turn each `__requires` into an assumption.")
@click.option(
    "--unknown-names",
    is_flag=True,
    help="Replace `float` by an undefined `REAL`, and delete each `#define` of a number.",
)
@click.option("--only", default="", help="Only rows whose label and path match this pattern.")
def main(labels, folder, options, verify, sizes, assume, unknown_names, only):
    common = " ".join(f'"{line}"' for line in options.read().split()) if options else ""
    wanted = ("race-free", "racy") if verify else ("silent", "flagged")
    session, counts, times = Session(), Counter(), []
    for row in csv.DictReader(labels, delimiter="\t"):
        label = row["label"]
        name = f"{label} {row['path']}:{row['barrier_removed_on_line']}".removesuffix(":-")
        if label == "bounds" or not re.search(only, name):
            continue
        program = program_of(row, folder, common, sizes, assume, unknown_names)
        start = time.process_time()
        outcome, detail = (verified if verify else linted)(program, session)
        times.append((time.process_time() - start, name))
        counts[label, outcome] += 1
        if outcome != wanted[label == "racy"]:
            print(f"{name}: {outcome}: {detail}", flush=True)
    for (label, outcome), count in sorted(counts.items()):
        total = sum(n for (other, _), n in counts.items() if other == label)
        print(f"{label:9} {outcome:10} {count:4} of {total} ({count / total:.1%})")
    print(f"median {statistics.median(t for t, _ in times):.3f} s of CPU time; slowest:")
    for seconds, name in sorted(times, reverse=True)[:5]:
        print(f"  {seconds:.2f} s {name}")


if __name__ == "__main__":
    main()
