"""Lint mangled kernels with every rule, looking for an internal error, a hang or a silent skip.

    python scripts/fuzz_front_end.py --count 50000 tests/cases/*/*.cl

Half of the inputs have tokens and lines of the given kernels mangled, for the parser and the
rules. The other half are made of directives and macros, for the preprocessor.
"""

import random
import signal
import sys
import traceback
from collections.abc import Iterator, Sequence

import click

from clcheck.catalogue import Selection
from clcheck.engine.checker import check_program
from clcheck.engine.session import Session
from clcheck.files import read_text
from clcheck.project.options import parse_options
from clcheck.project.program import Program, Source
from clcheck.syntax.tokens import tokenize

SECONDS = 20  # of processor time for one input, after which it counts as a hang
CODE = tokenize(
    r"""( ) [ ] { } ; , . -> * & + - / % ! ~ ? : = == < << && ++ += ^ ... 0 1 -1 64 4294967296
    1.5f 1e999 'c' "s" N T MACRO x i void char int uint long float double half bool float3 int4
    size_t image2d_t sampler_t event_t atomic_int pipe const volatile restrict static extern inline
    typedef struct union enum sizeof typeof asm __attribute__ aligned packed __kernel __global
    __local __constant __private __write_only if else for while do switch case default break
    continue return goto barrier get_local_id vload4 printf _Generic _Static_assert xy s0"""
)
DIRECTIVES = "define define define undef if ifdef ifndef elif else endif include line pragma error"
PIECES = [
    *tokenize(
        """A B F G A B F G x y ( ( ) ) , , # ## ... __VA_ARGS__ __VA_OPT__ defined __LINE__ __FILE__
        __COUNTER__ _Pragma __has_include 0 1 99999999999999999999 << / % ? : ! - < > "a.h" 'a'
        once unroll OPENCL EXTENSION push_macro pop_macro pack int ; { }"""
    ),
    *["F(", "G(x, y)", "F(x)", "F(...)", "\\\n", "/*", "*/", "//", '"', "'", "??/", "\r", "é"],
    *["\udcff", "\ufeff", "\\", "L", "%:", "\f", "²"],
]


def mangled(chance: random.Random, kernels: Sequence[str]) -> str:
    lines = chance.choice(kernels).split("\n")
    for _ in range(chance.choice([1, 1, 2, 3, 8])):
        at = chance.randrange(len(lines))
        if chance.random() < 0.25:
            lines[at : at + chance.randrange(2)] = [
                chance.choice(chance.choice([lines, chance.choice(kernels).split("\n")]))
            ]
        elif tokens := tokenize(lines[at].partition("//")[0]):
            where = chance.randrange(len(tokens))
            new = chance.choices(chance.choice([CODE, tokens]), k=chance.choice([0, 1, 1, 1, 3]))
            tokens[where : where + chance.choice([0, 1, 1, 2])] = new
            lines[at] = " ".join(tokens)
    text = "\n".join(lines)
    return text[: chance.randrange(len(text) + 1)] if chance.random() < 0.05 else text


def directives(chance: random.Random) -> str:
    lines = []
    for _ in range(chance.randint(1, 10)):
        head = f"#{chance.choice(DIRECTIVES.split())} " * (chance.random() < 0.65)
        name = chance.choice(["A ", "B ", "F(x) ", "G(x, ...) ", ""]) * ("def" in head)
        pieces = chance.choices(PIECES, k=chance.randint(0, 8))
        lines.append(head + name + chance.choice([" ", " ", ""]).join(pieces))
    return "\n".join(lines)


def _out_of_time(*_: object) -> None:
    raise TimeoutError


def fault(session: Session, text: str, options: str) -> str:
    program = Program("fuzz.cl", (Source("fuzz.cl", text),), parse_options(options))
    signal.signal(signal.SIGVTALRM, _out_of_time)
    signal.setitimer(signal.ITIMER_VIRTUAL, SECONDS)
    try:
        findings = check_program(session, program, Selection(("all",))).findings
    except Exception:  # with CLCHECK_DEBUG=1, which gives the place
        return traceback.format_exc(-3)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    for finding in findings:
        if finding.rule == "internal-error":
            return finding.message
    if not any(finding.severity == "error" for finding in findings):
        if any(definition.broken for definition in session.parse(program).definitions):
            return "a definition was not understood, and no error says so"
    return ""


def faults(kernels: Sequence[str], count: int, seed: int) -> Iterator[tuple[str, str]]:
    chance, session = random.Random(seed), Session()
    for number in range(count):
        text = directives(chance) if number % 2 else mangled(chance, kernels)
        options = chance.choice(["", "", "-cl-std=CL2.0", "-cl-std=CL3.0", "-cl-std=CL1.1"])
        if found := fault(session, text, options):
            yield found, f"// {options}\n{text}"


@click.command(help=__doc__)
@click.argument("paths", nargs=-1, required=True)
@click.option("--count", default=10_000)
@click.option("--seed", default=0)
def main(paths: Sequence[str], count: int, seed: int) -> None:
    shortest: dict[str, str] = {}
    for found, text in faults([read_text(path) for path in paths], count, seed):
        shortest[found] = min(shortest.get(found, text), text, key=len)
    for found, text in shortest.items():
        print(f"{found}\n{text!a}\n")
    print(f"{count:,} inputs, {len(shortest)} kinds of fault")
    sys.exit(int(bool(shortest)))


if __name__ == "__main__":
    main()
