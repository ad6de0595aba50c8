"""Users' text in Markdown, where it must stay text."""

import re
from collections.abc import Iterable

from clcheck.output import wording
from clcheck.output.terminal import printable

TEXT_LIMIT = 500


def table_row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def table_head(*titles: str) -> str:
    return f"{table_row(titles)}\n{table_row(['---'] * len(titles))}"


def cell(markdown: str) -> str:
    """A bar ends a table's cell even within code."""
    return markdown.replace("|", "\\|")


def prose(text: str) -> str:
    """A message, in which only our own `code` is markup."""
    return "".join(code(part) if is_code else plain(part) for part, is_code in wording.parts(text))


def plain(text: str) -> str:
    """Character references are text everywhere, also in a table, and link or mention nothing."""
    markup = r"[\\`*_\[\]<>&|~$@#!%]|:(?=\S)|(?<=www)\."
    return re.sub(markup, lambda found: f"&#{ord(found[0])};", _clip(text))


def code(text: str) -> str:
    text = _clip(text)
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    padding = " " * ("`" in text)
    return f"{fence}{padding}{text}{padding}{fence}"


def _clip(text: str) -> str:
    return printable(text[:TEXT_LIMIT].replace("\n", " ")) + "..." * (len(text) > TEXT_LIMIT)
