"""Advice for FPGA compilers, as clang-tidy's `altera-*` checks give it. Off by default."""

import os
import re
from collections.abc import Iterator

from clcheck.analysis.usage import counted_loop
from clcheck.checks.registry import Context, rule
from clcheck.findings import Span
from clcheck.semantics import types as t
from clcheck.semantics.layout import arrange, layout_of
from clcheck.semantics.tree import Function, Loop, Node
from clcheck.semantics.unit import Unit
from clcheck.syntax.problems import Problem

MOST_UNROLLED = 100
WIDEST_ACCESS = 128  # bytes
_TAKEN_FILE_NAMES = ("kernel.cl", "verilog.cl", "vhdl.cl")
_IDS = (
    "get_global_id",
    "get_local_id",
    "get_group_id",
    "get_global_linear_id",
    "get_local_linear_id",
    "get_sub_group_local_id",
)


@rule("id-dependent-loop", Unit)
def id_dependent_loop(unit: Unit, ctx: Context) -> Iterator[Problem]:
    from clcheck.analysis.strides import varying_loops

    for kernel in unit.kernels:
        for loop in varying_loops(unit, kernel, ctx.program.launch(kernel.name)):
            yield Problem(
                loop.condition or loop.start,
                "how often this loop runs depends on the work-item",
                "loop to a bound that all work-items share, and test the id inside",
            )


@rule("kernel-file-name", Unit)
def kernel_file_name(unit: Unit, ctx: Context) -> Iterator[Problem]:
    for path in unit.stream.files:
        name = os.path.basename(path)
        if name.lower() in _TAKEN_FILE_NAMES:
            message = f"Intel's FPGA compiler names files of its own after `{name}`, and they clash"
            yield Problem(Span(path), message, "rename the file")


@rule("single-work-item-barrier", Unit)
def single_work_item_barrier(unit: Unit, ctx: Context) -> Iterator[Problem]:
    for kernel in unit.kernels:
        functions = unit.reachable(kernel)
        if any(f.broken or any(f.find(name) for name in _IDS) for f in functions):
            continue
        sizes = kernel.prototype.attributes.get("reqd_work_group_size", ())
        barriers = [c for f in functions for c in f.find("barrier") + f.find("work_group_barrier")]
        if barriers and all(size.value == 1 for size in sizes):
            yield Problem(
                kernel.prototype,
                f"kernel `{kernel.name}` asks for no work-item's id, but has a barrier",
                "remove the barrier, which keeps an FPGA compiler from pipelining the kernel",
                [(barriers[0], "the barrier is here")],
            )


@rule("struct-alignment", t.Struct)
def struct_alignment(struct: t.Struct, ctx: Context) -> Iterator[Problem]:
    layout = layout_of(struct, ctx.dialect.address_bits)
    if not layout or not layout.size or struct.name.endswith("(unnamed)"):
        return
    members = [
        m for field in struct.fields if (m := layout_of(field.type, ctx.dialect.address_bits))
    ]
    members.sort(key=lambda member: -member.alignment)
    tight = arrange(members, struct.is_union, struct.aligned).size
    best = min(1 << (layout.size - 1).bit_length(), WIDEST_ACCESS)
    if tight < layout.size and not any(field.aligned for field in struct.fields):
        yield Problem(
            struct.start,
            f"`{struct}` takes {layout.size} bytes, but would take {tight} in another order",
            "order the members from the most strictly aligned down, on the host too",
        )
    elif layout.alignment < best:
        yield Problem(
            struct.start,
            f"`{struct}` takes {layout.size} bytes but is aligned to {layout.alignment}, so it is "
            "loaded piece by piece",
            f"add `__attribute__((aligned({best})))`, on the host too",
        )


@rule("unroll-loops", Function)
def unroll_loops(function: Function, ctx: Context) -> Iterator[Problem]:
    for loop in function.find(Loop):
        if loop.condition and loop.condition.value == 0:
            continue  # `do { } while (0)` is no loop
        counted = counted_loop(loop)
        if loop.unroll is None:
            if not _has_loop(loop.body):
                wholly = counted and counted[1] <= MOST_UNROLLED
                help = f"put `#pragma unroll{'' if wholly else ' N'}` before it"
                yield Problem(loop.start, "this innermost loop is not unrolled", help)
        elif not re.search(r"\w", loop.unroll) and not function.broken:
            why = "its number of rounds is not a constant"
            if counted:
                why = f"it has {counted[1]:,} rounds"
            if not counted or counted[1] > MOST_UNROLLED:
                message = f"this loop is to be unrolled wholly, but {why}"
                yield Problem(loop.start, message, "give a factor: `#pragma unroll N`")


def _has_loop(body: Node) -> bool:
    loops = (node for node in body.walk() if type(node) is Loop)
    return any(not loop.condition or loop.condition.value != 0 for loop in loops)
