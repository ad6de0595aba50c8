"""The built-in functions: which can be called, and with which types."""

from functools import cache

from clcheck.project import extensions
from clcheck.project.dialect import Dialect, std_name
from clcheck.semantics import builtin_table as table
from clcheck.semantics import types as t
from clcheck.semantics.layout import size_of
from clcheck.semantics.overloads import Mismatch, best, explain, possible
from clcheck.semantics.predeclared import builtin_names, condition_of

__all__ = [
    "Mismatch",
    "all_names",
    "builtin_names",
    "choose",
    "condition",
    "is_builtin",
    "needs",
    "resolve",
    "resolve_open",
]

_KINDS = (table.ANY, table.POINTER, table.BLOCK, table.PIPE, table.READ_PIPE, table.WRITE_PIPE)
_STAND_INS = (*_KINDS, table.TARGET)

# Large families that the table leaves out, by the macro or extension of the targets that have them.
# Calls of these are taken on trust.
_FAMILIES = {
    "__builtin_amdgcn_": "__AMDGCN__",
    "__nvvm_": "__NVPTX__",
    "intel_sub_group_avc_": "cl_intel_device_side_avc_motion_estimation",
    "qcom_read_image": "cl_qcom_vector_image_ops",
    "qcom_write_image": "cl_qcom_vector_image_ops",
}


def _family(name: str) -> list[str]:
    return [needed for prefix, needed in _FAMILIES.items() if name.startswith(prefix)]


@cache
def _reinterpretations(address_bits: int) -> dict[str, t.Type]:
    """The result of each `as_` function."""
    scalars = t.ELEMENTS.values()
    vectors = [t.vector(scalar, length) for scalar in scalars for length in t.VECTOR_LENGTHS]
    types = (*scalars, *vectors, *t.address_types(address_bits).values())
    return {f"as_{type}": type for type in types}


def _conditions(name: str) -> list[str]:
    """The alternatives under which a name exists."""
    found = [entry.condition for entry in table.entries(name)]
    if name.startswith(("as_", "convert_")) and (found or name in _reinterpretations(64)):
        result = name.split("_")[1].rstrip("0123456789")
        return [{"double": extensions.FP64, "half": extensions.FP16}.get(result, "always")]
    return found or _family(name)


@cache
def is_builtin(name: str, dialect: Dialect) -> bool:
    return any(map(dialect.meets, _conditions(name)))


def needs(name: str) -> str | None:
    """How to get a built-in function, type or enumerator that a dialect lacks."""
    found = next(iter(_conditions(name)), None) or condition_of(name)
    if found is None:
        return None
    words = [word.split("|")[0] for word in found.split() if word != "always"]
    versions = [f"--std {std_name(int(word))}" for word in words if word.isdigit()]
    others = [word for word in words if not word.isdigit()]
    if not versions:
        since = max((extensions.about(word).since for word in others), default=0)
        versions = [f"--std {std_name(since)}"] if since > 120 else []
    devices = [f"a target that has {' and '.join(others)}"] if others else []
    return f"needs {' and '.join(versions + devices) or 'nothing'}"


@cache
def all_names() -> list[str]:
    return sorted({*table.table_names(), *_reinterpretations(64)})


@cache
def resolve(
    name: str, arguments: tuple[t.Type, ...], dialect: Dialect, null: tuple[int, ...] = ()
) -> t.Signature | Mismatch:
    """The overload of a built-in that a call means. `null` indexes null pointer constants."""
    if name.startswith("as_"):
        return _reinterpret(name, arguments, dialect)
    if _family(name):
        return t.signature(t.UNKNOWN, arguments, False)
    candidates = _candidates(name, dialect)
    if not candidates:
        return _lacks_types(name)
    chosen = choose(name, candidates, arguments, dialect, null)
    if isinstance(chosen, Mismatch) or not any(type in _KINDS for type in chosen.parameters):
        return chosen
    return _specialise(name, chosen, arguments)


def _lacks_types(name: str) -> Mismatch:
    """Every overload of a built-in has a `half` or a `double` in it, and the target has none."""
    if any("half" in entry.template for entry in table.entries(name)):
        message = f"`{name}` needs the extension {extensions.FP16}, which this target lacks"
        other = f"call `{name[:-1]}f`" if name.endswith("_imageh") else "compute in `float`"
        help = f"{other}, or put this inside `#ifdef {extensions.FP16}`"
        return Mismatch("half-without-extension", message, help)
    help = f"use `float`, or put this inside `#ifdef {extensions.FP64}`"
    return Mismatch("double-unsupported", f"`{name}` needs `double`, which this target lacks", help)


