"""The code in a Jupyter notebook, with each character's place in its JSON."""

import ast
import json
import re
import warnings
from collections.abc import Iterator

from clcheck.project.embedded.text import Candidate, Text, at, is_program, join, unescape, verbatim

_TOKEN = r'"((?:\\.|[^"\\])*+)"(\s*:)?|[\[\]{}]'
_CELL_DEPTH = 3  # the notebook, its list of cells, and one of them


def notebook_code(text: str) -> tuple[Text, list[Candidate]]:
    """Its Python, and the cells that are OpenCL C. Raises ValueError if it is no notebook."""
    data = json.loads(text)
    if not isinstance(data, dict) or not isinstance(data.get("cells"), list):
        raise ValueError("it has no list of cells")
    python, kernels = [], []
    for cell in _code_cells(text):
        if magic := re.match(r"\s*%%(\w+).*", cell.value):
            body = cell.part(magic.end())
            if not _is_python(_without_magics(body)) and is_program(body.value):
                kernels.append(Candidate(body))
                continue
        cell = _without_magics(cell)
        if cell.value and _is_python(cell):
            python += [cell, at("\n", cell.offsets[-1], cell.offsets[-1] + 1)]
        elif is_program(cell.value):
            raise ValueError("a cell with a kernel in it has a syntax error")
    return join(python), kernels


def _code_cells(text: str) -> Iterator[Text]:
    depth, key, kind = 0, "", ""
    lines: list[Text] = []
    for match in re.finditer(_TOKEN, text):
        if match[0] in "[{":
            depth += 1
        elif match[0] in "]}":
            if depth == _CELL_DEPTH:
                yield from [join(lines)] if kind == "code" else ()
                key, kind, lines = "", "", []
            depth -= 1
        elif match[2]:
            key = match[1] if depth == _CELL_DEPTH else key
        elif key == "cell_type":
            kind = match[1]
        elif key == "source":
            lines.append(unescape(verbatim(text, *match.span(1)), python=False))


def _without_magics(cell: Text) -> Text:
    """A line for IPython, such as `%load_ext` or `!pip`, becomes a `0` and a comment."""
    if _is_python(cell):
        return cell
    return Text(re.sub(r"(?m)^([ \t]*)[%!][%\w]", r"\g<1>0#", cell.value), cell.offsets)


def _is_python(cell: Text) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(cell.value)
    except (SyntaxError, ValueError):
        return False
    return True
