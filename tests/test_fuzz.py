from pathlib import Path

from scripts.fuzz_front_end import faults
from tests.helpers import lint


def test_mangled_kernels_give_findings_and_nothing_worse():
    kernels = [path.read_text() for path in sorted(Path(__file__).parent.glob("cases/*/*.cl"))]
    assert list(faults(kernels, 3000, seed=1)) == []


def test_a_superscript_before_a_name():
    assert [found.rule for found in lint("int ²x;")] == ["stray-character"]
