"""Python files as syntax trees, and the way back from a node to its place in the file."""

import ast
import codecs
import os
import re
import warnings
from functools import cached_property, lru_cache
from typing import NamedTuple

from clcheck.findings import Span
from clcheck.host.model import Load
from clcheck.project.embedded.text import Lines, Text, join, unescape, verbatim
from clcheck.project.paths import shown

FIELD = "\ue002"  # in the text of an f-string, it stands for one `{expression}`
_LITERAL = (
    r"#.*|(\b[A-Za-z]{1,2})?"
    r"""('''|\"\"\"|'|")((?:\\(?s:.)|(?!\2)(?s:.))*+)\2"""
)
_MOST_LEVELS = 6  # of folders above a file, in which its imports are looked for


class Module:
    """Raises SyntaxError if the text is not Python."""

    def __init__(self, path: str, text: str, cells: Text | None = None) -> None:
        """For a notebook, `cells` is the code in its JSON."""
        self.path = path
        self._file = text
        self._cells = cells
        # None of these changes moves a character.
        code = re.sub(r"\r(?!\n)", "\n", _without_foreign_bytes(cells.value if cells else text))
        self.code = code
        self.mentions_opencl = "opencl" in code or "OpenCL" in code
        self.sets_dtypes = "set_scalar_arg_dtypes" in code or "set_arg_types" in code
        self.may_yield = "yield" in code
        with warnings.catch_warnings(action="ignore"):
            try:
                self.tree = ast.parse(code)
            except SyntaxError:  # much OpenCL is of the time when `print` was a statement
                statement = r"(?m)^((?:[^#\n]*:)?[ \t]*)print (?![ \t]*[(=>])"
                self.tree = ast.parse(re.sub(statement, r"\1_   = ", code))

    @cached_property
    def nodes(self) -> list[ast.AST]:
        return list(ast.walk(self.tree))

    @cached_property
    def _starts(self) -> list[int]:
        return [*Lines(self.code).starts, len(self.code)]

    @cached_property
    def _lines(self) -> Lines:
        return Lines(self._file)

    def extent(self, node: ast.expr) -> tuple[int, int]:
        start = self._offset(node.lineno, node.col_offset)
        return start, self._offset(node.end_lineno or node.lineno, node.end_col_offset or 0)

    def _offset(self, line: int, column: int) -> int:
        """`ast` counts columns in bytes of UTF-8."""
        start = self._starts[line - 1]
        head = self.code[start : start + column]
        if head.isascii():
            return start + column
        return start + len(head.encode(errors="replace")[:column].decode(errors="ignore"))

    def written(self, start: int, end: int) -> Text:
        text = verbatim(self.code, start, end)
        return Text(text.value, self._cells.offsets[start:end]) if self._cells else text

    def span(self, node: ast.expr) -> Span:
        start, end = self.extent(node)
        if self._cells:
            start, end = self._cells.offsets[start], self._cells.offsets[end - 1] + 1
        return Span(self.path, *self._lines.at(start), *self._lines.at(end))

    def literal(self, node: ast.expr) -> Text:
        """`ast` gives no place within a string, so its adjacent pieces are read again."""
        pieces = []
        for match in re.compile(_LITERAL).finditer(self.code, *self.extent(node)):
            if match[2]:
                prefix = (match[1] or "").lower()
                piece = self.written(*match.span(3)).with_each(r"\r\n", lambda _: "\n")
                if "f" in prefix:
                    field = r"\{\{|\}\}|\{((?:[^{}]|\{[^{}]*\})*)\}"
                    piece = piece.with_each(field, lambda m: FIELD if m.lastindex else m[0][0])
                pieces.append(piece if "r" in prefix else unescape(piece, python=True))
        return join(pieces)


class Site(NamedTuple):
    """Where a value is written."""

    module: Module
    node: ast.expr
    label: str = ""  # what the host calls it there, if not the node's own text

    @property
    def span(self) -> Span:
        return self.module.span(self.node)

    @property
    def text(self) -> str:
        start, end = self.module.extent(self.node)
        return self.label or " ".join(self.module.code[start : min(end, start + 200)].split())


def expects_failure(items: list[ast.withitem]) -> bool:
    """Whether a `with` holds a test's wrong call, as under `pytest.raises` or `assertRaises`."""
    calls = (item.context_expr for item in items if isinstance(item.context_expr, ast.Call))
    names = (ast.unparse(call.func).rpartition(".")[2] for call in calls)
    return any(re.fullmatch(r"(assert_?)?raises(_?regexp?)?", name, re.I) for name in names)


def ends_in_failure(body: list[ast.stmt]) -> bool:
    """Whether a test's `try` fails the test unless the call before has raised an error."""
    last = ast.unparse(body[-1]) if isinstance(body[-1], ast.Raise | ast.Assert | ast.Expr) else ""
    return bool(re.match(r"raise AssertionError|assert False|(self|pytest)\.fail\(", last))


def _without_foreign_bytes(text: str) -> str:
    """In Shift-JIS and its like, the second byte of a letter may read as a backslash or a brace."""
    if text.isascii() or not re.search("[\udc80-\udcff]", text):
        return text
    declared = re.match(r"(?:[ \t\f]*(?:#.*)?\r?\n)??[ \t\f]*#.*?coding[:=][ \t]*([-\w.]+)", text)
    try:
        codec = codecs.lookup(declared[1] if declared else "latin-1").name
        letters = text.encode("utf-8", "surrogateescape").decode(codec)
        encoded = (letter.encode(codec) for letter in letters)
        data = b"".join(re.sub(rb"(?<=.)[\x00-\x7f]", b"_", each) for each in encoded)
        masked = data.decode("utf-8", "surrogateescape")
        text = masked if len(masked) == len(text) else text
    except (LookupError, ValueError):
        pass
    return re.sub("[^\x00-\x7f]", "_", text)


@lru_cache(maxsize=256)
def _parsed(path: str, text: str) -> Module | None:
    """Many hosts of one project import the same modules."""
    try:
        return Module(path, text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def find_module(name: str, level: int, importer: Module, load: Load) -> Module | None:
    """A module of the project itself. `level` is the number of dots before a relative name."""
    folder = os.path.dirname(os.path.abspath(importer.path))
    above = [folder]
    while len(above) < max(level, _MOST_LEVELS):
        above.append(os.path.dirname(above[-1]))
    if level:
        return module_at(os.path.join(above[level - 1], *filter(None, name.split("."))), load)
    # Only the folders that are no packages can be on the search path.
    roots = (root for root in above if root == folder or not _is_package(root, load))
    top, *rest = name.split(".")
    root = next((root for root in roots if module_at(os.path.join(root, top), load)), None)
    return module_at(os.path.join(root, top, *rest), load) if root else None


def _is_package(folder: str, load: Load) -> bool:
    return load(os.path.join(folder, "__init__.py")) is not None


def module_at(stem: str, load: Load) -> Module | None:
    for path in (os.path.join(stem, "__init__.py"), f"{stem}.py"):
        if (text := load(path)) is not None:
            return _parsed(shown(path), text)
    return None
