"""Compare overload resolution with clang's, on seeded calls of the built-in functions.

    python scripts/compare_builtins.py [--std CL1.2] [--calls 5000] [--seed 1]

Each call starts from a real overload and then has some arguments changed. Both the verdict
(accepted, ambiguous or no match) and the type of the result must agree.
"""

import argparse
import random
import re
import subprocess

from clcheck.project.dialect import Dialect
from clcheck.project.program import Options, Program
from clcheck.project.targets import dialect_for, load_target
from clcheck.semantics import builtin_table, builtins
from clcheck.semantics import types as t

# Drivers declare these, but clang leaves them to a header that it does not read by default.
NOT_IN_CLANG = ("amd_", "intel_")
COLOUR = t.Enum("colour", 0)
PRELUDE = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\nenum colour { RED };\n"
SCALARS = (*t.ELEMENTS.values(), t.BOOL, COLOUR, t.address_types(64)["size_t"])

Call = tuple[str, tuple[t.Type, ...]]


def changed(type: t.Type, dialect: Dialect, rng: random.Random) -> t.Type:
    scalar = rng.choice(SCALARS)
    element = rng.choice(list(t.ELEMENTS.values()))
    spaces = [t.PRIVATE, t.GLOBAL, t.LOCAL, t.CONSTANT] + [t.GENERIC] * dialect.generic
    place = rng.choice(spaces) | rng.choice((0, 0, t.CONST, t.VOLATILE))
    if isinstance(type, t.Pointer):
        return t.pointer(rng.choice((type.target, type.target, element, t.VOID)), place)
    if isinstance(type, t.Image):
        return t.image(type.name, rng.choice(("read_only", "write_only")))
    if isinstance(type, t.Vector):
        other = t.vector(type.element, rng.choice(t.VECTOR_LENGTHS))
        return rng.choice((scalar, type.element, t.vector(element, type.length), other))
    return rng.choice(
        (scalar, scalar, scalar, t.INT, t.vector(element, 4), t.pointer(t.INT, place))
    )


def seeded_calls(dialect: Dialect, count: int, seed: int) -> list[Call]:
    rng = random.Random(seed)
    names = [
        name
        for name in builtins.all_names()
        if builtins.is_builtin(name, dialect) and not name.startswith(("__", "as_", *NOT_IN_CLANG))
    ]
    # Half of all names are conversions and half stores, which are much alike.
    weights = [0.05 if name.startswith(("convert_", "vstore")) else 1 for name in names]
    calls = []
    for name in rng.choices(names, weights, k=count):
        parameters = rng.choice(builtin_table.overloads(name, dialect)).signature.parameters
        if name != "printf" and not any(" " in str(p) and type(p) is t.Opaque for p in parameters):
            arguments = (changed(p, dialect, rng) if rng.random() < 0.35 else p for p in parameters)
            calls.append((name, tuple(arguments)))
    return calls


def spell(type: t.Type) -> str:
    private = isinstance(type, t.Pointer) and type.space == t.PRIVATE
    return f"__private {type}" if private else str(type)


def differences(std: str, count: int, seed: int) -> tuple[int, list[str]]:
    """How many calls were compared, and a line for each on which the two disagree."""
    dialect = dialect_for(Program("", (), Options(std=std)), load_target("portable"))
    calls = seeded_calls(dialect, count, seed)
    lines, ours = [], []
    for number, (name, arguments) in enumerate(calls):
        chosen = builtins.resolve(name, arguments, dialect)
        parameters = ", ".join(f"{spell(type)} a{i}" for i, type in enumerate(arguments))
        call = f"{name}({', '.join(f'a{i}' for i in range(len(arguments)))})"
        if isinstance(chosen, builtins.Mismatch):
            ours.append(chosen.rule)
        else:
            ours.append("accepted")
            same = f"__builtin_types_compatible_p(__typeof__({call}), {chosen.result})"
            call = f'_Static_assert({same}, "")'
        lines.append(f"void f{number}({parameters or 'void'}) {{ {call}; }}\n")

    command = f"clang-19 -x cl -cl-std={std} -target spir64 -fsyntax-only -w -ferror-limit=0"
    quiet = "-fno-caret-diagnostics -fshow-overloads=best -fno-spell-checking -"
    source = PRELUDE + "".join(lines)
    log = subprocess.run(f"{command} {quiet}".split(), input=source, capture_output=True, text=True)
    theirs = {}
    for line, message in re.findall(r"^<stdin>:(\d+):\d+: error: (.*)", log.stderr, re.MULTILINE):
        if "ambiguous" in message:
            message = "ambiguous-overload"
        elif "no matching" in message or "passing" in message:
            message = "no-matching-overload"
        theirs.setdefault(int(line) - PRELUDE.count("\n") - 1, message)
    return len(calls), [
        f"{name}({', '.join(map(spell, arguments))}): {ours[number]}, but clang: {verdict}"
        for number, (name, arguments) in enumerate(calls)
        if (verdict := theirs.get(number, "accepted")) != ours[number]
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--std", default="CL1.2")
    parser.add_argument("--calls", type=int, default=5000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    count, found = differences(options.std, options.calls, options.seed)
    print(*found, f"{count - len(found)} of {count} calls agree", sep="\n")
    return int(bool(found))


if __name__ == "__main__":
    raise SystemExit(main())
