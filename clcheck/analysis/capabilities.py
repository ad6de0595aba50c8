"""Which extensions and optional features a definition uses."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from clcheck.project.dialect import Dialect
from clcheck.project.extensions import FP16, FP64, IMAGES, INT64
from clcheck.semantics import builtin_table, builtins
from clcheck.semantics import types as t
from clcheck.semantics.predeclared import MEMORY_ORDER, MEMORY_SCOPE
from clcheck.semantics.tree import (
    Assign,
    Binary,
    BlockLiteral,
    Call,
    Cast,
    Definition,
    Enumerator,
    Expr,
    Literal,
    Name,
    Node,
    Specifiers,
    Typedef,
    Variable,
    as_written,
)
from clcheck.syntax.problems import Located

_NAMED_BY_TYPE = ("convert_", "as_", "read_imageh")
_ENQUEUE = "__opencl_c_device_enqueue"
_GENERIC = "__opencl_c_generic_address_space"
_BY_SCALAR = {t.DOUBLE: FP64, t.HALF: FP16, t.LONG: INT64, t.ULONG: INT64}
_BY_ENUMERATOR = {
    "memory_order_acquire": "__opencl_c_atomic_order_acq_rel",
    "memory_order_release": "__opencl_c_atomic_order_acq_rel",
    "memory_order_acq_rel": "__opencl_c_atomic_order_acq_rel",
    "memory_order_seq_cst": "__opencl_c_atomic_order_seq_cst",
    "memory_scope_device": "__opencl_c_atomic_scope_device",
    "memory_scope_all_devices": "__opencl_c_atomic_scope_all_devices",
    "memory_scope_all_svm_devices": "__opencl_c_atomic_scope_all_devices",
    "memory_scope_sub_group": "cl_khr_subgroups|__opencl_c_subgroups|cl_intel_subgroups",
}


class CapabilityUse(NamedTuple):
    capability: str  # an extension or a feature; `|` separates those of which any will do
    what: str  # for a message
    # The node that uses it, and then the typedefs and members by which its type came to need it.
    chain: tuple[Located, ...]


def uses_of(
    definition: Definition, dialect: Dialect, wanted: frozenset[str]
) -> list[CapabilityUse]:
    """The uses of those capabilities that `wanted` names."""
    key = (CapabilityUse, dialect, wanted)
    if key not in definition.facts:
        found = [*_of_types(definition, wanted), *_of_calls(definition, dialect)]
        if dialect.version >= 300:
            found += _of_global_variables(definition)
        if dialect.generic and _GENERIC in wanted:
            found += _of_address_spaces(definition)
        if dialect.version == 100:
            found += _of_small_stores(definition)
        definition.facts[key] = [use for use in found if _is_wanted(use.capability, wanted)]
    uses: list[CapabilityUse] = definition.facts[key]
    return uses


def _is_wanted(capability: str, wanted: frozenset[str]) -> bool:
    return all(name in wanted for name in capability.split("|"))


def _of_types(definition: Definition, wanted: frozenset[str]) -> Iterator[CapabilityUse]:
    spelt: list[Specifiers] = definition.find(Specifiers)
    needy = {type for type in {it.type for it in spelt} if _needs(type, wanted)}
    for specifiers in [it for it in spelt if it.type in needy] if needy else ():
        # Whether a `half` is more than storage depends on its declarator.
        for capability, type, members in _needs(specifiers.type, wanted):
            if specifiers.type is not t.HALF:
                yield CapabilityUse(
                    capability, f"`{type}`", (specifiers, *_typedefs(specifiers), *members)
                )

    # Other calls have their type from an argument or a prototype, which are spelt somewhere.
    nodes = [it for it in definition.find(Call) if it.name.startswith(_NAMED_BY_TYPE)]
    nodes += definition.find(BlockLiteral)
    for node in nodes:
        for capability, type, _ in _needs(node.type, wanted):
            yield CapabilityUse(capability, f"`{type}`", (node,))

    if FP16 in definition.extensions:  # or else the front end has refused these
        nodes = definition.find(Variable) + definition.find(Literal) + definition.find(Cast)
        nodes += [cast.operand for cast in definition.find("implicit")]
        nodes += definition.find("=") + getattr(definition, "parameters", [])
        halves = [node for node in nodes if t.innermost(node.type) is t.HALF]
        yield from (CapabilityUse(FP16, "`half`", (node, *_typedefs(node))) for node in halves)


def _typedefs(node: Node) -> Iterator[Typedef]:
    """The user's typedefs through which a type is spelt."""
    specifiers = node if isinstance(node, Specifiers) else getattr(node, "specifiers", None)
    while specifiers and specifiers.typedef and specifiers.typedef.specifiers:
        yield specifiers.typedef
        specifiers = specifiers.typedef.specifiers


_Need = tuple[str, t.Type, tuple[t.Field, ...]]


_NEEDS: dict[tuple[t.Type, frozenset[str]], tuple[_Need, ...]] = {}


