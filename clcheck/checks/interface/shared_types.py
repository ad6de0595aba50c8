"""Members and padding that the host may see differently, in types that cross to a kernel."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from clcheck.analysis.shared_types import Crossing, Padding, SharedTypes, gaps, shared_types
from clcheck.analysis.spelling import token_before, tokens_from
from clcheck.checks.grouping import MOST_NOTES
from clcheck.checks.registry import Context, rule
from clcheck.findings import Fix, Span
from clcheck.semantics import types as t
from clcheck.semantics.layout import size_of
from clcheck.semantics.unit import Unit
from clcheck.syntax.problems import Problem, Tokens, Where

if TYPE_CHECKING:
    from clcheck.analysis.host_layouts import Comparison


def _shared(ctx: Context) -> SharedTypes:
    found = shared_types(ctx.unit)
    # The front end has said what is wrong with these, which are passed by value.
    refused = {it.span for it in ctx.unit.findings if it.rule == "kernel-parameter"}
    if refused:
        for struct, way in list(found.structs.items()):
            if ctx.stream.span(way.parameter) in refused:
                del found.structs[struct]
    return found


def _fields(ctx: Context) -> list[tuple[t.Struct, t.Field, t.Type, Crossing]]:
    """Each member of a shared struct, with its type or that of its elements."""
    return [
        (struct, field, t.innermost(field.type), crossing)
        for struct, crossing in ctx.shared(_shared).structs.items()
        for field in struct.fields
    ]


def _buffers(ctx: Context, wanted: Callable[[t.Type], bool]) -> list[tuple[Crossing, t.Type]]:
    crossings = ctx.shared(_shared).crossings
    elements = [(crossing, t.innermost(crossing.type)) for crossing in crossings if crossing.space]
    return [(crossing, element) for crossing, element in elements if wanted(element)]


def _way(crossing: Crossing) -> tuple[Where, str]:
    return crossing.parameter, f"the host passes it to kernel `{crossing.kernel.name}` here"


def _retype(ctx: Context, field: t.Field, name: str) -> Fix | None:
    """Spell a member's type anew, if its specifiers hold nothing but that type's name."""
    specifiers = Tokens(field.type_start, field.type_end)
    words = (ctx.stream.written(specifiers) or "").split()
    plain = len(words) == 1 or (len(words) == 2 and words[0] == "enum")
    if not plain or (isinstance(field.type, t.Array) and ctx.stream.token(field.end + 1) != "["):
        return None
    return ctx.fix(f"store it as `{name}`", (specifiers, name), safe=False)


@rule("shared-enum", Unit)
def shared_enum(unit: Unit, ctx: Context) -> Iterator[Problem]:
    why = "whose size each compiler chooses for itself"
    for struct, field, type, crossing in ctx.shared(_fields):
        if isinstance(type, t.Enum):
            stored = "int" if type.size == 4 else str(type.plain)
            yield Problem(
                field,
                f"member `{field.name}` of `{struct}` is an enum, {why}",
                f"declare it `{stored}` here and `cl_{stored}` on the host; the enum can still "
                "name its values",
                [_way(crossing)],
                _retype(ctx, field, stored),
            )
    for crossing, type in _buffers(ctx, lambda type: isinstance(type, t.Enum)):
        yield Problem(
            crossing.parameter,
            f"buffer `{crossing.parameter.name}` holds the enum `{type}`, {why}",
            "make it a buffer of `int`, and of `cl_int` on the host",
        )


def _is_unsized(type: t.Type) -> bool:
    return type is t.BOOL or t.is_address_sized(type.value if isinstance(type, t.Atomic) else type)


def _unsized(type: t.Type) -> tuple[str, str]:
    """Why the type's size is open, and a type to take its place."""
    if type is t.BOOL:
        return "whose size each compiler chooses for itself", "uchar"
    fixed = "long" if isinstance(type, t.Scalar) and type.signed else "ulong"
    return "which is 4 bytes on some devices and hosts and 8 on others", fixed


