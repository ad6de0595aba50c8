import pytest

from clcheck.devices.locations import Locator
from clcheck.devices.logs import LogPlace
from clcheck.devices.submission import prepare
from clcheck.project.program import Options, Program, Source

RENUMBERED = """one
/*
#line 7 "comment.cl" */
#line 100
five
# 1 "C:\\\\gen\\\\a.in"
seven
#line 50
nine
"""


def locator_of(text, **options):
    return Locator(prepare(Program("p", (Source("a.cl", text),), Options(**options)), "."))


@pytest.mark.parametrize(
    ("file", "line", "real"),
    [
        ("input.cl", 1, 1),
        ("input.cl", 100, 5),
        ("C:\\gen\\a.in", 1, 7),
        ("C:\\gen\\a.in", 50, 9),
        ("comment.cl", 7, None),
        ("<built-in>", 1, None),
    ],
)
def test_line_directives_are_undone(file, line, real):
    span = locator_of(RENUMBERED).span(LogPlace(file, line, 1))
    assert (span and span.line) == real


def test_driver_that_ignores_line_directives():
    locator = locator_of("#line 1\ntwo\nthree\n")
    assert locator.span(LogPlace("<kernel>", 2, 1), obeys_line=False).line == 2
    assert locator.span(LogPlace("input.cl", 2, 1)).line == 3


def test_prelude_is_no_place_of_the_users():
    locator = locator_of("one\n", defines=(("T", "unsigned int"),))
    assert locator.span(LogPlace("input.cl", 1, 9)) is None
    assert locator.span(LogPlace("input.cl", 2, 1)) == ("a.cl", 1, 1, 1, 4)


def test_undefined_function_is_placed_at_its_call():
    locator = locator_of("// f(1)\nint f(int);\nint g(void) { return f(2); }\n")
    assert locator.symbol("f", ())[1:3] == (3, 22)
    assert locator.symbol("g", ())[1:3] == (3, 5)
    assert locator.symbol("h", ()) is None
