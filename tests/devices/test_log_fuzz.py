"""Seeded properties of the log parser. Set CLCHECK_FUZZ_COUNT or CLCHECK_FUZZ_SEED for more."""

import os
import random
from pathlib import Path

from clcheck.devices.locations import Locator
from clcheck.devices.logs import parse_log, parse_refusals, parse_usage, parse_withheld
from clcheck.devices.submission import prepare
from clcheck.project.program import Options, Program, Source

COUNT = int(os.environ.get("CLCHECK_FUZZ_COUNT", "500"))
SEED = int(os.environ.get("CLCHECK_FUZZ_SEED", "1"))
LOGS = Path(__file__).with_name("logs")
SHAPES = [
    "error: /home/a b/.cache/pocl/tempfile_u0yvrB.cl:{line}:{column}: {text}",
    "<kernel>:{line}:{column}: error: {text}\n{source}\n  ^~~",
    ":{line}:{column}: error: {text}\n{source}\n^",
    "input.cl:{line}:{column}: error: {text} [-Werror,-Wfoo]",
    "1:{line}:{column}: error: {text}\n   12 | {source}\n      | ^",
    "/tmp/comgr-01e5ad/input/CompileSource:{line}:{column}: error: {text}\r",
    "C:\\Temp\\OCL77T1.cl:{line}:{column}: fatal error: {text}",
    "<program source>:{line}:{column}: error: {text}\n{source}\n\t^",
    "BC-src-code:{line}:{column}: error: {text}",
]
WORDS = ["x", "'y'", "error:", "warning:", "a.cl:1:2:", "é", "<script>", "%s", "note:", "\\", ";"]
NOISE = ["Compilation started", "", "remark: <unknown>:0:0: 9 instructions", "2 errors generated."]
JUNK = [
    *WORDS,
    "\n",
    "\r",
    "\0",
    "^",
    " | ",
    "9" * 30,
    ":0:0:",
    '"',
    "\x1b[2J",
    "٣",
    "_Z9",
    "\u2028",
]


def locator_of(*texts, defines=()):
    sources = tuple(Source(f"part{number}.cl", text) for number, text in enumerate(texts))
    return Locator(prepare(Program("p", sources, Options(defines)), "."))


def test_planted_errors_come_back_at_their_places():
    rng = random.Random(SEED)

    def words():
        return " ".join(["w", *rng.choices(WORDS, k=rng.randint(0, 5)), "end"])

    for _ in range(COUNT):
        parts = [[words() for _ in range(rng.randint(1, 5))] for _ in range(rng.randint(1, 3))]
        prelude = rng.randint(0, 2)
        locator = locator_of(
            *(rng.choice(["\n", "\r\n"]).join(part) + rng.choice(["", "\n"]) for part in parts),
            defines=tuple((f"M{number}", "a b") for number in range(prelude)),
        )
        lines = [
            (f"part{p}.cl", n, t) for p, part in enumerate(parts) for n, t in enumerate(part, 1)
        ]
        shape, log, planted = rng.choice(SHAPES), [], []
        for index in rng.sample(range(len(lines)), rng.randint(1, min(3, len(lines)))):
            path, line, source = lines[index]
            column, text = rng.randint(1, len(source)), words()
            in_bytes = len(source[: column - 1].encode()) + 1
            said = shape.format(line=prelude + index + 1, column=in_bytes, text=text, source=source)
            log += [rng.choice(NOISE), said]
            planted.append(("error", text, (path, line, column)))
        found = [(m.severity, m.text, locator.span(m.place)[:3]) for m in parse_log("\n".join(log))]
        assert found == planted, log


def test_damaged_logs_give_only_places_that_exist(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = random.Random(SEED)
    logs = [path.read_text() for path in sorted(LOGS.glob("*.txt"))]
    lines = ["int é;", '#line 3 "my dir/name.cl"', "", "x"]
    locator = locator_of("\n".join(lines))
    for _ in range(COUNT):
        log = rng.choice(logs)
        for _ in range(rng.randint(1, 6)):
            start = rng.randint(0, len(log))
            piece = (
                rng.choice(JUNK) if rng.random() < 0.8 else rng.choice(logs)[rng.randrange(60) :]
            )
            log = log[:start] + piece + log[start + rng.choice([0, 0, 1, 10]) :]
        parse_usage(log)
        for message in [*parse_log(log), *parse_withheld(log), *parse_refusals(log).values()]:
            assert message.severity in ("error", "warning"), log
            assert message.text, log
            assert "\n" not in message.text, log
            for place in filter(None, [message.place, *(place for _, place in message.notes)]):
                if span := locator.span(place):
                    assert 1 <= span.line <= len(lines), log
                    assert 1 <= span.column <= len(lines[span.line - 1]) + 1, log