@rule("shared-unsized-type", Unit)
def shared_unsized_type(unit: Unit, ctx: Context) -> Iterator[Problem]:
    for struct, field, type, crossing in ctx.shared(_fields):
        if _is_unsized(type):
            why, fixed = _unsized(type)
            yield Problem(
                field,
                f"member `{field.name}` of `{struct}` has type `{type}`, {why}",
                f"declare it `{fixed}` here and `cl_{fixed}` on the host",
                [_way(crossing)],
                None if isinstance(type, t.Atomic) else _retype(ctx, field, fixed),
            )
    for crossing, type in _buffers(ctx, _is_unsized):
        why, fixed = _unsized(type)
        yield Problem(
            crossing.parameter,
            f"buffer `{crossing.parameter.name}` holds `{type}`, {why}",
            f"make it a buffer of `{fixed}`, and of `cl_{fixed}` on the host",
        )


@rule("shared-pointer", Unit)
def shared_pointer(unit: Unit, ctx: Context) -> Iterator[Problem]:
    virtual_memory = ctx.dialect.version >= 200
    for struct, field, type, crossing in ctx.shared(_fields):
        if isinstance(type, t.Pointer) and (
            not virtual_memory or type.space in (t.LOCAL, t.PRIVATE, t.CONSTANT)
        ):
            yield Problem(
                field,
                f"member `{field.name}` of `{struct}` is a pointer, and the host has no device "
                "address to put in it",
                "pass the buffer as an argument of its own, and store an index into it here",
                [_way(crossing)],
            )


def _is_vector3(type: t.Type) -> bool:
    return isinstance(type, t.Vector) and type.length == 3


def _host_agrees(struct: t.Struct, ctx: Context) -> bool:
    """Whether the host's headers, or the records in its launches, show that it reads the struct."""
    if ctx.program.host_headers:
        return struct in ctx.shared(_comparison).agreed
    return bool(ctx.program.host.launches) and struct in ctx.shared(_launched_alike)


def _launched_alike(ctx: Context) -> set[t.Type]:
    """The structs for which every launch is seen to pass a record of the same layout."""
    from clcheck.host.structs.compare import compare_data

    alike: dict[t.Type, bool] = {}
    for kernel, parameter, type, *_ in ctx.shared(_shared).crossings:
        for launch in ctx.program.host.launches:
            if launch.kernel == kernel.name and isinstance(type, t.Struct):
                argument = launch.argument(kernel.parameters.index(parameter))
                value = argument and argument.value
                data = getattr(value, "element", None) or getattr(value, "type", None)
                same = data and not compare_data(ctx.unit, type, data, Span(""))
                alike[type] = alike.get(type, True) and bool(same)
    return {type for type, same in alike.items() if same}


@rule("shared-vector3", Unit)
def shared_vector3(unit: Unit, ctx: Context) -> Iterator[Problem]:
    found: dict[t.Struct, list[t.Field]] = {}
    for struct, field, type, _ in ctx.shared(_fields):
        if _is_vector3(type):
            found.setdefault(struct, []).append(field)
    for struct, (first, *others) in found.items():
        if _host_agrees(struct, ctx):
            continue
        type = t.innermost(first.type)
        assert isinstance(type, t.Vector)
        element, size = type.element, type.element.size
        notes: list[tuple[Where, str]] = [(f, f"`{f.name}` is as wide") for f in others]
        yield Problem(
            first,
            f"member `{first.name}` of `{struct}` is a `{type}`, which takes {4 * size} bytes, "
            f"not {3 * size}",
            f"write `{element}4` to show its size, or `{element}[3]` with `vload3` if the host "
            "packs three values",
            [*notes, _way(ctx.shared(_shared).structs[struct])],
        )


@rule("vector3-buffer", Unit)
def vector3_buffer(unit: Unit, ctx: Context) -> Iterator[Problem]:
    for crossing, type in _buffers(ctx, _is_vector3):
        assert isinstance(type, t.Vector)
        size = type.element.size
        yield Problem(
            crossing.parameter,
            f"the elements of `{crossing.parameter.name}` are {4 * size} bytes apart, "
            f"not {3 * size}",
            f"if the host packs three values, take `{type.element} *` and use `vload3`; if not, "
            f"`{type.element}4 *` shows the stride",
        )


