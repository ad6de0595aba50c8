"""Accesses to the host's buffers that contradict the kernel's own guards, such as `if (i < n)`."""

from collections.abc import Iterator

from clcheck.analysis.beliefs.axes import either_suffices, mixed_extents
from clcheck.analysis.beliefs.dimensions import open_dimensions
from clcheck.analysis.beliefs.inclusive import inclusive_ends
from clcheck.analysis.beliefs.lengths import ignored_lengths
from clcheck.analysis.beliefs.limits import Limit, use_of
from clcheck.analysis.beliefs.negative import negative_indices
from clcheck.analysis.beliefs.overshoot import overshoots
from clcheck.analysis.beliefs.unguarded import Unguarded, is_discarded, unguarded_accesses
from clcheck.analysis.witness import subjects
from clcheck.checks.registry import Context, rule
from clcheck.findings import BufferPicture, Touch
from clcheck.ir.sizes import nominal_size
from clcheck.semantics import tree as n
from clcheck.semantics import types as t
from clcheck.symbolic import algebra as al
from clcheck.symbolic import terms as tm
from clcheck.symbolic.terms import Term
from clcheck.symbolic.trace import Access, Region, Trace, call_notes
from clcheck.syntax.problems import Problem, Where

_LONGEST_FORMULA = 40  # characters, in a message


def written_test(trace: Trace, test: Term, otherwise: n.Node) -> n.Node:
    """Where a condition, or its opposite, stands in the source."""
    return trace.causes.get(test) or trace.causes.get(al.negate(test)) or otherwise


def sides_of(limit: Limit, ctx: Context) -> tuple[str, str]:
    """The coordinate and the first value that fails the test, in the author's words if possible."""
    causes = ctx.trace.causes
    node = causes.get(limit.test) or causes.get(al.negate(limit.test))
    node = n.as_written(node) if isinstance(node, n.Expr) else None
    if type(node) is n.Binary and node.op in ("<", "<=", ">", ">="):
        holds = limit.test in causes
        sides = [ctx.stream.text(node.left), ctx.stream.text(node.right)]
        coordinate, extent = sides if (node.op[0] == "<") == holds else sides[::-1]
        return coordinate, extent if (len(node.op) == 1) == holds else f"{extent} + 1"
    return repr(limit.coordinate), repr(al.plus(limit.extent, limit.slack))


def _element_size(access: Access, ctx: Context) -> int:
    type = access.region.type
    target = type.target if isinstance(type, t.Pointer) else type
    return nominal_size(target, ctx.dialect.address_bits) or 1


def _element(access: Access, limit: Limit, value: Term, ctx: Context) -> str:
    """What an access reaches when a coordinate has a value, and other ids and counters are 0."""
    verb, name = "writes" if access.changes else "reads", access.region.name
    if type(access.region.type) is t.Pointer and (use := use_of(ctx.trace, access, limit)):
        varying = [x for x in subjects(ctx.trace, use.rest) if x.mask & (tm.IDS | tm.COUNTERS)]
        rest = al.substitute(use.rest, dict.fromkeys(varying, tm.ZERO), tm.IDS | tm.COUNTERS)
        offset = al.add(al.mul(use.stride, value), rest)
        element = repr(al.div(offset, tm.const(_element_size(access, ctx))))
        if len(element) <= _LONGEST_FORMULA and not offset.mask & tm.LATE:
            return f"{verb} element `{element}` of `{name}`"
    return f"{verb} past that end of `{name}`"


def _belief(limit: Limit, access: Access, text: str, ctx: Context) -> tuple[Where, str]:
    return written_test(ctx.trace, limit.test, access.node), text


