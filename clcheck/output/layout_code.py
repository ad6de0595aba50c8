"""The device's layouts as source for the host: C assertions, or NumPy dtypes."""

from keyword import iskeyword

from clcheck.engine.layouts import SharedStruct
from clcheck.errors import ClcheckError
from clcheck.host.structs.shapes import SEQUENCES, TypeShape, designators

_LETTERS = {"float": "f", "int": "i", "enum": "i", "uint": "u", "pointer": "u", "bool": "u"}


def _distinct(structs: list[SharedStruct]) -> list[SharedStruct]:
    """One struct for each name, which is all that a host's source can have."""
    found: dict[str, SharedStruct] = {}
    for struct in structs:
        first = found.setdefault(struct.shape.name, struct)
        if _dtype(first.shape, {}) != _dtype(struct.shape, {}):
            one, other = (s.programs[0] for s in (first, struct))
            where = [f"{p.name}{f' [{p.variant}]' if p.variant else ''}" for p in (one, other)]
            raise ClcheckError(
                f"`{struct.shape.name}` is laid out in two ways, for {where[0]} and for "
                f"{where[1]}; emit for one program, variant and target at a time"
            )
    return list(found.values())


def emit_c(structs: list[SharedStruct]) -> str:
    lines = [
        "/* Written by `clcheck layout --emit c`. Include it after the host's own declarations. */",
        "#include <assert.h>",
        "#include <stddef.h>",
    ]

    def require(test: str, message: str) -> None:
        lines.append(f'static_assert({test}, "{message} on the device");')

    for struct in _distinct(structs):
        shape, name = struct.shape, struct.shape.name
        lines.append("")
        if not struct.nameable:
            lines.append(f"/* Kernel {struct.kernel} takes a struct that has no name. */")
            continue
        require(f"sizeof({name}) == {shape.size}", f"{name} takes {shape.size} bytes")
        for path, offset, member in designators(shape):
            require(f"offsetof({name}, {path}) == {offset}", f"{path} is at offset {offset}")
            # The host may keep three values where the device has a three-element vector.
            if member.shape.kind != "vector" or member.shape.length != 3:
                size = member.shape.size
                require(f"sizeof((({name} *)0)->{path}) == {size}", f"{path} takes {size} bytes")
    return "\n".join(lines) + "\n"


def emit_numpy(structs: list[SharedStruct]) -> str:
    lines = ['"""Written by `clcheck layout --emit numpy`."""', "", "import numpy as np"]
    names: dict[str, str] = {}
    for struct in _distinct(structs):
        shape = struct.shape
        name = shape.name.split()[-1] if struct.nameable else f"{struct.kernel}_argument"
        name = name.replace("$", "_")
        while iskeyword(name) or name == "np" or name in names.values():
            name += "_"
        lines += ["", f"{name} = {_dtype(shape, names, '    ')}"]
        if struct.nameable:
            names[shape.name] = name
    return "\n".join(lines) + "\n"


def _dtype(shape: TypeShape, names: dict[str, str], indent: str = "") -> str:
    """A struct's dtype: on several lines if there is an indent."""
    entries = {
        "names": [f'"{member.name}"' for member in shape.members],
        "formats": [_format(member.shape, names) for member in shape.members],
        "offsets": [str(member.offset) for member in shape.members],
    }
    parts = [f'"{key}": [{", ".join(values)}]' for key, values in entries.items()]
    parts.append(f'"itemsize": {shape.size}')
    if indent:
        return "np.dtype({\n" + "".join(f"{indent}{part},\n" for part in parts) + "})"
    return f"np.dtype({{{', '.join(parts)}}})"


def _format(shape: TypeShape, names: dict[str, str]) -> str:
    lengths: list[int] = []
    while shape.kind in SEQUENCES and shape.element:
        # In an array, a three-element vector shows its fourth lane, which sets the stride.
        whole = shape.size // shape.element.size if lengths and shape.element.size else shape.length
        lengths.append(whole)
        shape = shape.element
    if shape.kind in _LETTERS:
        element = f'"{_LETTERS[shape.kind]}{shape.size}"' if shape.size <= 8 else f'"V{shape.size}"'
    else:
        element = names.get(shape.name) or _dtype(shape, names)
    return f"({element}, {tuple(lengths)})" if lengths else element
