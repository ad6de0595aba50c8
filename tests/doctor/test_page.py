"""docs/troubleshooting.md explains every problem that the doctor can name."""

import ast
import re
from pathlib import Path

import clcheck.doctor
from clcheck.doctor.causes.kernels import _INTERPOSED

PAGE = (Path(__file__).parents[2] / "docs" / "troubleshooting.md").read_text()


def test_the_page_lists_every_kind():
    kinds = {"driver-crashes", "driver-hangs", *(f"interposed-{kind}" for kind in _INTERPOSED)}
    for path in Path(clcheck.doctor.__file__).parent.rglob("*.py"):
        source = path.read_text()
        kinds.update(re.findall(r'kind(?:, title)? = "([a-z]+-[a-z-]+)"', source))
        for call in ast.walk(ast.parse(source)):
            if isinstance(call, ast.Call) and getattr(call.func, "id", "") == "diagnosis":
                kinds.update(re.findall(r"(?<!f)'([a-z][a-z0-9-]+)'", ast.unparse(call.args[0])))
    assert len(kinds) > 45
    assert {kind for kind in kinds - {"ocl-icd"} if f"`{kind}`" not in PAGE} == set()


def test_its_index_leads_to_its_headings():
    headings = re.findall(r"^## (.*)", PAGE, re.MULTILINE)
    anchors = {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
    assert set(re.findall(r"\]\(#(.*?)\)", PAGE)) - anchors == set()
