"""Each kind of fault in many shapes, under the default rules. The programs are model-labelled.

In `shapes/`, a line `=== title | options` opens a program. A warning or an error, or one of its
notes, must point at each line marked `// expect: rule-name`, under that rule. A program with no
mark must get no finding at all.
"""

import re
from pathlib import Path

import pytest

from tests.helpers import expected_in, is_serious, lint, serious_places

PROGRAMS = [
    pytest.param(text, options, id=f"{path.stem}: {title.strip()}")
    for path in sorted(Path(__file__).with_name("shapes").iterdir())
    for title, options, text in re.findall(
        r"^=== ([^|\n]*)\|?([^\n]*)\n(.*?)(?=^===|\Z)", path.read_text("utf-8"), re.M | re.S
    )
]


@pytest.mark.parametrize(("text", "options"), PROGRAMS)
def test_shape(text, options):
    wanted, found = expected_in(text), lint(text, options)
    said = [f"{it.span.line}: {it.severity} {it.rule}: {it.message}" for it in found]
    assert wanted <= serious_places(found), said
    if wanted:
        assert all(wanted & serious_places([it]) for it in found if is_serious(it)), said
    else:
        assert not found, said