@cache
def resolve_open(name: str, arguments: tuple[t.Type, ...], dialect: Dialect) -> t.Signature:
    """What all the overloads that a call with unknown types may mean have in common."""
    if name.startswith("as_"):
        return t.signature(_reinterpretations(dialect.address_bits)[name], arguments, False)
    found = possible(_candidates(name, dialect), arguments)

    def common(types: set[t.Type]) -> t.Type:
        return types.pop() if len(types) == 1 and types.isdisjoint(_STAND_INS) else t.UNKNOWN

    parameters = [
        common({(*it.parameters, *[t.UNKNOWN] * len(arguments))[number] for it in found})
        for number in range(len(arguments))
    ]
    result = common({it.result for it in found})
    if isinstance(result, t.Pointer):  # to_global: it points to what its argument does
        result = t.UNKNOWN
    return t.signature(result, tuple(parameters), False)


@cache
def _candidates(name: str, dialect: Dialect) -> tuple[t.Signature, ...]:
    return tuple(overload.signature for overload in table.overloads(name, dialect))


def choose(
    name: str,
    candidates: tuple[t.Signature, ...],
    arguments: tuple[t.Type, ...],
    dialect: Dialect,
    null: tuple[int, ...] = (),
) -> t.Signature | Mismatch:
    found = best(candidates, arguments, null)
    # An undefined macro stood for an address space, so overloads that differ in that alone tie.
    open_space = any(isinstance(it, t.Pointer) and it.space == t.ANY_SPACE for it in arguments)
    if len(found) == 1 or (found and open_space):
        return found[0]
    return explain(name, candidates, found, arguments, null)


@cache
def condition(name: str, arguments: tuple[t.Type, ...], dialect: Dialect) -> str:
    """What the overload with these parameter types needs, as a heading of the table."""
    known = table.overloads(name, dialect)
    found = best(_candidates(name, dialect), arguments, ())
    return next((it.condition for it in known if it.signature in found), "always")


def _reinterpret(
    name: str, arguments: tuple[t.Type, ...], dialect: Dialect
) -> t.Signature | Mismatch:
    result = _reinterpretations(dialect.address_bits)[name]
    if len(arguments) != 1:
        return explain(name, [t.signature(result, (table.ANY,), False)], [], arguments, ())
    have, want = (size_of(type, dialect.address_bits) for type in (arguments[0], result))
    if have == want:
        return t.signature(result, arguments, False)
    message = f"`{name}` needs a value of {want} bytes, but `{arguments[0]}` has {have or 0}"
    help = f"to convert the value rather than reuse its bits, call `convert_{result.plain}`"
    return Mismatch("no-matching-overload", message, help)


def _specialise(
    name: str, chosen: t.Signature, arguments: tuple[t.Type, ...]
) -> t.Signature | Mismatch:
    """Put the arguments' own types where the table takes any type of a kind."""
    pairs = zip(chosen.parameters, arguments, strict=False)
    parameters = tuple(given if wanted in _KINDS else wanted for wanted, given in pairs)
    first, last, result = arguments[0], arguments[-1], chosen.result
    if isinstance(first, t.Pipe) and isinstance(last, t.Pointer):
        if last.target.plain is not first.element.plain and not t.any_unknown(
            last.target,
            first.element,
        ):
            message = f"`{name}` on a pipe of `{first.element}` cannot take `{last}`"
            return Mismatch("no-matching-overload", message, f"pass a `{first.element} *`")
    elif result in _KINDS:
        result = first
    elif isinstance(first, t.Pointer) and result is table.TARGET:
        result = first.target
    elif isinstance(first, t.Pointer) and isinstance(result, t.Pointer):  # to_global
        if first.space == t.CONSTANT:
            message = f"`{name}` cannot take a pointer to __constant memory"
            return Mismatch("no-matching-overload", message, "")
        result = t.pointer(first.target, first.place & ~t.SPACES | result.space)
    return t.signature(result, parameters, chosen.variadic)
