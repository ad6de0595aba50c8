"""NVIDIA's figures, replayed by the stub. What launches was measured on an H100 with driver 580."""

import pytest

from clcheck.devices.builds import build_programs
from clcheck.project.launches import Launch
from clcheck.project.program import Program, Source

LOG = """\
(): Warning: Function k is a kernel, so overriding noinline attribute. The function may be inlined.

ptxas info    : 0 bytes gmem
ptxas info    : Compiling entry function 'k' for 'sm_90a'
ptxas info    : Function properties for k
ptxas         .     {stack} bytes stack frame, 1548 bytes spill stores, 1564 bytes spill loads
ptxas info    : Used {registers} registers, used 0 barriers
ptxas info    : Function properties for helper
ptxas         .     0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads
"""


@pytest.fixture
def build(machine, monkeypatch):
    machine.install("stub")
    monkeypatch.setenv("STUB", "nvidia")

    def build(text="kernel void k(void) {}", *, registers=10, stack=744, local=1, group=32):
        monkeypatch.setenv("STUB_LOG", LOG.format(registers=registers, stack=stack))
        monkeypatch.setenv("STUB_LOCAL", str(local))
        launches = (("*", Launch((group,))),)
        return build_programs([Program("k.cl", (Source("k.cl", text),), launches=launches)]).builds[
            0
        ]

    return build


def test_resources_come_from_the_log(build):
    built = build(registers=255)
    assert (built.status, built.options) == ("ok", "-cl-nv-verbose")
    assert built.kernels == (("k", 256, 0, 744, 255, 1548),)


@pytest.mark.parametrize(("registers", "launches"), [(64, 1024), (67, 896), (97, 512)])
def test_registers_limit_the_work_group(build, registers, launches):
    built = build(registers=registers, group=1024)
    assert built.kernels[0].work_group_size == launches
    assert (f"each uses {registers} registers" in built.reason) == (launches < 1024)


@pytest.mark.parametrize(
    ("figures", "status"),
    [({"local": 49156}, "ok"), ({"local": 131088}, "suspect"), ({"stack": 4000000}, "suspect")],
)
def test_memory_against_its_limits(build, figures, status):
    assert build(**figures).status == status


def test_program_without_kernels_is_not_asked_for_their_names(build, monkeypatch):
    monkeypatch.setenv("STUB_KERNELS", "")
    assert build("int f(void) { return 1; }").status == "ok"
