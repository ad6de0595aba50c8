"""The rules' pages, which are the one source of each rule's family, severity and help.

A page `rules/NAME.md` opens like this; a third fact, "Off by default.", may follow the severity.

    # NAME

    Family: `concurrency`. Severity: `error`.

    One sentence that says what the rule finds.
"""

import os
from functools import cache
from typing import NamedTuple

from clcheck.errors import ClcheckError
from clcheck.files import data_path
from clcheck.findings import Finding, Note, Span

FAMILIES = (
    "syntax",
    "language",
    "interface",
    "portability",
    "concurrency",
    "memory",
    "numeric",
    "image",
    "launch",
    "performance",
    "build",
    "setup",
)


class Page(NamedTuple):
    name: str
    family: str
    severity: str
    default: bool
    summary: str
    text: str


@cache
def rule_names() -> tuple[str, ...]:
    return tuple(sorted(f[:-3] for f in os.listdir(data_path("rules")) if f.endswith(".md")))


@cache
def page(name: str) -> Page:
    with open(data_path("rules", f"{name}.md"), "rb", buffering=0) as file:
        text = file.read().decode().replace("\r\n", "\n")  # every run reads most of the pages
    _, facts, summary, _ = text.split("\n\n", 3)
    _, family, _, severity, rest = facts.split("`")
    return Page(name, family, severity, "Off" not in rest, summary.replace("\n", " "), text)


def finding(
    rule: str, span: Span, message: str, help: str = "", notes: tuple[Note, ...] = ()
) -> Finding:
    """A finding with the family and the severity that its rule's page gives."""
    about = page(rule)
    return Finding(rule, about.family, about.severity, message, span, notes, help)


def did_you_mean(word: str, candidates: "list[str] | tuple[str, ...]") -> str:
    """A question that names the nearest candidate, or nothing if none is near."""
    from difflib import get_close_matches

    near = get_close_matches(word, candidates, n=1, cutoff=0.7)
    return f"did you mean `{near[0]}`?" if near else ""


def check_rule_name(name: str, *, families: bool = True) -> None:
    known = rule_names() + ((*FAMILIES, "all") if families else ())
    if name not in known:
        hint = did_you_mean(name, known) or "`clcheck rules` lists them"
        raise ClcheckError(f"there is no rule {'or family ' * families}`{name}`; {hint}")


class Selection(NamedTuple):
    """Which rules run. Entries are rule names, families or `all`; the narrowest one decides."""

    select: tuple[str, ...] = ()  # empty means the default rules
    extend: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    contracts: bool = False  # each kernel's is worked out too

    def enables(self, rule: str) -> bool:
        about = page(rule)
        for entry in (rule, about.family, "all"):
            if entry in self.ignore:
                return False
            if entry in self.select or entry in self.extend:
                return True
        # What could not be checked is said whatever was selected: silence means checked.
        return about.default and (not self.select or about.family == "setup")