@rule("hidden-padding", Unit)
def hidden_padding(unit: Unit, ctx: Context) -> Iterator[Problem]:
    for struct, crossing in ctx.shared(_shared).structs.items():
        found = gaps(struct, ctx.dialect.address_bits)
        found = [gap for gap in found if not _said_elsewhere(gap.cause)]
        if not found or _host_agrees(struct, ctx):
            continue
        first = next((gap for gap in found if gap.fragile), found[0])
        others = [gap for gap in found if gap != first][:MOST_NOTES]
        notes: list[tuple[Where, str]] = [
            (gap.before or struct.fields[-1], _padding(gap, "it")) for gap in others
        ]
        if any(gap.before is None for gap in found):
            size = size_of(struct, ctx.dialect.address_bits)
            notes.append((_closing_brace(struct, ctx), f"that makes it {size} bytes in all"))
        yield Problem(
            first.before or struct.fields[-1],
            _padding(first, f"`{struct}`") + _who_differs(first),
            "fill the gap with a named member on both sides, or order the members from the most "
            "strictly aligned down"
            if first.before
            else "fill it with a named member on both sides",
            [*notes, _way(crossing)],
            _fill(struct, found, ctx),
            None if first.fragile else "note",
        )


def _said_elsewhere(cause: t.Type) -> bool:
    """Whether the type that causes padding has its own finding, whose fix changes the padding."""
    return _is_unsized(cause) or _is_vector3(cause) or isinstance(cause, t.Pointer)


def _padding(gap: Padding, struct: str) -> str:
    place = "at its end"
    if gap.before:
        place = f"before `{gap.before.name}`" if gap.before.name else "before this member"
    return f"{struct} has {gap.size} byte{'s' * (gap.size > 1)} of hidden padding {place}"


def _who_differs(gap: Padding) -> str:
    if not gap.fragile:
        return ", which a packed host type, such as NumPy's default, lacks"
    if isinstance(gap.cause, t.Vector):
        return f", which the host lacks unless it too aligns a `{gap.cause}` to {gap.alignment}"
    return f", which a host that aligns `{gap.cause}` to 4, such as 32-bit Linux, lacks"


def _closing_brace(struct: t.Struct, ctx: Context) -> int:
    after = tokens_from(ctx.stream, struct.fields[-1].end)
    return next((position for token, position in after if token == "}"), struct.start)


def _fill(struct: t.Struct, found: list[Padding], ctx: Context) -> Fix | None:
    """Name each gap. That is unsafe only because it shifts the values of an initializer list."""
    if struct.is_union:
        return None
    changes: list[tuple[int, str]] = []
    firsts = {field.type_start: field for field in reversed(struct.fields)}  # of `int a, b;`
    for gap in found:
        name = f"pad{gap.offset}"
        before = gap.before.type_start if gap.before else _closing_brace(struct, ctx)
        if name in struct.members or firsts.get(before) is not gap.before:
            return None
        # After a directive, the `;` before may be under a condition that this member is not under.
        if token_before(ctx.stream, before) != ";":
            return None
        changes.append((before - 1, f"; uchar {name}[{gap.size}];"))
    return ctx.fix("fill the padding with named members", *changes, safe=False)


def _comparison(ctx: Context) -> "Comparison":
    from clcheck.analysis.host_layouts import compare_program
    from clcheck.host.structs.abis import ABIS
    from clcheck.host.structs.headers import program_headers
    from clcheck.host.structs.shapes import DeviceShapes

    ctx.files_read.update(ctx.program.host_headers)
    headers = program_headers(ctx.program, tuple(ABIS))
    ctx.files_read.update(headers.files)
    return compare_program(DeviceShapes(ctx.unit), ctx.shared(_shared), headers)


@rule("host-layout-mismatch", Unit)
def host_layout_mismatch(unit: Unit, ctx: Context) -> list[Problem]:
    return ctx.shared(_comparison).layouts if ctx.program.host_headers else []


@rule("host-enum-mismatch", Unit)
def host_enum_mismatch(unit: Unit, ctx: Context) -> list[Problem]:
    return ctx.shared(_comparison).enumerators if ctx.program.host_headers else []


@rule("host-type-skipped", Unit)
def host_type_skipped(unit: Unit, ctx: Context) -> list[Problem]:
    return ctx.shared(_comparison).skipped if ctx.program.host_headers else []
