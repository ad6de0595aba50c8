from pathlib import Path

import pytest

from clcheck.devices.locations import Locator
from clcheck.devices.logs import parse_log, parse_withheld
from clcheck.devices.submission import prepare
from clcheck.project.program import Program, Source

LOGS = Path(__file__).with_name("logs")
RECORDED = sorted(path.name for path in LOGS.glob("*.txt"))

MISSING = "use of undeclared identifier 'missing'"
CONVERSION = "implicit conversion from 'float' to 'int' changes value from 1.5 to 1"
# By case: (severity, the user's place, how the message starts). The same for every driver.
USUAL = {
    "ok": [],
    "error": [("error", "error.cl:3:12", MISSING)],
    "include": [("error", "bad.h:3:16", MISSING)],
    "line": [("error", "line.cl:4:12", MISSING)],
    "link": [("error", "link.cl:4:12", "function `nowhere` is not defined")],
    "macro": [("error", "macro.cl:5:12", MISSING), ("warning", "macro.cl:4:13", CONVERSION)],
    "warning": [("warning", "warning.cl:3:13", CONVERSION)],
    "asm": [("error", None, "invalid register name")],
}
SPECIAL = {
    "oclgrind21-include": [*USUAL["include"], ("warning", "bad.h:3:12", "incompatible pointer")],
    "oclgrind21-macro": [*USUAL["macro"], ("warning", "macro.cl:5:10", "incompatible pointer")],
    "intelcpu-recursion": [
        ("error", "recursion.cl:1:57", "Unsupported recursive call in function: k, f.cached")
    ],
    "pocl71-recursion": [("error", "recursion.cl:1:27", "function `f` is recursive")],
}
# NVIDIA's logs come from sources that were not kept, so these are the driver's own places.
NVIDIA = {
    "error": [("error", ("<kernel>", 2, 7), "use of undeclared identifier 'nope'")],
    "include": [("error", ("/home/user/inc/bad.h", 2, 21), "use of undeclared identifier")],
    "link": [("error", "g", "function `g` is not defined")],
    "localmem": [("error", "k", "Entry function 'k' uses too much shared data")],
    "ok": [],
    "recursion": [("warning", "k", "Stack size for entry function 'k'")],
    "warning": [
        ("warning", ("<kernel>", 2, 24), "equality comparison result unused"),
        ("warning", ("<kernel>", 2, 12), "array index 3 is past the end"),
    ],
}


def locator_of(path):
    return Locator(prepare(Program(path, (Source(path),)), "."))


def place_of(message, locator, obeys_line=True):
    if message.place:
        span = locator.span(message.place, obeys_line=obeys_line)
    else:
        span = locator.symbol(message.symbol, ())
    return span and f"{span.path}:{span.line}:{span.column}"


def assert_same(found, expected):
    assert [item[:2] for item in found] == [item[:2] for item in expected]
    for (_, _, text), (_, _, start) in zip(found, expected, strict=True):
        assert text.startswith(start)


@pytest.mark.parametrize("name", RECORDED)
def test_recorded_log(name, monkeypatch):
    monkeypatch.chdir(LOGS)
    stem = name.partition(".")[0]
    driver, case = stem.split("-")
    messages = sorted(parse_log(Path(name).read_text()), key=lambda message: message.severity)
    if driver == "nvidia":
        assert_same([(m.severity, m.place or m.symbol, m.text) for m in messages], NVIDIA[case])
        return
    locator, obeys_line = locator_of(f"{case}.cl"), driver != "oclgrind21"
    found = [(m.severity, place_of(m, locator, obeys_line), m.text) for m in messages]
    assert_same(found, SPECIAL[stem] if stem in SPECIAL else USUAL[case])


def test_all_recorded_logs_are_there():
    assert len(RECORDED) == 40


@pytest.mark.parametrize("driver", ["intelcpu", "oclgrind21", "pocl31", "pocl71", "rusticl"])
def test_macro_is_a_note(driver):
    messages = parse_log((LOGS / f"{driver}-macro.txt").read_text())
    error = next(message for message in messages if message.severity == "error")
    assert error.text == MISSING
    assert error.notes[0][1][1:] == (1, 23)