def _needs(type: t.Type, wanted: frozenset[str]) -> tuple[_Need, ...]:
    """Each capability that a type needs, with the inner type that does and the members to it."""
    if (known := _NEEDS.get((type, wanted))) is not None:
        return known
    found: dict[str, _Need] = {}
    seen = {type}
    pending: list[tuple[t.Type, tuple[t.Field, ...]]] = [(type, ())]
    for part, members in pending:
        # An inner struct has been asked about before the one around it, so nesting stays linear.
        if (part, wanted) in _NEEDS:
            for capability, cause, below in _NEEDS[part, wanted]:
                found.setdefault(capability, (capability, cause, (*members, *below)[-9:]))
            continue
        for capability in _own_needs(part):
            if capability in wanted:
                found.setdefault(capability, (capability, part, members))
        for inner, member in _parts(part):
            if inner not in seen:
                seen.add(inner)
                pending.append((inner, (*members[-8:], member) if member else members))
    if len(_NEEDS) > 1 << 14:
        _NEEDS.clear()
    needs = _NEEDS[type, wanted] = tuple(found.values())
    return needs


def _parts(type: t.Type) -> list[tuple[t.Type, t.Field | None]]:
    if isinstance(type, t.Struct):
        return [(field.type, field) for field in type.fields]
    if isinstance(type, t.Pointer):
        return [] if type.target is t.HALF else [(type.target, None)]  # all devices store halves
    if isinstance(type, t.Array | t.Pipe):
        return [(type.element, None)]
    return [(type.value, None)] if isinstance(type, t.Atomic) else []


def _own_needs(type: t.Type) -> list[str]:
    if (scalar := type.scalar) in _BY_SCALAR and scalar:
        return [_BY_SCALAR[scalar]]
    if isinstance(type, t.Image):
        return [
            IMAGES,
            *["__opencl_c_read_write_images"] * (type.access == "read_write"),
            *["cl_khr_depth_images"] * ("depth" in type.name),
            *["cl_khr_gl_msaa_sharing"] * ("msaa" in type.name),
        ]
    if isinstance(type, t.Atomic) and type.value.size == 8:
        return ["cl_khr_int64_base_atomics", "cl_khr_int64_extended_atomics"]
    if isinstance(type, t.Pipe) or type is t.RESERVE_ID:
        return ["__opencl_c_pipes"]
    if isinstance(type, t.BlockPointer) or type in (t.QUEUE, t.CLK_EVENT, t.NDRANGE):
        return [_ENQUEUE]
    return []


@cache
def _may_need_something(name: str) -> bool:
    return any(entry.condition != "always" for entry in builtin_table.entries(name))


def _of_calls(definition: Definition, dialect: Dialect) -> Iterator[CapabilityUse]:
    for call in definition.find(Call):
        if call.callee or not _may_need_something(call.name):
            continue
        types = tuple(argument.type for argument in call.arguments)
        for word in builtins.condition(call.name, types, dialect).split():
            yield CapabilityUse(word, f"`{call.name}`", (call,))
        for argument in map(as_written, call.arguments):
            symbol = argument.symbol if isinstance(argument, Name) else None
            if isinstance(symbol, Enumerator) and symbol.enum in (MEMORY_ORDER, MEMORY_SCOPE):
                capability = _BY_ENUMERATOR.get(symbol.name, "")
                # Every device's fences can acquire and release, even if its atomics cannot.
                if not (call.name == "atomic_work_item_fence" and "acq_rel" in capability):
                    yield CapabilityUse(capability, f"`{symbol.name}`", (argument,))


def _of_address_spaces(definition: Definition) -> Iterator[CapabilityUse]:
    # These conversions need no generic address space: built-ins have overloads for the named
    # spaces, and `p == q` keeps no converted pointer.
    exempt: set[Expr] = set()
    for call in definition.find(Call):
        exempt.update(() if call.callee else call.arguments)
    comparison: Binary
    for comparison in definition.find("==") + definition.find("!="):
        exempt.update((comparison.left, comparison.right))
    for cast in definition.find("implicit") + definition.find(Cast):
        operand = cast.operand
        space = operand.place if isinstance(operand.type, t.Array) else 0
        space = getattr(operand.type, "space", space) & t.SPACES
        generic = isinstance(cast.type, t.Pointer) and cast.type.space == t.GENERIC
        if generic and space in (t.GLOBAL, t.LOCAL) and cast not in exempt:
            yield CapabilityUse(
                _GENERIC, f"making a {t.SPACE_NAMES[space]} pointer generic", (cast,)
            )


def _of_global_variables(definition: Definition) -> Iterator[CapabilityUse]:
    """The uses of variables that live in global memory for as long as the program does."""
    named = [name.symbol for name in definition.find(Name)]
    for variable in definition.find(Variable) + named:
        if variable.place & t.SPACES == t.GLOBAL and variable.scope != "parameter":
            what = f"the __global variable `{variable.name}`"
            yield CapabilityUse("__opencl_c_program_scope_global_variables", what, (variable,))


def _of_small_stores(definition: Definition) -> Iterator[CapabilityUse]:
    store: Assign
    for store in definition.find("="):
        target, scalar = store.target, store.type.scalar
        size = scalar.size * getattr(store.type, "length", 1) if scalar else 4
        if size < 4 and not isinstance(target, Name):
            yield CapabilityUse(
                "cl_khr_byte_addressable_store", f"storing a `{store.type}`", (store,)
            )
