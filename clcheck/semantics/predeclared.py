"""The types and enumerators that are in scope before a program's first line."""

from functools import cache

from clcheck.project import extensions
from clcheck.project.dialect import Dialect
from clcheck.semantics import types as t
from clcheck.semantics.tree import Enumerator, Symbol, Typedef

# Each enumerator's value, and what it needs.
_ENUMERATORS = {
    "memory_order": {
        "relaxed": (0, "200"),
        "acquire": (2, "200"),
        "release": (3, "200"),
        "acq_rel": (4, "200"),
        "seq_cst": (5, "200 __opencl_c_atomic_order_seq_cst"),
    },
    "memory_scope": {
        "work_item": (0, "200"),
        "work_group": (1, "200"),
        "device": (2, "200"),
        "all_svm_devices": (3, "200 __opencl_c_atomic_scope_all_devices"),
        "all_devices": (3, "300 __opencl_c_atomic_scope_all_devices"),
        "sub_group": (4, "200 cl_khr_subgroups|__opencl_c_subgroups|cl_intel_subgroups"),
    },
}


def _enum(name: str) -> t.Enum:
    enum = t.Enum(name, 0)
    enum.name, enum.complete = name, True
    enum.enumerators = {f"{name}_{key}": value for key, (value, _) in _ENUMERATORS[name].items()}
    return enum


MEMORY_ORDER, MEMORY_SCOPE = _enum("memory_order"), _enum("memory_scope")

# Qualcomm does not publish the values.
_SHUFFLE_WIDTH = t.Enum(None, 0)
_SHUFFLE_WIDTH.enumerators = dict.fromkeys(
    f"CLK_SUB_GROUP_SHUFFLE_WIDTH_{width}_QCOM" for width in ("W4", "W8", "WAVE_SIZE")
)


@cache
def _all_types(address_bits: int) -> dict[str, tuple[t.Type, str]]:
    """Each built-in type name that is no keyword, with what it needs."""
    needs = {t.DOUBLE: extensions.FP64, t.HALF: extensions.FP16}
    sized = t.address_types(address_bits)
    plain = (t.UCHAR, t.USHORT, t.UINT, t.ULONG, t.SAMPLER, t.EVENT, *sized.values())
    found: dict[str, tuple[t.Type, str]] = {str(type): (type, "") for type in plain}
    found["cl_mem_fence_flags"] = (t.UINT, "")
    for name, element in t.ELEMENTS.items():
        for length in t.VECTOR_LENGTHS:
            found[f"{name}{length}"] = (t.vector(element, length), needs.get(element, ""))

    for scalar in (t.INT, t.UINT, t.LONG, t.ULONG, t.HALF, t.FLOAT, t.DOUBLE, *sized.values()):
        wide = "cl_khr_int64_base_atomics cl_khr_int64_extended_atomics" * (scalar.size == 8)
        found[f"atomic_{scalar}"] = (t.atomic(scalar.plain), f"200 {needs.get(scalar, '')} {wide}")
    found["atomic_flag"] = (t.atomic(t.INT), "200")
    for type in (MEMORY_ORDER, MEMORY_SCOPE):
        found[str(type)] = (type, "200")
    for opaque in (t.QUEUE, t.CLK_EVENT, t.NDRANGE):
        found[str(opaque)] = (opaque, "200 __opencl_c_device_enqueue")
    found["reserve_id_t"] = (t.RESERVE_ID, "200 __opencl_c_pipes")
    found["kernel_enqueue_flags_t"] = found["clk_profiling_info"] = (t.INT, "200")
    return found


@cache
def named_types(dialect: Dialect) -> dict[str, t.Type]:
    known = _all_types(dialect.address_bits).items()
    return {name: type for name, (type, needs) in known if not needs or dialect.meets(needs)}


@cache
def builtin_names(dialect: Dialect) -> dict[str, Symbol]:
    """The predeclared program scope. Callers share the result, and must not change it."""
    names: dict[str, Symbol] = {
        name: Typedef(0, 0, name, type) for name, type in named_types(dialect).items()
    }
    for enum in (MEMORY_ORDER, MEMORY_SCOPE):
        for key, (value, needs) in _ENUMERATORS[enum.name].items():
            if dialect.meets(needs):
                name = f"{enum}_{key}"
                names[name] = Enumerator(0, 0, name, t.INT, value, enum)
    if dialect.has("cl_qcom_subgroup_shuffle"):
        for name in _SHUFFLE_WIDTH.enumerators:
            names[name] = Enumerator(0, 0, name, t.INT, None, _SHUFFLE_WIDTH)
    return names


@cache
def wide_vectors() -> list[Typedef]:
    """The types that Qualcomm's pragma declares, such as `float32`."""
    types = [t.vector(element, length) for element in t.ELEMENTS.values() for length in (32, 64)]
    return [Typedef(0, 0, str(type), type) for type in types]


def condition_of(name: str) -> str | None:
    """What a predeclared type or enumerator needs; None for any other name."""
    if name in _SHUFFLE_WIDTH.enumerators:
        return "cl_qcom_subgroup_shuffle"
    for enum, enumerators in _ENUMERATORS.items():
        if name.startswith(enum) and (key := name[len(enum) + 1 :]) in enumerators:
            return enumerators[key][1]
    return _all_types(64).get(name, (None, None))[1]
