"""Which files are hosts, and which reader reads each."""

import re
from typing import TYPE_CHECKING

from clcheck.project.paths import C_SUFFIXES, OTHER_HOST_SUFFIXES, PYTHON_SUFFIXES

if TYPE_CHECKING:
    from clcheck.host.model import HostFile, Load

# A file with none of these is not parsed. Each pattern starts with fixed letters, which makes the
# search many times quicker. Metal and CUDA have kernels too, so `kernel void` says too little.
_KERNEL_MARKS = (rb"kernel (?<=__kernel )", rb"get_(?:global|local)_id")
_C_MARKS = (
    rb'cl(?:_mem|_kernel|_program|SetKernelArg|Create|(?<=\.cl)"|(?<=\.opencl))',
    rb"cl::(?:(?<![a-z]cl::)|(?<=\bocl::)|(?<=opencl::))",  # and not `viennacl::`
)
_OTHER_MARKS = (rb"pen(?:cl(?<=[oO]pencl)|CL(?<=OpenCL))", rb"queue, \(", rb"""\.cl["']""")


def uses_opencl(path: str, data: bytes) -> bool:
    own = _C_MARKS if path.lower().endswith(C_SUFFIXES) else _OTHER_MARKS
    return any(re.search(mark, data) for mark in (*own, *_KERNEL_MARKS))


def read_host(path: str, text: str, load: "Load") -> "HostFile":
    if path.lower().endswith(OTHER_HOST_SUFFIXES):
        from clcheck.host.other_languages import read
    elif path.lower().endswith(PYTHON_SUFFIXES):
        from clcheck.host.python import read
    else:
        from clcheck.host.c.reader import read
    return read(path, text, load)
