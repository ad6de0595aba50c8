"""The macros that are defined before a program's first line."""

from functools import cache

from clcheck.files import data_path, read_text
from clcheck.project import extensions
from clcheck.project.dialect import Dialect


@cache
def predefined_macros(dialect: Dialect) -> dict[str, str]:
    """Bodies by "NAME" or "NAME(parameters)". Callers share the result, and must not change it."""
    version = str(dialect.version)
    macros = {"__OPENCL_C_VERSION__": version, "__OPENCL_VERSION__": version}
    wanted = False
    for line in read_text(data_path("grammar", "macros.txt")).splitlines():
        if line.startswith("["):
            wanted = dialect.meets(line[1:-1])
        elif wanted and line:
            name, _, body = line.partition(" ")
            macros[name] = body
    for name in sorted(dialect.extensions | dialect.features):
        if dialect.version >= extensions.about(name).macro_since:
            macros[name] = "1"
    return macros | dict(dialect.macros)
