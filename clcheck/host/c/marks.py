"""What the names of calls say, so that code with no bearing on OpenCL is never parsed."""

import re
from functools import lru_cache

# Hosts that load the library themselves put a prefix before each name: `my_clSetKernelArg`.
API_CALL = re.compile(
    r"(?:^|_|(?<=^[a-z])|(?<=[.>*]))(cl[A-Z][a-z]\w+?)(?:KHR|EXT|ARM|INTEL|_ptr|_fn)?$"
)

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+[dD]?")
_CREATING = {"create", "get", "make", "load", "new", "build", "compile", "add"}
_LAUNCHING = {"enqueue", "run", "launch", "exec", "execute", "dispatch"}


@lru_cache(maxsize=8192)
def words_of(name: str) -> frozenset[str]:
    """`setKernelArg` and `SET_KERNEL_ARG` both give set, kernel and arg."""
    return frozenset(word.lower() for word in _WORD.findall(name))


@lru_cache(maxsize=1 << 16)
def role_of(name: str) -> str:
    """What a function of this name seems to do: build, kernel, argument, launch, other or ""."""
    lower = name.lower()
    if not re.search("cl|kernel|arg|program|compile|range", lower):
        return ""
    words = words_of(name)
    has_kernel = bool(words & {"kernel", "kernels"})
    if words & _LAUNCHING and (has_kernel or words & {"ndrange", "range", "task"}):
        return "launch"
    if name == "EnqueueArgs":
        return "launch"
    if "set" in words and words & {"arg", "args", "argument", "arguments"}:
        return "argument"
    if name in ("Kernel", "KernelFunctor", "make_kernel"):
        return "kernel"
    if has_kernel and words & _CREATING and not words & {"info", "size"}:
        return "kernel"
    is_opencl = bool(words & {"cl", "ocl", "opencl", "program"})
    if name == "Program" or (is_opencl and words & {"build", "compile", "source"}):
        return "" if "info" in words or name.isupper() else "build"
    return "other" if API_CALL.search(name) or name == "cl" else ""
