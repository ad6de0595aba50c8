"""How usable `clcheck init` leaves a project. Nothing is written into its folder.

    python scripts/score_init.py [--details] [--quick] [--save FOLDER] FOLDER...

A kernel is a kernel's head and body in a kernel file, or in a host's string, outside comments. It
is *analysed* if lint reached it, no build error lies in it or outside the kernels of its program,
and no analysis gave up on it. It is *broken* if it has such an error; read those with `--details`,
since the real build may have them too. `--save` keeps each configuration and its findings.
"""

import argparse
import contextlib
import json
import os
import re
import time
from bisect import bisect_right
from pathlib import Path

from clcheck.catalogue import Selection
from clcheck.engine.planner import make_plan
from clcheck.engine.project import lint_plan
from clcheck.init.trials import propose
from clcheck.project.policy import stops_reading
from clcheck.sources import NAMED_KERNEL

COMMENT = r"//.*|/\*(?s:.*?)\*/"


def written_kernels(path):
    """By name and line. Prototypes and the heads in macros are none."""
    text = Path(path).read_text(encoding="latin-1")
    code = re.sub(
        rf"{COMMENT}|#\s*define(?:.*\\\n)*.*", lambda m: re.sub(r"[^\n]", " ", m[0]), text
    )
    for head in re.finditer(NAMED_KERNEL, code):
        end = re.compile(r"[;{]").search(code, head.end())
        if end and end[0] == "{":
            yield head[1], code.count("\n", 0, head.start(1)) + 1


def states(project, plan, result):
    """What became of each kernel, by path and line."""
    hosts = {item.span.path for item in plan.policy.embedded}
    paths = {*map(os.path.relpath, project.kernel_files), *hosts, *(k.path for k in result.kernels)}
    found = {(p, line): f"`{name}` not reached" for p in paths for name, line in written_kernels(p)}
    errors = [f for f in result.findings if f.severity == "error" and stops_reading(f.rule)]
    skipped = {f.span[:2] for f in result.findings if f.rule == "skipped-template"}
    skipped_lines = {
        (item.span.path, line)
        for item in plan.policy.embedded
        for line in item.lines
        if item.span[:2] in skipped
    }
    for kernel in result.kernels:
        place = kernel.path, kernel.line
        if place in skipped_lines:
            found[place] = f"`{kernel.name}` skipped"
        elif found.get(place) != "":
            found[place] = f"`{kernel.name}` gave up: {kernel.reason}" if kernel.reason else ""
    for error in errors:
        lines = sorted(line for path, line in found if path == error.span.path)
        at = bisect_right(lines, error.span.line)
        if at:  # it lies in that kernel, or in a helper of the next
            hit = [(error.span.path, line) for line in lines[at - 1 : at]]
        else:
            users = {p.files[-1] for p in result.programs if p.files[-1] == error.span.path}
            users |= {f for p in result.programs if error.span.path in p.files for f in p.files}
            hit = [place for place in found if place[0] in users]
        found |= dict.fromkeys(hit, f"broken: {error.span.path}:{error.span.line}: {error.message}")
    return found


def score(folder, options):
    start = time.process_time()
    proposal = propose(str(folder)).proposal
    seconds = time.process_time() - start
    selection = Selection(("syntax", "language", "setup") if options.quick else ())
    plan = make_plan([str(folder)], proposal.request()._replace(selection=selection))
    result = plan.finish(lint_plan(plan, jobs=1), linted=True)
    found = states(proposal.project, plan, result)
    analysed = sum(not state for state in found.values())
    broken = sum(state.startswith("broken") for state in found.values())
    lines = proposal.text().count("\n")
    share = f"{analysed}/{len(found)} ({analysed / max(len(found), 1):.0%})"
    print(f"| {folder.name} | {share} | {broken} | {lines} | {seconds:.1f} |", flush=True)
    for (path, line), state in sorted(found.items()) if options.details else ():
        if state:
            print(f"    {path}:{line}: {state}")
    if options.save:
        (options.save / f"{folder.name}.toml").write_text(proposal.text())
        findings = [finding.to_json() for finding in result.findings]
        (options.save / f"{folder.name}.json").write_text(json.dumps(findings, indent=1))


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folders", nargs="+", type=lambda name: Path(name).resolve())
    parser.add_argument("--details", action="store_true")
    parser.add_argument("--quick", action="store_true", help="run the front end alone")
    parser.add_argument("--save", type=lambda name: Path(name).resolve())
    options = parser.parse_args()
    print(
        "| Project | Analysed | Broken | Lines | Processor seconds of init |\n|---|---|---|---|---|"
    )
    for folder in options.folders:
        with contextlib.chdir(folder):
            score(folder, options)


if __name__ == "__main__":
    main()
