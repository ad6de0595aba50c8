"""Reads a Python host, which is never run."""

from clcheck.findings import Span
from clcheck.host.model import HostFile, Load
from clcheck.project.embedded.python import python_strings


def read(path: str, text: str, load: Load) -> HostFile:
    try:
        return HostFile(path, strings=tuple(python_strings(text)))
    except (SyntaxError, RecursionError, MemoryError) as error:
        line = getattr(error, "lineno", None) or 1
        problem = f"the file cannot be read as Python ({getattr(error, 'msg', 'too deep')})"
        return HostFile(path, problem=(problem, Span(path, line, 1, line, 1)))
