"""Memory use that is slow on GPUs. The whole family is off by default."""

from collections.abc import Iterator
from math import gcd
from typing import TYPE_CHECKING

from clcheck.analysis.usage import changed_variables, counted_loop, holder, names_in
from clcheck.checks.registry import Context, rule
from clcheck.semantics import types as t
from clcheck.semantics.layout import size_of
from clcheck.semantics.tree import (
    AddressOf,
    Asm,
    Assign,
    Binary,
    Call,
    Cast,
    Deref,
    Expr,
    Function,
    Increment,
    Index,
    Loop,
    Member,
    Name,
    Node,
    Swizzle,
    Symbol,
    Variable,
)
from clcheck.semantics.unit import Unit
from clcheck.syntax.problems import Problem, Where

if TYPE_CHECKING:
    from clcheck.analysis.strides import Stride

CACHE_LINE = 64  # bytes; neighbours this far apart share no memory transaction
BANKS, BANK_WIDTH = 32, 4
REGISTER_BYTES = 1024  # about all the registers that any GPU gives one work-item


def _strides(ctx: Context) -> "list[list[Stride]]":
    from clcheck.analysis.strides import strides

    unit = ctx.unit
    return [strides(unit, kernel, ctx.program.launch(kernel.name)) for kernel in unit.kernels]


def _by_buffer(accesses: "list[Stride]") -> "list[tuple[Stride, list[tuple[Where, str]]]]":
    """The first access to each buffer, with a few of the others as notes."""
    groups: dict[str, dict[Node, Stride]] = {}
    for access in accesses:
        groups.setdefault(access.buffer, {}).setdefault(access.node, access)
    return [
        (first, [(other.node, "and here") for other in others[:3]])
        for first, *others in (list(group.values()) for group in groups.values())
    ]


@rule("uncoalesced-access", Unit)
def uncoalesced_access(unit: Unit, ctx: Context) -> Iterator[Problem]:
    for accesses in ctx.shared(_strides):
        scattered = [
            access
            for access in accesses
            if access.space == t.GLOBAL
            and (access.by_argument or abs(access.step or 0) >= max(CACHE_LINE, 2 * access.size))
        ]
        for access, notes in _by_buffer(scattered):
            apart = f"{abs(access.step)} bytes" if access.step else "a whole row"
            yield Problem(
                access.node,
                f"neighbouring work-items {'write' if access.writes else 'read'} `{access.buffer}` "
                f"{apart} apart, so each needs a memory transaction of its own",
                "let `get_global_id(0)` run along the last index, or keep an array for each member",
                notes,
            )


