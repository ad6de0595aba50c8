"""Each kind of fault in many shapes, under the default rules. The programs are model-labelled.

In `shapes/`, a line `=== title | options` opens a program. A warning or an error, or one of its
notes, must point at each line marked `// !`. A program with no mark must get no finding at all.
"""

import re
from pathlib import Path

import pytest

from tests.helpers import is_serious, lint

PROGRAMS = [
    pytest.param(text, options, id=f"{path.stem}: {title.strip()}")
    for path in sorted(Path(__file__).with_name("shapes").iterdir())
    for title, options, text in re.findall(
        r"^=== ([^|\n]*)\|?([^\n]*)\n(.*?)(?=^===|\Z)", path.read_text("utf-8"), re.M | re.S
    )
]


@pytest.mark.parametrize(("text", "options"), PROGRAMS)
def test_shape(text, options):
    marked = {number for number, line in enumerate(text.split("\n"), 1) if "// !" in line}
    found = lint(text, options)
    said = [f"{it.span.line}: {it.severity} {it.rule}: {it.message}" for it in found]
    lines = [{place.span.line for place in (it, *it.notes)} for it in found if is_serious(it)]
    assert marked <= set().union(*lines), said
    assert all(marked & places for places in lines) if marked else not found, said