# Written after the shapes in public bug reports; none of these drivers was run.
SHAPES = {
    "old NVIDIA": ":3:12: error: boom\n    o[0] = missing;\n           ^\n",
    "AMD EDG": '"/tmp/OCL4242T5.cl", line 3: error: boom\n      o[0] = missing;\n             ^\n\n'
    '1 error detected in the compilation of "/tmp/OCL4242T5.cl".\n'
    "Frontend phase failed compilation.\n",
    "AMD EDG, wrapped": '"C:\\Users\\A B\\Temp\\OCLF992.tmp.cl", line 3: error:\r\n'
    "          boom\r\n              o[0] = missing;\r\n                     ^\r\n",
    "AMD on Windows": "C:\\Users\\A B\\Temp\\\\OCL1234T1.cl:3:12: error: boom\n1 error generated.\n"
    "\nerror: Clang front-end compilation failed!\nError: Compiling CL to IR\n",
    "ROCm": "/tmp/comgr-01e5ad/input/CompileSource:3:12: error: boom\n1 error generated.\n"
    "Error: Failed to compile source (from CL or HIP source to LLVM IR).\n",
    "Apple": "<program source>:3:12: error: boom\n",
    "Apple on Metal": "program_source:3:12: error: boom\n",
    "Mali": "<source>:3:12: error: boom\n\nerror: Compiler frontend failed (error code 59)\n",
    "Adreno": "BC-src-code:3:12: error: boom\n1 diagnostic(s) generated.\n",
    "Intel, fatal": "2:3:12: fatal error: boom\n",
}


@pytest.mark.parametrize("driver", SHAPES)
def test_shape(driver, monkeypatch):
    monkeypatch.chdir(LOGS)
    (message,) = parse_log(SHAPES[driver])
    column = 5 if "EDG" in driver else 12
    assert (message.severity, message.text) == ("error", "boom")
    assert place_of(message, locator_of("error.cl")) == f"error.cl:3:{column}"


@pytest.mark.parametrize(
    ("log", "text"),
    [
        ("Error: syntax error", "syntax error"),
        ("backend(12) >> Error: syntax error", "backend(12) >> Error: syntax error"),
        ("Error:E013:Insufficient Private Resources!", "E013:Insufficient Private Resources!"),
        ("ptxas application ptx input, line 16; error   : Unknown symbol", "Unknown symbol"),
        ("LLVM ERROR: Cannot select", "Cannot select"),
        ("Invalid build option: -Wall", "Invalid build option: -Wall"),
        (
            "error: Compiler frontend failed (error code 59)",
            "Compiler frontend failed (error code 59)",
        ),
        (
            "ld.lld: error: undefined hidden symbol: _Z3fooi\n>>> referenced by x.o:(k)\n"
            "Error: Creating the executable from LLVM IRs failed.",
            "function `foo` is not defined",
        ),
    ],
)
def test_error_without_a_place(log, text):
    assert [(m.severity, m.text, m.place) for m in parse_log(log)] == [("error", text, None)]


@pytest.mark.parametrize(
    "excerpt",
    ["error: x = 1.5f;\n       ^", '    3 | puts("a.cl:1:2: error: no");\n      |      ^~~'],
)
def test_quoted_source_is_no_message(excerpt):
    messages = parse_log(f"input.cl:3:1: warning: a.cl:9:9: error: odd\n{excerpt}\n")
    assert [(m.severity, m.place.line) for m in messages] == [("warning", 3)]


def test_repeated_message_is_told_once():
    assert len(parse_log("warning: a.h:1:2: hello\nwarning: a.h:1:2: hello\n")) == 1


def test_pocl_remarks_hold_errors_only_of_assembly():
    remark = "<unknown>:0:0: 29 instructions in function"
    assert parse_withheld(remark * 2) == []
    (error,) = parse_withheld(f"{remark}<inline asm>:1:16: invalid register name\n mov\n{remark}")
    assert error.text == "inline assembly: invalid register name"
