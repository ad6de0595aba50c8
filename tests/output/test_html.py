"""What goes into the HTML report, as far as that needs no browser."""

import pytest

from clcheck.findings import BufferPicture, LayoutPicture, MemberBytes, Span, Touch
from clcheck.output import render
from clcheck.output.highlight import highlight
from clcheck.output.pictures import byte_rows, strip
from clcheck.result import Build, Kernel, Result
from tests.output.samples import MISMATCH, OVERRUN, RACE, UNDECLARED, hosted, span


def test_each_repeat_of_a_message_links_to_its_own_line():
    findings = tuple(UNDECLARED._replace(span=span(line, 1, 2)) for line in (2, 5))
    log = "\n".join(f"input.cl:{line}:1: error: {UNDECLARED.message}" for line in (5, 2, 5))
    build = Build("a", None, "B", "failed", log, findings=findings)
    html = render(Result(list(findings), builds=[build]), "html")
    assert html.count('href="#f2">input.cl:5:1') == 2
    assert 'href="#f1">input.cl:2:1' in html


def test_highlighting_an_excerpt_that_starts_in_a_comment():
    assert highlight({7: "if a<b", 8: "*/ int x;"}, {}) == [
        '<i class="c">if a&lt;b</i>',
        '<i class="c">*/</i> <i class="t">int</i> x;',
    ]


def test_a_long_line_is_shown_around_its_mark():
    mark = (Span("a", 1, 9001, 1, 9004), "error")
    (html,) = highlight({1: "a+" * 4500 + "bad" + "+a" * 4500}, {1: [mark]})
    assert len(html) < 500 and '<mark class="error">bad</mark>' in html


def test_the_heading_names_racy_kernels_and_faulty_launches():
    kernels = [Kernel("a", "k.cl", 1, verdict="racy"), Kernel("b", "k.cl", 9, verdict="race-free")]
    assert "<h1>1 of 2 kernels is racy</h1>" in render(Result([RACE], kernels=kernels), "html")
    launched = Result([OVERRUN], launches=hosted().launches)
    assert "<h1>1 of 5 launches is faulty</h1>" in render(launched, "html")


def drawn(picture):
    signs = {"inside": "", "outside": "x", "clash": "!"}
    elements = strip(picture).elements
    return " ".join(f"{'..' if e.number is None else e.number}{signs[e.style]}" for e in elements)


@pytest.mark.parametrize(
    ("picture", "expected"),
    [
        (OVERRUN.picture, "0 .. 1022 1023 ..x 1099x"),
        (RACE.picture, "0 .. 3 4! 5 .. 63"),
        (BufferPicture("a", None, (Touch("me", -3, False),)), "-3x ..x 0 .."),
        (BufferPicture("a", 2, (Touch("me", 1, False), Touch("you", 1, False))), "0 1"),
        (BufferPicture("a", 0, (Touch("me", 0, True),)), "0x"),
    ],
)
def test_a_strip_shows_the_touched_elements_and_both_ends(picture, expected):
    assert drawn(picture) == expected


def test_a_strip_says_what_it_leaves_out():
    many = strip(BufferPicture("a", 99, tuple(Touch(f"w{n}", n, True) for n in range(20))))
    assert (len(many.lanes), many.left_out) == (8, 12)


def test_a_struct_is_drawn_byte_for_byte():
    assert byte_rows(MISMATCH.picture) == [
        (0, 3, [("mass", "same", 1), ("mass", "same", 1)]),
        (4, 15, [("padding", "padding", 1), ("position", "differs", 1)]),
        (16, 31, [("position", "differs", 1), ("past the end", "beyond", 1)]),
    ]
    a, b = MemberBytes("a", 0, 4), MemberBytes("b", 4, 4)
    swapped = LayoutPicture(8, (a, b), 8, (b._replace(offset=0), a._replace(offset=4)))
    assert {block.style for row in byte_rows(swapped) for block in row.blocks} == {"differs"}