@rule("unguarded-access", Trace)
def unguarded_access(trace: Trace, ctx: Context) -> Iterator[Problem]:
    first: dict[Region, Unguarded] = {}
    for found in unguarded_accesses(trace):
        first.setdefault(found.access.region, found)
    # Reads that lack one test have one cause and one remedy. Each write does harm of its own.
    causes: dict[object, list[Unguarded]] = {}
    for region, found in first.items():
        causes.setdefault(region if found.access.changes else found.limit.test, []).append(found)
    for cause in causes.values():
        (access, limit, guarded), *others = cause
        is_meant = all(is_discarded(trace, found) for found in cause)
        names = ", ".join(f"`{other.access.region.name}`" for other in others)
        coordinate, end = sides_of(limit, ctx)
        reached = _element(access, limit, al.plus(limit.extent, limit.slack), ctx)
        yield Problem(
            access.node,
            f"`{ctx.stream.text(access.node)}` lacks the test that other accesses have: the "
            f"work-item whose `{coordinate}` is `{end}` {reached}"
            + f"; likewise for {names}"
            * bool(others),
            "clamp its index, or pad the buffer to whole work-groups"
            if is_meant
            else "move the access under the test, or clamp its index",
            [
                _belief(limit, guarded, "this expects work-items that have no element", ctx),
                (guarded.node, "and keeps them from this access"),
                *((other.access.node, "this read lacks it too") for other in others),
                *call_notes(access.at),
            ],
            severity="note" if is_meant else None,
        )


@rule("guard-off-by-one", Trace)
def guard_off_by_one(trace: Trace, ctx: Context) -> Iterator[Problem]:
    found = set()
    for access, limit, added, _, _ in overshoots(trace):
        if added is tm.ZERO and limit.test not in found:
            found.add(limit.test)
            coordinate = sides_of(limit, ctx)[0]
            yield Problem(
                written_test(trace, limit.test, access.node),
                f"this test lets `{coordinate}` equal the length `{limit.extent}`, and that "
                f"work-item {_element(access, limit, limit.extent, ctx)}",
                f"let only `{coordinate} < {limit.extent}` through",
                [(access.node, "the access is here"), *call_notes(access.at)],
            )
    for access, length, test in inclusive_ends(trace):
        if (test or length) not in found:
            found.add(test or length)
            what = "this loop runs up to" if test else "this index is clamped to"
            yield Problem(
                written_test(trace, test, access.node) if test else access.node,
                f"{what} the length `{length}`, which is one past the end of "
                f"`{access.region.name}` in that dimension",
                f"stop at `{length} - 1`",
                [(access.node, "the access is here")] * bool(test) + call_notes(access.at),
            )


def _rounds_macro(access: Access, added: Term, ctx: Context) -> str | None:
    """The macro in `for (k = 0; k < PER_ITEM; k++)`, if that loop adds a stride to the index.

    Such a macro is a tuning parameter, so the fault matters even while it is 1.
    """
    for loop in access.at.loops:
        test = loop.node.condition if isinstance(loop.node, n.Loop) else None
        if test and loop.bit & added.mask and type(test := n.as_written(test)) is n.Binary:
            if ctx.stream.macro(test.right.start) and not ctx.stream.macro(test.start):
                return ctx.stream.text(test.right)
    return None


@rule("index-past-guard", Trace)
def index_past_guard(trace: Trace, ctx: Context) -> Iterator[Problem]:
    found: set[object] = set()
    for access, limit, added, careful, is_latent in overshoots(trace):
        macro = _rounds_macro(access, added, ctx) if is_latent else None
        if is_latent and not macro:
            continue
        if added is tm.ZERO or (limit.test, careful and access.region) in found:
            continue
        found.add((limit.test, careful and access.region))
        coordinate, end = sides_of(limit, ctx)
        counters = [x for x in subjects(trace, added) if x.mask & tm.COUNTERS]
        step = al.substitute(added, dict.fromkeys(counters, tm.ONE))
        notes = [_belief(limit, access, f"this stops `{coordinate}` before `{end}`", ctx)]
        if careful and careful.node is not access.node:
            name = access.region.name
            notes.append((careful.node, f"this minds the edge, so `{name}` has no margin"))
        last = al.plus(limit.extent, limit.slack - 1)
        beyond = al.add(last, step) if step.lo > 0 else al.plus(last, 1)
        yield Problem(
            access.node,
            f"`{ctx.stream.text(access.node)}` adds to `{coordinate}` after it is tested: the last "
            f"work-item that passes {'writes' if access.changes else 'reads'} "
            f"`{access.region.name}` at position `{beyond}`"
            + f", as soon as `{macro}` is above 1"
            * is_latent,
            "test the index that is used, after the addition",
            notes + call_notes(access.at),
        )