def _conflict(access: "Stride") -> int:
    """The degree of an access's bank conflict: 1 for none, 32 if all lanes hit one bank."""
    step = abs(access.step or 0)
    if access.space != t.LOCAL or not step or step % BANK_WIDTH:
        return 1
    return gcd(step // BANK_WIDTH, BANKS) // max(access.size // BANK_WIDTH, 1)


@rule("bank-conflict", Unit)
def bank_conflict(unit: Unit, ctx: Context) -> Iterator[Problem]:
    for accesses in ctx.shared(_strides):
        for access, notes in _by_buffer([access for access in accesses if _conflict(access) > 1]):
            yield Problem(
                access.node,
                f"neighbouring work-items use `{access.buffer}` {abs(access.step or 0)} bytes "
                f"apart, which is a {_conflict(access)}-way bank conflict",
                "add one element to each row, or let neighbours use neighbouring elements",
                notes,
            )


@rule("large-private-array", Variable)
def large_private_array(variable: Variable, ctx: Context) -> Iterator[Problem]:
    if variable.scope == "block" and variable.place & t.PRIVATE:
        size = size_of(variable.type, ctx.dialect.address_bits) or 0
        if size > REGISTER_BYTES:
            yield Problem(
                variable,
                f"`{variable.name}` takes {size:,} bytes in each work-item, too many for registers",
                "make it smaller, or keep it in `__local` or `__constant` memory",
            )


@rule("dynamic-private-index", Function)
def dynamic_private_index(function: Function, ctx: Context) -> Iterator[Problem]:
    unrolled = {counted[0] for loop in function.find(Loop) if (counted := counted_loop(loop))}
    reported: set[Symbol | None] = {None}
    for index in function.find(Index):
        if isinstance(index.base.type, t.Array) and index.place & t.PRIVATE:
            array = holder(index)
            if array not in reported and not _is_static(index.index, unrolled, function):
                assert array
                reported.add(array)
                yield Problem(
                    index,
                    f"this index is not known when compiling, so `{array.name}` cannot stay in "
                    "registers",
                    "index it by constants or by counters of fixed loops, or use `select`",
                )


def _is_static(index: Expr, counters: set[Variable], function: Function) -> bool:
    """Whether an index is a constant once the loops of fixed length are unrolled."""
    pending, seen = [index], set(counters)
    for expr in pending:
        if expr.value is not None or expr.type.is_unknown:
            continue
        if type(expr) is Name and type(variable := expr.symbol) is Variable:
            if variable not in seen:
                if not variable.init or variable in changed_variables(function):
                    return False
                seen.add(variable)
                pending.append(variable.init)
        elif expr.place or not expr.parts or type(expr) is Call:
            return False
        else:
            pending += [child for child in expr.children() if isinstance(child, Expr)]
    return True


def _buffers(function: Function) -> list[tuple[Variable, t.Pointer]]:
    types = [(parameter, parameter.type) for parameter in function.parameters]
    return [
        (p, type) for p, type in types if isinstance(type, t.Pointer) and type.space == t.GLOBAL
    ]


def _maybe_written(function: Function, ctx: Context) -> set[Symbol]:
    """The buffer parameters that are written through, or handed to what might."""
    if "written buffers" not in function.facts:
        open_to_writes = {p for p, type in _buffers(function) if not type.place & t.CONST}
        uses = [name for name in names_in(function.body) if name.symbol in open_to_writes]
        function.facts["written buffers"] = {n.symbol for n in uses if not _only_reads(n, ctx)}
    written: set[Symbol] = function.facts["written buffers"]
    return written


def _only_reads(use: Expr, ctx: Context) -> bool:
    """Follow a pointer up the tree, through arithmetic and the lvalues that it leads to."""
    node, pointing = use, True
    while True:
        above = ctx.parent(node)
        if isinstance(above, Assign | Increment) and above.target is node:
            return node is use and not isinstance(ctx.parent(above), Expr | Variable)
        if pointing:
            if isinstance(node.type, t.Pointer) and node.type.place & t.CONST:
                return True
            if isinstance(above, Binary) and not isinstance(above.type, t.Pointer):
                return True
            if not isinstance(above, Index | Deref | Binary | Cast):
                return False
            if isinstance(above, Cast) and not isinstance(above.type, t.Pointer):
                return above.type is t.BOOL or above.type is t.VOID
            node, pointing = above, isinstance(above, Binary | Cast)
        elif isinstance(above, Member | Swizzle | Index) and above.base is node:
            if isinstance(node.type, t.Pointer):
                return True  # a pointer that the buffer holds
            node = above
        elif type(above) is AddressOf or (type(above) is Cast and type(node.type) is t.Array):
            node, pointing = above, True
        else:
            return type(above) is not Asm


@rule("missing-const", Function)
def missing_const(function: Function, ctx: Context) -> Iterator[Problem]:
    for parameter, type in () if function.broken else _buffers(function):
        if type.place & (t.CONST | t.VOLATILE) or not parameter.uses:
            continue
        if parameter not in _maybe_written(function, ctx):
            # `const` before a typedef of a pointer would qualify the pointer itself.
            direct = parameter.specifiers.type is type.target
            change = (parameter.specifiers.start, "const {}")
            yield Problem(
                parameter,
                f"`{parameter.name}` is only read, but does not point to `const`",
                "add `const`, so that the compiler may use the read-only cache",
                fix=ctx.fix("add `const`", change, safe=False) if direct else None,
            )


@rule("missing-restrict", Function)
def missing_restrict(function: Function, ctx: Context) -> Iterator[Problem]:
    if not function.is_kernel or function.broken:
        return
    plain = [p for p, _ in _buffers(function) if p.uses and not p.place & t.RESTRICT]
    written = [parameter for parameter in plain if parameter in _maybe_written(function, ctx)]
    if len(plain) > 1 and written:
        other = next(parameter for parameter in plain if parameter is not written[0])
        spelt = all(p.specifiers.type is not p.type and not p.written_as for p in plain)
        changes = [(parameter.start, "restrict {}") for parameter in plain]
        yield Problem(
            written[0],
            f"without `restrict`, a store to `{written[0].name}` may change what `{other.name}` "
            "points to, so loads cannot be moved or reused",
            "if the host never passes one buffer twice, declare the pointers `restrict`",
            fix=ctx.fix("add `restrict`", *changes, safe=False) if spelt else None,
        )
