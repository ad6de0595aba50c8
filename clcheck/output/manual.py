"""The rules' pages, on a terminal."""

import shutil
import sys
import textwrap

from clcheck.catalogue import FAMILIES, Page
from clcheck.output import terminal
from clcheck.output.stored import dump_list


def section(page: Page, title: str) -> str:
    """One section of the page, such as "Why", as Markdown."""
    return page.text.partition(f"\n## {title}\n")[2].partition("\n## ")[0].strip()


def why(page: Page) -> str:
    return section(page, "Why")


def rule_table(pages: list[Page]) -> str:
    """A row for each rule, by family. It wraps on a terminal only, so that grep finds it whole."""
    paint = terminal.Paint()
    name_width = max((len(page.name) for page in pages), default=0)
    indent = name_width + 13
    room = shutil.get_terminal_size().columns - indent - 1 if sys.stdout.isatty() else 0
    blocks = []
    for family in FAMILIES:
        lines = []
        for page in (page for page in pages if page.family == family):
            summary = page.summary + ("" if page.default else " Off by default.")
            wrapped = textwrap.wrap(summary, room) if room >= 30 else [summary]
            severity = paint(f"{page.severity:<7}", page.severity)
            lines.append(f"  {page.name:<{name_width}}  {severity}  {wrapped[0]}")
            lines += [" " * indent + line for line in wrapped[1:]]
        if lines:
            blocks.append("\n".join([paint(family, "bold"), *lines]))
    return "\n\n".join([*blocks, "`clcheck explain RULE` says more about one.\n"])


def rule_json(pages: list[Page]) -> str:
    return dump_list([page._asdict() for page in pages]) + "\n"


def page_text(page: Page) -> str:
    """The page's Markdown, which reads well as it is, with colour where that is wanted."""
    paint = terminal.Paint()
    lines, in_code = [], False
    for line in page.text.splitlines():
        if line.startswith("```"):
            in_code = not in_code
            lines.append(paint(line, "dim"))
        elif in_code:
            lines.append(paint(line, page.severity) if line.endswith("// here") else line)
        else:
            lines.append(paint(line, "bold") if line.startswith("#") else line)
    return "\n".join(lines) + "\n"
