"""Static analyzer and build checker for OpenCL C kernels.

result = clcheck.lint(source, defines={"TILE": 16})
assert result.clean, clcheck.render(result)
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from clcheck.api import (
        ClcheckError,
        Finding,
        Result,
        build,
        contract,
        lint,
        lint_files,
        render,
        run,
    )

__version__ = "0.1.0"
__all__ = [
    "ClcheckError",
    "Finding",
    "Result",
    "build",
    "contract",
    "lint",
    "lint_files",
    "render",
    "run",
]


def __getattr__(name: str) -> object:
    """The API is loaded on first use, so that the command line does not pay for it."""
    if name not in __all__:
        raise AttributeError(f"module 'clcheck' has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module("clcheck.api"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
