"""The layout of a type that a host file names, for the readers of its calls."""

from clcheck.errors import ClcheckError
from clcheck.host.structs.data_types import data_type
from clcheck.host.structs.declared import bare_layout
from clcheck.host.structs.headers import read_headers
from clcheck.host.structs.shapes import TypeShape
from clcheck.project.launches import DataType
from clcheck.project.program import Options

_ABI = "linux-64"


def host_type(path: str, name: str, include_dirs: tuple[str, ...] = ()) -> DataType | None:
    """A struct or a typedef of this file or its headers, on 64-bit Linux; None if unsure."""
    try:
        headers = read_headers((path,), Options(include_dirs=include_dirs), (_ABI,))
    except ClcheckError:
        return None
    wanted = name.replace("::", " ").split()[-1]
    shapes = [host.shape for host in headers.declared[_ABI].types if host.name == wanted]
    if not shapes or any(bare_layout(shape) != bare_layout(shapes[0]) for shape in shapes):
        return None
    return data_type(shapes[0]) if isinstance(shapes[0], TypeShape) else None
