"""Source lines as HTML, coloured by syntax and underlined where findings point."""

import re
from itertools import groupby

from markupsafe import Markup, escape

from clcheck.findings import Span
from clcheck.output.terminal import printable
from clcheck.sources import COMMENT

LINE_LIMIT = 400  # a longer line is shown only around its first mark

# Each group's name is a class of the style sheet.
_TOKEN = re.compile(
    rf"""
      (?P<c> {COMMENT} )
    | (?P<s> "(?:\\.|[^"\\\n])*+" | '(?:\\.|[^'\\\n])*+' )
    | (?P<p> ^[ \t]*+\#[ \t]*+\w+ )
    | (?P<n> \b\d[\w.]*+ )
    | (?P<t> \b(?:(?:u?char|u?short|u?int|u?long|half|float|double)(?:2|3|4|8|16)?
                 |void|bool|(?:un)?signed|\w+_t)\b )
    | (?P<k> \b(?:(?:__)?(?:kernel|global|local|constant|private|generic|read_only|write_only
                 |read_write|attribute__|asm)|if|else|for|while|do|switch|case|default|break|goto
                 |continue|return|struct|union|enum|typedef|const|volatile|restrict|static|extern
                 |inline|sizeof)\b )
    | (?P<f> \b\w++(?=\() )
    """,
    re.VERBOSE | re.MULTILINE,
)

Mark = tuple[Span, str]  # with the class that draws it


def highlight(lines: dict[int, str], marks: dict[int, list[Mark]]) -> list[Markup]:
    """Consecutive lines by number, and the marks that start on each, gravest last."""
    text = "\n".join(lines.values())
    kinds = [""] * len(text)
    # An excerpt may start in the middle of a comment.
    before, closed, _ = text.partition("*/")
    start = len(before) + 2 if closed and "/*" not in before else 0
    kinds[:start] = "c" * start
    for token in _TOKEN.finditer(text, start):
        kinds[token.start() : token.end()] = (token.lastgroup or "") * len(token[0])

    rendered, offset = [], 0
    for number, line in lines.items():
        rendered.append(_line(line, kinds[offset : offset + len(line)], marks.get(number, [])))
        offset += len(line) + 1
    return rendered


def _line(line: str, kinds: list[str], marks: list[Mark]) -> Markup:
    left = 0
    if len(line) > LINE_LIMIT and marks:
        left = max(min(marks[-1][0].column, len(line)) - 40, 0)
    right = min(left + LINE_LIMIT, len(line))
    drawn = [""] * (right - left)
    for span, style in marks:
        end = len(line) if span.end_line > span.line else span.end_column - 1
        for index in range(max(span.column - 1, left), min(end, right)):
            drawn[index - left] = style

    html, at = ["…" * (left > 0)], left
    for style, marked in groupby(zip(drawn, kinds[left:right], strict=True), lambda pair: pair[0]):
        html.append(f'<mark class="{style}">' if style else "")
        for kind, run in groupby(kind for _, kind in marked):
            size = len(list(run))
            piece = escape(printable(line[at : at + size]))
            html.append(f'<i class="{kind}">{piece}</i>' if kind else piece)
            at += size
        html.append("</mark>" if style else "")
    return Markup("".join(html) + "…" * (right < len(line)))
