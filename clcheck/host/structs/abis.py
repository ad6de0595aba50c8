"""The host ABIs, and the types that a header may use without including anything."""

from functools import cache
from typing import NamedTuple

from clcheck.host.structs.shapes import TypeShape, array_of


class Abi(NamedTuple):
    name: str
    title: str
    pointer: int  # sizes, in bytes
    long: int
    long_double: tuple[int, int]  # size and alignment
    wide: int  # the alignment of an 8-byte member
    msvc: bool
    macros: str  # its own predefined macros that are 1


BASIC_WORDS = frozenset(
    {"void", "char", "short", "int", "long", "float", "double", "signed", "unsigned"}
    | {"_Bool", "_Complex", "__int128"}
)
_LINUX = "__linux__ __linux __unix__ __unix __ELF__"
_X86_64 = "__x86_64__ __x86_64 __amd64__ __amd64 __LP64__ _LP64 __MMX__ __SSE__ __SSE2__"
ABIS = {
    abi.name: abi
    for abi in (
        Abi("linux-64", "64-bit Linux", 8, 8, (16, 16), 8, False, f"{_LINUX} {_X86_64}"),
        Abi(
            "linux-32",
            "32-bit Linux",
            4,
            4,
            (12, 4),
            4,
            False,
            f"{_LINUX} __i386__ __i386 __ILP32__",
        ),
        Abi("windows-64", "64-bit Windows", 8, 4, (8, 8), 8, True, "_WIN32 _WIN64 _M_X64 _M_AMD64"),
        Abi("windows-32", "32-bit Windows", 4, 4, (8, 8), 8, True, "_WIN32 _M_IX86"),
    )
}


def titles(names: list[str]) -> str:
    """These ABIs in words."""
    words = [ABIS[name].title for name in names]
    for system in ("Linux", "Windows"):
        if f"32-bit {system}" in words and f"64-bit {system}" in words:
            words.remove(f"32-bit {system}")
            words[words.index(f"64-bit {system}")] = system
    return " and ".join(words)


def predefined_macros(abi: Abi, cplusplus: bool) -> dict[str, str]:
    """What the compiler defines, and what the standard and OpenCL headers would."""
    macros = dict.fromkeys([*abi.macros.split(), "__STDC__", "CL_VERSION_1_0"], "1")
    macros |= {"CHAR_BIT": "8", "CL_TRUE": "1", "CL_FALSE": "0", **_limits(abi)}
    macros |= {"__cplusplus": "201703L"} if cplusplus else {"__STDC_VERSION__": "201112L"}
    if abi.msvc:
        return macros | {"_MSC_VER": "1930", "CL_ALIGNED(n)": ""}
    sizes = {"SHORT": 2, "INT": 4, "LONG": abi.long, "LONG_LONG": 8, "FLOAT": 4, "DOUBLE": 8}
    sizes |= {"POINTER": abi.pointer, "SIZE_T": abi.pointer, "LONG_DOUBLE": abi.long_double[0]}
    macros |= {f"__SIZEOF_{name}__": str(size) for name, size in sizes.items()}
    macros |= {"__ORDER_LITTLE_ENDIAN__": "1234", "__ORDER_BIG_ENDIAN__": "4321"}
    macros |= {"__BYTE_ORDER__": "1234", "__CHAR_BIT__": "8", "__GNUC_MINOR__": "2"}
    return macros | {"__GNUC__": "12", "CL_ALIGNED(n)": "__attribute__((aligned(n)))"}


def _limits(abi: Abi) -> dict[str, str]:
    """The ranges in <limits.h> and <stdint.h>."""
    sizes = {"SHRT": 2, "INT": 4, "LONG": abi.long, "LLONG": 8, "INTPTR": abi.pointer, "INTMAX": 8}
    sizes |= {f"INT{8 * size}": size for size in (1, 2, 4, 8)}
    macros = {"UCHAR_MAX": "255", "SIZE_MAX": "UINTPTR_MAX", "PTRDIFF_MAX": "INTPTR_MAX"}
    for name, size in sizes.items():
        most, wide = (1 << 8 * size - 1) - 1, "ll" * (size == 8)
        macros |= {f"{name}_MAX": f"{most}{wide}", f"{name}_MIN": f"(-{most}{wide}-1)"}
        macros[f"U{name}_MAX"] = f"{2 * most + 1}{'u' * (size >= 4)}{wide}"
    return macros


def scalar(abi: Abi, name: str, kind: str, size: int) -> TypeShape:
    return TypeShape(name, kind, size, abi.wide if size == 8 else size)


def basic_type(abi: Abi, words: list[str]) -> TypeShape:
    """The type that C's own keywords spell, such as `unsigned long int`."""
    name = " ".join(words)
    if "_Complex" in words:
        part = basic_type(abi, [word for word in words if word != "_Complex"] or ["double"])
        return array_of(part, 2)._replace(name=name)
    if "double" in words and "long" in words:
        return TypeShape(name, "float", *abi.long_double)
    if "double" in words or "float" in words:
        return scalar(abi, name, "float", 8 if "double" in words else 4)
    if "_Bool" in words:
        return scalar(abi, name, "bool", 1)
    size = (4, abi.long, 8)[min(words.count("long"), 2)]
    size = 1 if "char" in words else 2 if "short" in words else 16 if "__int128" in words else size
    return scalar(abi, name, "uint" if "unsigned" in words else "int", size)


@cache
def known_types(abi: Abi) -> dict[str, TypeShape]:
    """The types of <stdint.h>, <stddef.h>, <CL/cl.h> and their like."""
    types: dict[str, TypeShape] = {}

    def add(names: str, kind: str, size: int) -> None:
        types.update({name: scalar(abi, name, kind, size) for name in names.split()})

    for size, word in ((1, "char"), (2, "short"), (4, "int"), (8, "long")):
        for u in ("", "u"):
            add(f"cl_{u}{word} {u}int{8 * size}_t {u}int_least{8 * size}_t", f"{u}int", size)
            # Linux's, GLib's and Windows's own names for the same.
            others = f"__{u or 's'}{8 * size} g{u}int{8 * size} {u.upper()}INT{8 * size}"
            add(others, f"{u}int", size)
    add("cl_half", "uint", 2)
    add("cl_float", "float", 4)
    add("cl_double", "float", 8)
    for element in [shape for name, shape in types.items() if name.startswith("cl_")]:
        for length in (2, 3, 4, 8, 16):
            name = f"{element.name}{length}"
            size = element.size * (4 if length == 3 else length)
            # The Khronos headers leave out their alignment attribute when MSVC reads them.
            alignment = element.size if abi.msvc else size
            types[name] = TypeShape(name, "vector", size, alignment, element, length)
    add("bool", "bool", 1)
    add("uchar u_char char8_t byte BYTE", "uint", 1)
    add("ushort u_short char16_t WORD", "uint", 2)
    add("uint u_int char32_t cl_bool DWORD UINT", "uint", 4)
    add("BOOL", "int", 4)
    add("ulong u_long", "uint", abi.long)
    add("uintmax_t cl_bitfield", "uint", 8)
    add("intmax_t", "int", 8)
    add("wchar_t", "uint" if abi.msvc else "int", 2 if abi.msvc else 4)
    add("size_t uintptr_t", "uint", abi.pointer)
    add("ssize_t ptrdiff_t intptr_t", "int", abi.pointer)
    handles = "mem sampler event kernel program context command_queue device_id platform_id"
    add(" ".join(f"cl_{handle}" for handle in handles.split()), "pointer", abi.pointer)
    return types
