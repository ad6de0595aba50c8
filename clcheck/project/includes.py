"""Which files include which, judged from their text alone.

This runs before the preprocessor and far faster, so it errs on the wide side: it takes every
branch of an `#if`, and reads a computed include as the file names that can be seen in it.
"""

import os
import re
from collections.abc import Iterable, Iterator
from functools import cache

from clcheck.errors import ClcheckError
from clcheck.files import read_text
from clcheck.project.kernel_text import DIRECTIVE, has_kernel, stringified_from, without_comments
from clcheck.project.paths import absolute, shown
from clcheck.project.program import Source

# `#include ...`, or a macro that ends in a file's name, which is there to be included.
_MENTION = (
    r"#[ \t]*(?:include\b[ \t]*(?=(.{0,400}))"
    r'|define[ \t]+\w+[ \t]+([^\n.]{0,200}(?:\.\.?/[^\n.]{0,200})*\.(?:cl|clh|h|inc|opencl)[">)]))'
)


class Includes:
    """The include graph around some files. Every path here is absolute."""

    def __init__(self, texts: dict[str, str]) -> None:
        """`texts` stand in for the files on disk."""
        self.given = texts
        self.deleted: set[str] = set()  # files that are gone, and may still be included
        self._folders: list[str] = []
        self._direct: dict[str, dict[str, int]] = {}
        self._forms: dict[str, str] = {}
        self._unwrapped: dict[str, Source] = {}
        self._found: dict[tuple[str, str], str | None] = {}
        self._names = cache(lambda path: defined_names(self.text(path)))
        self._givers = cache(self._find_givers)

    def search(self, folders: Iterable[str]) -> None:
        """Look for includes in these folders too."""
        if new := [path for path in map(absolute, folders) if path not in self._folders]:
            self._folders += dict.fromkeys(new)
            self._direct.clear()
            self._found.clear()
            self._givers.cache_clear()

    def text(self, path: str, *, strict: bool = False) -> str:
        """Empty for an unreadable file, unless `strict`. The check itself reports those."""
        try:
            return self.given[path] if path in self.given else read_text(shown(path))
        except ClcheckError:
            if strict:
                raise
            return ""

    def form(self, path: str) -> str:
        if path not in self._forms:
            self._forms[path] = _form(self.text(path))
        return self._forms[path]

    def source(self, path: str) -> Source:
        """A file as a part of a program: unwrapped, if it is one C++ string."""
        if self.form(path) != "wrapped":
            return Source(shown(path), self.given.get(path))
        if path not in self._unwrapped:
            from clcheck.project.embedded import unwrap

            self._unwrapped[path] = unwrap(shown(path), self.text(path))
        return self._unwrapped[path]

    def code(self, path: str) -> str:
        """The text that a driver is given of a file."""
        return self.source(path).text or self.text(path)

    def named_in(self, text: str, path: str) -> list[str]:
        """The files that a text in the file at `path` includes."""
        found = (self.find(name, os.path.dirname(path)) for name, _ in mentions(text))
        return [target for target in found if target]

    def direct(self, path: str) -> dict[str, int]:
        """The files that one includes, each with the offset at which it first does."""
        if path not in self._direct:
            folder, text = os.path.dirname(path), self.text(path)
            self._forms[path] = _form(text)
            found = self._direct[path] = {}
            for name, offset in mentions(text):
                if (target := self.find(name, folder)) and target != path:
                    found.setdefault(target, offset)
        return self._direct[path]

    def reached(self, paths: Iterable[str]) -> set[str]:
        """These files, and all that they include at any depth."""
        seen = set(paths)
        waiting = list(seen)
        while waiting:
            new = self.direct(waiting.pop()).keys() - seen
            seen |= new
            waiting += new
        return seen

    def includers(self, paths: Iterable[str]) -> dict[str, list[str]]:
        """For each file included on the way from these, the files that include it directly."""
        above: dict[str, list[str]] = {}
        for path in sorted(self.reached(paths)):
            for target in self.direct(path):
                above.setdefault(target, []).append(path)
        return above

    def fragments(self, files: list[str], others: Iterable[str] = ()) -> set[str]:
        """Those of the files that are only parts of other programs, or of the `others`."""
        above = self.includers([*files, *others])
        roots = [path for path in files if path not in above]
        # Files that only include one another still have to be checked somehow.
        reached = self.reached([*roots, *others])
        included = (path for path in files if path in above and path in reached)
        # A file whose includer is itself included counts as a part, since the names that it
        # inherits are not all known.
        return {
            path
            for path in included
            if any(includer in above for includer in above[path])
            or not self._stands_alone(path, above[path])
        }

    def _stands_alone(self, path: str, includers: list[str]) -> bool:
        """Whether a file has a kernel, and uses no name that only its includers define."""
        code = without_comments(self.text(path))
        if not has_kernel(code):
            return False
        own = self.reached([path])
        words = set(re.findall(r"\w+", code))
        for includer in includers:
            offset, givers = self.direct(includer)[path], self._givers(includer)
            needed = {
                word
                for word in words & givers.keys()
                if any(at < offset and file not in own for at, file in givers[word])
            }
            # A macro that both define is a default which the includer overrides.
            if needed and needed.difference(
                defined_names(code, macros=False), *map(self._names, own - {path})
            ):
                return False
        return True

    def _find_givers(self, includer: str) -> dict[str, list[tuple[int, str | None]]]:
        """For each name, in order: the offset from which a file has it, and the included file that
        defines it. None is the file itself."""
        givers: dict[str, list[tuple[int, str | None]]] = {}
        text, done, seen = self.text(includer), 0, set[str]()
        for included, offset in self.direct(includer).items():
            for name in defined_names(text[done:offset]):
                givers.setdefault(name, []).append((offset - 1, None))
            for file in self.reached([included]) - seen:
                seen.add(file)
                for name in self._names(file):
                    givers.setdefault(name, []).append((offset, file))
            done = offset
        return givers

    def find(self, name: str, folder: str) -> str | None:
        if (name, folder) not in self._found:
            places = (os.path.join(place, name) for place in (folder, *self._folders, ""))
            paths = map(absolute, places)
            known = (p for p in paths if p in self.given or p in self.deleted or os.path.isfile(p))
            found = next(known, None)
            self._found[name, folder] = found
        return self._found[name, folder]


