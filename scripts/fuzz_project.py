"""Feeds damaged configurations and host files to their readers, and prints what breaks them.

    python scripts/fuzz_project.py [COUNT [SEED]]

A configuration must give programs or a `ClcheckError`. A host file must give kernels whose every
place lies within it, and findings whose places do too. Nothing may take long.
"""

import contextlib
import random
import re
import sys
import tempfile
import time
import traceback
from pathlib import Path

import clcheck
from clcheck.engine.planner import make_plan
from clcheck.errors import ClcheckError
from clcheck.host import languages
from clcheck.project.embedded import embedded_kernels, unwrap
from clcheck.project.settings import Request

TOO_LONG = 2.0  # seconds of processor time for one input

FILES = {"k/a.cl": "kernel void k() {}", "k/b.cl": "", "inc/h.h": "", "base.toml": "std = '2.0'"}
CONFIG = """\
extend = "base.toml"
select = ["memory", "syntax-error"]
exclude = ["build/", "*.{gen,tmp}.cl", "!k/[ab].cl"]
respect-gitignore = true
baseline = "known.json"
severity.memory = "note"
per-file-ignores."k/**" = ["all"]
include-dirs = ["inc"]
options = "-D N=4 -I inc -cl-mad-enable"
defines = { A = 1, "F(x)" = "x", B = false }
host-macros = ["T"]
placeholders.n = 64
variants.double = { defines = ["real=double"], requires = "fp64", targets = ["amd"] }
[[programs]]
files = "k/**/*.cl"
variants = ["double"]
kernels.k.local-size = [16, 16]
host-headers = "inc/*.h"
[[programs]]
name = "joined"
sources = "k/{b,a}.cl"
prepend = ["inc/h.h"]
strip-includes = true
std = "CL1.2"
"""
VALUES = (
    *("''", "[]", "{}", "[[]]", "[{}]", "[1]", "-1", "1e999", "nan", "true", "2001-01-01"),
    *("0x" + "f" * 5000, "'²'", '"\\u0000"', '"a\\nb"', "'.'", "'k'", "'**'", "'['", "'!'", "'\\'"),
    *("'{a,b}' ", "'" + "{a,b}" * 20 + "'", "'" + "x" * 5000 + "'", "{ '' = 1 }", "{ a.b.c = 1 }"),
)
HOSTS = {
    "host.py": '''\
PRE = "#define N %(n)d\\n" r"typedef float real;\\n"
def make(n, t):
    s = PRE + """
kernel void a(global real *x) {  // é
    x[get_global_id(0) %% N] *= 0.1; printf("\\\\n\\x20");
}""" % {"n": n}
    s += f"kernel void {t!r}_b(global {t}4 *x) {{ x[{n + 1:d}] = 0; }}"
    return "\\n".join([s, Template("kernel void c() { int ${v} = $n; }").substitute(v=1)])
K = "kernel void d(global int *x) {{ x[{0}] = SIZE; }}".format(1).replace("SIZE", "2")
''',
    "host.cpp": """\
#define STR(...) #__VA_ARGS__
auto a = R"cl(kernel void a(global float *x) { x[0] *= 0.1; /* ")" */ })cl";
const char *b[] = {"kernel void b(global int *x) {\\n", /* '"' */ "\\tx[%d] = 1;\\x20\\
}"};
std::string c = PRE "kernel void c() { int i = " + std::to_string(n) + ";"; c += "}";
auto d = STR(kernel void d(global int *x) { x[@N@] = (1); });
""",
    "wrapped.ocl": '// é\nR"(\n#define N 1\n)"\nR"(kernel void k(global int *x) { x[N] = 1; })"\n',
}
PIECES = (
    *"\"'\\{}[]()%$#=,.+*/;\n\r\t\f é😀\ue000\ue001\u2028",
    *('"""', "{{", "}}", "%s", "%(", "${", "/*", "*/", "//", 'R"(', ')"', "\\\n", "\\x", "\\0"),
    *(
        "\\N{",
        "\\ue000",
        "\\ud800",
        "\\U99999999",
        "''",
        '""',
        "kernel void",
        " + ",
        "f'",
        "\udce9",
    ),
    *("(" * 300, "{" * 300, " " * 3000, '"a" ' * 300, "{x}" * 300, ".strip()" * 600),
)


def damage(text, rng):
    for _ in range(rng.choice((1, 1, 2, 4))):
        at, other = rng.randrange(len(text) + 1), rng.randrange(len(text) + 1)
        new = rng.choice(("", rng.choice(PIECES), rng.choice(PIECES), text[other : other + 30]))
        text = text[:at] + new + text[at + rng.choice((0, 0, 1, 5)) :]
    return text


def damaged_config(rng):
    """Most damage to the text is not TOML, so mostly a value or a string is changed."""
    kind = rng.randrange(4)
    if kind == 0:
        return damage(CONFIG, rng)
    pattern = r"(?<== ).*" if kind == 1 else r'"[^"\n]*"|\b(?:\d+|true|false)\b'
    old = rng.choice(list(re.finditer(pattern, CONFIG)))
    new = "'" + damage(old[0].strip('"'), rng) + "'" if kind == 3 else rng.choice(VALUES)
    return CONFIG[: old.start()] + new + CONFIG[old.end() :]


def read_config(name, text, lint):
    with contextlib.suppress(ClcheckError):
        make_plan(["."], Request(config=name))


def kernels_in(name, text, values):
    strings = languages.read_host(name, text, lambda _: None).written_strings()
    return embedded_kernels(name, text, strings, values)


def read_host(name, text, lint):
    lines = re.split(r"\r\n?|\n", text)
    kernels = kernels_in(name, text, {"n": "4"})
    for source in (unwrap(name, text), *(kernel.source for kernel in kernels)):
        for _, line, column in source.anchors:
            assert 1 <= line <= len(lines) and 1 <= column <= len(lines[line - 1]) + 2
    if lint:
        with contextlib.suppress(ClcheckError):
            result = clcheck.lint_files(name)
            assert not [item for item in result.findings if item.rule == "internal-error"]
            assert all(1 <= item.span.line <= len(lines) for item in result.findings)
            clcheck.render(result)


def fuzz(count, seed):
    """Each failure, as the input and what it caused. Files are written to the working folder."""
    rng = random.Random(seed)
    for name, text in FILES.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    for number in range(count):
        if number % 2:
            name = rng.choice(list(HOSTS))
            text, read = damage(HOSTS[name], rng), read_host
        else:
            name, text, read = "fuzzed.toml", damaged_config(rng), read_config
        Path(name).write_bytes(text.encode("utf-8", "surrogateescape"))
        started = time.process_time()
        try:
            read(name, text, lint=number % 10 == 1)
            assert time.process_time() - started < TOO_LONG, "too slow"
        except Exception:
            yield text, traceback.format_exc()
        Path(name).unlink()


def main():
    count, seed = (*map(int, sys.argv[1:]), 0)[:2] if sys.argv[1:] else (25_000, 0)
    causes = {}
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for text, trace in fuzz(count, seed):
            place = re.findall(r'File ".*', trace)[-1]
            if causes.setdefault(place, text) is text:
                print(f"{text!r}\n{trace}", flush=True)
    print(f"{count:,} inputs, {len(causes)} kinds of failure")
    sys.exit(bool(causes))


if __name__ == "__main__":
    main()
