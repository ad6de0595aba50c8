"""Comments that hide findings: `// clcheck: ignore[rule]`, and its forms for more than a line."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator
from typing import NamedTuple

from clcheck.catalogue import check_rule_name, did_you_mean, finding, page, rule_names
from clcheck.errors import ClcheckError
from clcheck.findings import Finding, Span
from clcheck.project.includes import is_wrapped
from clcheck.project.paths import C_SUFFIXES, PYTHON_SUFFIXES
from clcheck.sources import COMMENT

FORMS = ("ignore", "ignore-next-line", "ignore-file", "ignore-begin", "ignore-end")
_DIRECTIVE = r"(?<![\w`-])clcheck:[ \t]*([\w-]+)(?:[ \t]*\[([^\]\n]*)\])?"
_LITERAL = r"""'(?:\\.|[^'\\\n]){1,4}'|"(?:\\.|[^"\\\n])*+\""""
# Other linters' words for the same thing, which would otherwise do nothing, silently.
_FOREIGN = ("disable", "noqa", "nolint", "off", "skip", "suppress", "allow")
_EVERYWHERE = range(1 << 62)


class _Suppression(NamedTuple):
    name: str  # of a rule or a family, or "all"
    lines: range
    span: Span


class Suppressions:
    def __init__(self, texts: dict[str, str]) -> None:
        self._invalid: list[Finding] = []
        self._always_seen: list[_Suppression] = []
        self._used: set[_Suppression] = set()
        self._on_line: dict[tuple[str, int], list[_Suppression]] = {}
        self._wider: dict[str, list[_Suppression]] = {}
        for path, text in texts.items():
            text = re.sub(r"\r\n?", "\n", text)
            code = _code_lines(path, text)
            conditional = conditional_lines(code)
            for item in self._read(path, text.split("\n"), code):
                # Under other defines, code that this run did not see may need the comment.
                first = bisect_left(conditional, item.lines.start)
                if first == len(conditional) or conditional[first] not in item.lines:
                    self._always_seen.append(item)
                if len(item.lines) == 1:
                    self._on_line.setdefault((path, item.lines[0]), []).append(item)
                else:
                    self._wider.setdefault(path, []).append(item)

    def hide(self, item: Finding) -> bool:
        """Whether a comment covers the line on which a finding starts, or that on which it ends."""
        path, line, _, end_line, _ = item.span
        near = [
            *self._on_line.get((path, line), ()),
            *self._on_line.get((path, end_line), ()),
            *(wide for wide in self._wider.get(path, ()) if line in wide.lines),
        ]
        hiding = [one for one in near if one.name in (item.rule, item.family, "all")]
        self._used.update(hiding)
        return bool(hiding)

    def problems(self, ran: Callable[[Span, str], bool]) -> list[Finding]:
        """Comments that are wrong, and those that hid nothing from a rule that ran."""
        unused = [
            finding(
                "unused-suppression",
                item.span,
                f"there is no `{item.name}` finding here to ignore",
                "remove it from the comment",
            )
            for item in self._always_seen
            if item not in self._used and any(ran(item.span, rule) for rule in _rules(item.name))
        ]
        return self._invalid + [item for item in unused if not self.hide(item)]

    def _read(self, path: str, lines: list[str], code: list[str]) -> Iterator[_Suppression]:
        begun: list[tuple[list[str], Span]] = []
        for number, line in enumerate(lines, 1):
            for match in re.finditer(_DIRECTIVE, line) if "clcheck:" in line else ():
                if code[number - 1][match.start()] != " ":
                    continue  # in a string
                form = match[1]
                span = Span(path, number, match.start() + 1, number, match.end() + 1)
                if form == "ignore-end" and begun:
                    names, start = begun.pop()
                    yield from (
                        _Suppression(n, range(start.line, number + 1), start) for n in names
                    )
                    continue
                names = self._names(form, match[2], span)
                if form == "ignore-begin":
                    begun.append((names, span))
                    continue
                covered = range(number, number + 1)
                if form == "ignore-file":
                    covered = _EVERYWHERE
                elif form == "ignore-next-line" or not _has_code(code[number - 1]):
                    following = (n for n in range(number, len(lines)) if _has_code(code[n]))
                    target = next(following, number) + 1
                    covered = range(target, target + 1)
                yield from (_Suppression(name, covered, span) for name in names)
        for _, span in begun:
            self._refuse(span, "this block has no end", "close it with `// clcheck: ignore-end`")

    def _names(self, form: str, listed: str | None, span: Span) -> list[str]:
        """The valid names in a comment."""
        if form not in FORMS:
            hint = did_you_mean(form, FORMS)
            if hint or form.lower().startswith(("ignore", *_FOREIGN)):
                remedy = hint or "write `clcheck: ignore[RULE]`"
                self._refuse(span, f"`clcheck: {form}` means nothing", remedy)
            return []
        if form == "ignore-end":
            self._refuse(span, "there is no block to end", "open one with `ignore-begin[RULE]`")
            return []
        written = (listed or "").replace(",", " ").split()
        if not written:
            self._refuse(span, "this comment names no rule", f"write `clcheck: {form}[RULE]`")
        names = []
        for name in dict.fromkeys(written):
            try:
                check_rule_name(name)
                names.append(name)
            except ClcheckError as error:
                self._refuse(span, *str(error).rsplit("; ", 1))
        return names

    def _refuse(self, span: Span, message: str, remedy: str = "") -> None:
        self._invalid.append(finding("invalid-suppression", span, message, remedy))


def _code_lines(path: str, text: str) -> list[str]:
    """A file's lines, with spaces in place of the comments."""
    pattern = f"{_LITERAL}|({COMMENT})"
    if path.lower().endswith(PYTHON_SUFFIXES + C_SUFFIXES) or is_wrapped(text):
        # A kernel's comments stand in strings here, and `/*` may be a wildcard of the host's.
        pattern = rf"((?!/\*[.\"'])(?:{COMMENT})|#[^\n]*clcheck:.*|(?<!\S)# .*)"

    def blank(match: re.Match[str]) -> str:
        return re.sub(r"[^\n]", " ", match[0]) if match[1] else match[0]

    return re.sub(pattern, blank, text).split("\n")


def conditional_lines(code: list[str]) -> list[int]:
    """The numbers of the lines under an `#if`, other than an include guard."""
    found = []
    guards: list[bool] = []
    for number, line in enumerate(code, 1):
        if match := re.match(r"[\s\"']*#\s*(if|endif)(?:ndef\s+(\w+))?", line):
            if match[1] == "endif":
                del guards[-1:]
            else:
                following = "\n".join(code[number : number + 2])
                guard = match[2] and re.match(rf"\s*#\s*define\s+{match[2]}\b", following)
                guards.append(bool(guard))
        if not all(guards):
            found.append(number)
    return found


def _has_code(line: str) -> bool:
    """Quotes and `\\n` do not count, as the line may be one of a host file's literals."""
    return bool(line.replace("\\n", "").strip(" \t\"'\\"))


def _rules(name: str) -> list[str]:
    """The rules that a name stands for, but a driver's, which depend on the machine."""
    names = [name] if name in rule_names() else rule_names()
    return [
        rule
        for rule in names
        if name in (rule, page(rule).family, "all") and page(rule).family != "build"
    ]
