"""Hold the front end against clang: its verdicts, its tokens, and its verdicts on edited kernels.

    python scripts/compare_with_clang.py verdicts kernels/*.cl
    python scripts/compare_with_clang.py tokens kernels/*.cl
    python scripts/compare_with_clang.py edits --count 5000 kernels/*.cl

Each prints what differs, and exits 1 if too much does.
"""

import random
import shlex
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import click

from clcheck.catalogue import Selection
from clcheck.engine.lint import lint_programs
from clcheck.engine.session import Session
from clcheck.files import read_text
from clcheck.project.options import parse_options
from clcheck.project.program import Program, Source
from clcheck.syntax.preprocessor import preprocess
from clcheck.syntax.source import SourceFile, SourceFiles
from clcheck.syntax.tokens import TOKEN, tokenize

CLANG = ["clang-19", "-x", "cl", "-cl-std=CL1.2", "-target", "spir64", "-w"]
FAMILIES = ("syntax", "language", "interface", "portability", "setup")
# What an edit may put in, beside the file's own tokens.
WORDS = tokenize(
    """( ) [ ] { } ; , . -> * & + - / % ! ~ ? : = == < << && ++ += 0 1 1.5f 2.0 'c' "s" # x
    void char int uint long float double half bool float4 int2 size_t image2d_t sampler_t event_t
    const volatile restrict static extern inline typedef struct union enum unsigned sizeof
    __kernel __global __local __constant __private __read_only __write_only
    if else for while do switch case default break continue return goto"""
)


def clang(arguments: Sequence[str], text: str | None = None) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [*CLANG, *arguments], input=text, capture_output=True, text=True, errors="surrogateescape"
    )


def clang_objection(path: str, text: str, options: str) -> str:
    """Clang's first error, or nothing."""
    arguments = [*shlex.split(options), f"-I{Path(path).parent}", "-fsyntax-only", "-"]
    done = clang(arguments, text)
    errors = [line for line in done.stderr.splitlines() if "error: " in line]
    return [*errors, "clang crashed"][0] if done.returncode else ""


def own_objection(path: str, text: str, options: str, session: Session) -> str:
    program = Program(path, (Source(path, text),), parse_options(options))
    selection = Selection(FAMILIES, ignore=("recursion",))
    for found in lint_programs([program], selection, session=session).findings:
        if found.severity == "error":
            return f"{found.span.line}:{found.span.column}: {found.message} [{found.rule}]"
    return ""


class Trial(NamedTuple):
    path: str
    text: str
    title: str


def judge(trials: list[Trial], options: str) -> Iterator[tuple[Trial, str, str]]:
    """Each trial with clang's objection and ours."""
    session = Session()
    with ThreadPoolExecutor(2) as pool:
        theirs = pool.map(lambda trial: clang_objection(trial.path, trial.text, options), trials)
        for trial, objection in zip(trials, theirs, strict=True):
            yield trial, objection, own_objection(trial.path, trial.text, options, session)


def agreement(trials: list[Trial], options: str) -> Counter[tuple[bool, bool]]:
    """Counts by whether clang accepts and whether we do."""
    counts: Counter[tuple[bool, bool]] = Counter()
    for trial, theirs, ours in judge(trials, options):
        counts[not theirs, not ours] += 1
        if bool(theirs) != bool(ours):
            print(f"{trial.title}\n    {'clang' if theirs else 'clcheck'}: {theirs or ours}")
    return counts


def report(counts: Counter[tuple[bool, bool]], least: float) -> None:
    short = False
    for accepts, verb in ((True, "accepts"), (False, "rejects")):
        same, total = counts[accepts, accepts], counts[accepts, True] + counts[accepts, False]
        print(f"clang {verb} {total}, and clcheck agrees on {same} ({same / (total or 1):.2%})")
        short |= same < least * total
    sys.exit(int(short))


def edits(originals: list[Trial], count: int, seed: int) -> list[Trial]:
    """Each has one token deleted, doubled, replaced, put in or swapped with the next."""
    chance, made = random.Random(seed), list[Trial]()
    files = [SourceFile(Source(trial.path), trial.text) for trial in originals]
    places = [[match.span(1) for match in TOKEN.finditer(file.clean.rstrip())] for file in files]
    while len(made) < count:
        file, spans = chance.choice(list(zip(files, places, strict=True)))
        if len(spans) < 2:
            continue
        at = chance.randrange(len(spans) - 1)
        start, end = file.original(*spans[at])
        old, own = file.text[start:end], file.written_text(*chance.choice(spans))
        other = chance.choice([own, chance.choice(WORDS)])
        new = chance.choice(["", f"{old} {old}", other, other, f"{other} {old}", None])
        if new is None:
            following, after = file.original(*spans[at + 1])
            new = f"{file.text[following:after]} {file.text[end:following]} {old}"
            end = after
        before, after_text = file.text[:start], file.text[end:]
        line = before.rpartition("\n")[2] + f"«{old} => {new}»" + after_text.partition("\n")[0]
        title = f"{file.path}:{before.count(chr(10)) + 1}: {' '.join(line.split())}"
        made.append(Trial(file.path, f"{before} {new} {after_text}", title))
    return made


def token_difference(path: str, options: str, files: SourceFiles) -> str:
    """Both preprocessors start from clang's own macros, without its headers. Pragmas aside."""
    bare = ["-cl-no-stdinc", "-E"]
    defined = (line.split(" ", 2) for line in clang([*bare, "-dM", "-"], "").stdout.splitlines())
    predefined = {name: "".join(body) for _, name, *body in defined}
    done = clang([*bare, "-P", *shlex.split(options), path])
    if done.returncode:
        return f"clang cannot preprocess it: {done.stderr.partition(chr(10))[0]}"
    lines = [line for line in done.stdout.split("\n") if not line.lstrip().startswith("#pragma")]
    theirs = tokenize("\n".join(lines))
    stream = preprocess((Source(path),), parse_options(options), predefined, files)
    ours = [token for token, _ in stream.tokens() if not token.startswith("#pragma")]
    if ours == theirs:
        return ""
    pairs = enumerate(zip([*ours, None], [*theirs, None], strict=False))
    at = next(at for at, (mine, other) in pairs if mine != other)
    around = slice(max(at - 5, 0), at + 5)
    return f"clang: {' '.join(theirs[around])}\n    clcheck: {' '.join(ours[around])}"


def read(paths: Sequence[str]) -> list[Trial]:
    return [Trial(path, read_text(path), path) for path in paths]


@click.command(help=__doc__)
@click.argument("what", type=click.Choice(["verdicts", "tokens", "edits"]))
@click.argument("paths", nargs=-1, required=True)
@click.option("--options", default="", help="Build options, for both.")
@click.option("--count", default=1000, help="How many edits.")
@click.option("--seed", default=0)
def main(what: str, paths: Sequence[str], options: str, count: int, seed: int) -> None:
    if what == "verdicts":
        report(agreement(read(paths), options), least=1)
    elif what == "edits":
        valid = [trial for trial, theirs, _ in judge(read(paths), options) if not theirs]
        report(agreement(edits(valid, count, seed), options), least=0.99)
    else:
        files, same = SourceFiles(), 0
        for path in paths:
            if difference := token_difference(path, options, files):
                print(f"{path}\n    {difference}")
            same += not difference
        print(f"the tokens are the same in {same} of {len(paths)} files")
        sys.exit(int(same < len(paths)))


if __name__ == "__main__":
    main()