@rule("unguarded-dimension", Trace)
def unguarded_dimension(trace: Trace, ctx: Context) -> Iterator[Problem]:
    for access, dimension, tested, reason, idle in open_dimensions(trace):
        coordinate = sides_of(tested, ctx)[0]
        notes = [_belief(tested, access, "this expects a launch that is rounded up", ctx)]
        message = (
            f"`{coordinate}` is tested, but nothing limits the id in dimension {dimension}: its "
            f"first spare work-item writes past the end of `{access.region.name}`"
        )
        if idle:
            notes.append(_belief(idle, access, reason, ctx))
        else:
            message += f"; {reason}"
        yield Problem(access.node, message, "test each dimension", notes + call_notes(access.at))
    for access, column, row in either_suffices(trace):
        yield Problem(
            written_test(trace, column.test, access.node),
            f"a work-item passes if it is within `{column.extent}` or within `{row.extent}`, and "
            f"one that is past the other {'writes' if access.changes else 'reads'} outside its "
            f"part of `{access.region.name}`",
            "stop each work-item that is past either end: exchange `&&` and `||`",
            [(access.node, "the access is here"), *call_notes(access.at)],
        )


@rule("mixed-up-dimensions", Trace)
def mixed_up_dimensions(trace: Trace, ctx: Context) -> Iterator[Problem]:
    for access, column, row in mixed_extents(trace):
        x, y, name = sides_of(column, ctx)[0], sides_of(row, ctx)[0], access.region.name
        if column.coordinate is row.coordinate:
            message = (
                f"`{x}` and `{y}` are both the id of dimension {row.id.dimension}, so this reaches "
                f"only the diagonal of `{name}`"
            )
            help = "take one of them from the other dimension"
        else:
            message = (
                f"`{x}` runs up to `{column.extent}`, but a row of `{name}` has `{row.extent}` "
                "elements here, which is right only if the two are equal"
            )
            help = f"make the rows `{column.extent}` long, or exchange the two tests"
        notes = [
            _belief(column, access, f"`{x}` is tested against `{column.extent}`", ctx),
            _belief(row, access, f"`{y}` is tested against `{row.extent}`", ctx),
        ]
        yield Problem(access.node, message, help, notes + call_notes(access.at))


@rule("ignored-length", Trace)
def ignored_length(trace: Trace, ctx: Context) -> Iterator[Problem]:
    for access, length, evidence, tested in ignored_lengths(trace):
        name = access.region.name
        message = f"`{length}` is never tested, so a spare work-item writes `{name}[{length}]`"
        notes: list[tuple[Where, str]] = [(evidence, f"`{length}` says where `{name}` ends")]
        if tested:
            message = (
                f"`{ctx.stream.text(access.node)}` is tested against `{tested.extent}`, and not "
                f"against `{length}`: if that is less, the last work-item that passes "
                f"{_element(access, tested, al.plus(tested.extent, -1), ctx)}"
            )
            notes.append(_belief(tested, access, "the test is here", ctx))
        help = f"test the index against `{length}`"
        yield Problem(access.node, message, help, notes + call_notes(access.at))


@rule("negative-index", Trace)
def negative_index(trace: Trace, ctx: Context) -> Iterator[Problem]:
    for access, witness, given in negative_indices(trace):
        name, element = access.region.name, witness.value // _element_size(access, ctx)
        values = "".join(f" and `{argument}` is {value}" for argument, value in given.items())
        who = f"work-item {witness.item.local[0] if witness.item else 0}"
        yield Problem(
            access.node,
            f"`{ctx.stream.text(access.node)}` {'writes' if access.changes else 'reads'} element "
            f"{element} of `{name}`{',' * bool(witness.when)}{witness.when}{values}",
            "test the index first, or clamp it; `select` evaluates both of its operands",
            call_notes(access.at),
            picture=BufferPicture(name, None, (Touch(who, element, access.changes),)),
        )