def _form(text: str) -> str:
    """`wrapped` in a string, `marked` in a way that a template may be, or else `plain`."""
    if is_wrapped(text):
        return "wrapped"
    # Separate searches are far quicker than one alternation, since each starts with a literal.
    marks = [r"\$\{", r"@\w+@", r"%(?:\(\w+\)\w| ?for\b| ?if\b|s\s)"]
    marks += [r"\{[%{][- #^/repw]", r"<[%?#]", r"#(?:end |foreach|set)", r"\ndnl ", r"define\(`"]
    return "marked" if any(re.search(mark, text) for mark in marks) else "plain"


def is_wrapped(text: str) -> bool:
    """Whether a file is one C++ string, for the host to include."""
    if stringified_from(text) is not None:
        return True
    if 'R"' not in text and '\\n"' not in text:
        return False
    return re.match(r'(?:\s+|//.*|/\*(?s:.*?)\*/)*+(?:R"[^\s()]*\(|".*\\n")', text) is not None


def mentions(text: str) -> Iterator[tuple[str, int]]:
    """The names of the files that a text may include, each with its offset."""
    for match in re.finditer(_MENTION, text):
        start = match.start()
        if not _is_directive(text, start):
            continue
        operand = (match[1] or match[2] or "").replace('\\"', '"')  # as a host's string has it
        if match[1] and operand[0] in '"<':
            yield re.split(r'[">]', operand[1:])[0].replace("\\", "/"), start
        else:
            yield from ((name, start) for name in file_names(operand))


def _is_directive(text: str, start: int) -> bool:
    """Whether a `#` opens a line of code, be that in a host's string."""
    before = text[text.rfind("\n", 0, start) + 1 : start].strip()
    if before and (before.startswith("//") or not before.endswith(('"', "'", "(", "\\n", "*/"))):
        return False
    if text.rfind("/*", 0, start) <= text.rfind("*/", 0, start) or text.find("*/", start) < 0:
        return True
    return without_comments(text[: start + 1]).endswith("#")


def file_names(text: str) -> Iterator[str]:
    """For `M2S(ROOT/sub/a.cl)`: `ROOT/sub/a.cl`, `sub/a.cl` and `a.cl`, as ROOT may be a macro."""
    for word in re.findall(r"[\w./+-]+", text[:400]):
        parts = word.split("/")
        if "." in parts[-1]:
            yield from ("/".join(parts[n:]) for n in range(len(parts)) if parts[n])


def defined_names(text: str, *, macros: bool = True) -> set[str]:
    """Roughly the names that a text defines: its macros, and what is named outside braces."""
    code = without_comments(text)
    names = set(re.findall(r"#[ \t]*define[ \t]+(\w+)", code)) if macros else set()
    for enumerators in re.findall(r"enum\b[^{;]{0,200}\{([^{}]*)\}", code):
        names.update(re.findall(r"\b[A-Za-z_]\w*", enumerators))
    depth = 0
    for piece in re.split(r"([{}])", re.sub(DIRECTIVE, "", code)):
        if piece in ("{", "}"):
            depth = max(0, depth + (1 if piece == "{" else -1))
        elif depth == 0:
            bare = re.sub(r"\([^()]*\)", "(", piece) + "{"
            names.update(re.findall(r"\b([A-Za-z_]\w*)\s*[(=;\[{]", bare))
    return names
