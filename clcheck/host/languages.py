"""Which files are hosts, and which reader reads each."""

from typing import TYPE_CHECKING

from clcheck.project.paths import C_SUFFIXES, OTHER_HOST_SUFFIXES, PYTHON_SUFFIXES

if TYPE_CHECKING:
    from clcheck.host.model import HostFile, Load

# A file with none of these is not parsed. Each is looked for alone, which is far quicker than one
# regular expression is. Metal and CUDA have kernels too, so `kernel void` says too little.
_KERNEL_MARKS = (b"__kernel ", b"get_global_id", b"get_local_id", b'.cl"', b".opencl")
_C_MARKS = (b"cl_mem", b"cl_kernel", b"cl_program", b"cl::", b"clSetKernelArg", b"clCreate")
_OTHER_MARKS = (b"opencl", b"OpenCL", b"Opencl", b"queue, (", b".cl'")


def uses_opencl(path: str, data: bytes) -> bool:
    own = _C_MARKS if path.lower().endswith(C_SUFFIXES) else _OTHER_MARKS
    return any(mark in data for mark in (*own, *_KERNEL_MARKS))


def read_host(path: str, text: str, load: "Load") -> "HostFile":
    if path.lower().endswith(OTHER_HOST_SUFFIXES):
        from clcheck.host.other_languages import read
    elif path.lower().endswith(PYTHON_SUFFIXES):
        from clcheck.host.python import read
    else:
        from clcheck.host.c.reader import read
    return read(path, text, load)
