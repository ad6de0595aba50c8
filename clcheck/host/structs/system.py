"""What a host's compiler and system headers may define, though clcheck reads neither."""

import re

from clcheck.host.structs.abis import Abi

_OPENCL = "cl.h cl_platform.h cl_ext.h cl_gl.h cl_half.h cl.hpp cl2.hpp opencl.h opencl.hpp"
OPENCL_HEADERS = frozenset(
    folder + name for folder in ("", "cl/", "opencl/") for name in _OPENCL.split()
) - {"opencl.h"}  # many projects have their own

_C_HEADERS = (
    "assert complex ctype errno fenv float inttypes iso646 limits locale math setjmp signal "
    "stdalign stdarg stdatomic stdbool stddef stdint stdio stdlib stdnoreturn string tgmath "
    "threads time uchar wchar wctype "
    # POSIX, Windows and the compilers' own
    "alloca dirent dlfcn endian fcntl getopt libgen malloc memory pthread sched semaphore strings "
    "termios unistd direct io process windows winsock2 intrin immintrin xmmintrin emmintrin "
    "x86intrin omp"
)
# Other systems, languages and compilers than those that the ABIs stand for, and the ABIs' own.
_NEVER_DEFINED = re.compile(
    r"__(OPENCL|ENDIAN_LITTLE|IMAGE_SUPPORT|kernel_exec|CUDA|NVCC|HIP|METAL|SYCL|OBJC|ASSEMBLER"
    r"|APPLE|MACH|ANDROID|EMSCRIPTEN|CYGWIN|MINGW|MSYS|\w+BSD|DragonFly|sun|HAIKU|clang|INTEL|ICC"
    r"|BORLAND|aarch64|arm|ARM|powerpc|ppc|PPC|ALTIVEC|VEC|mips|riscv|s390|sparc|wasm|BIG_ENDIAN"
    r"|linux|unix|x86_64|amd64|i386|LP64|ILP32|GNUC|cplusplus|STDC_VERSION)\w*"
    r"|_(WIN32|WIN64|MSC_VER|LP64|AIX|M_(X64|AMD64|IX86|ARM\w*))|cl_(khr|amd|nv|intel)_\w+"
)
# Names that C reserves, and the families of <limits.h>, <endian.h>, <CL/cl.h> and their like.
_MAY_BE_DEFINED = re.compile(
    r"_[_A-Z]\w*|\w+_(MAX|MIN|BIT|WIDTH|ENDIAN)|(CL|FLT|DBL|LDBL|M|SIG|PRI|O|FP)_\w+"
    r"|BYTE_ORDER|BUFSIZ|PAGE_?SIZE|WIN32|WIN64|WINVER|NDEBUG|linux|unix"
)


def is_system_header(name: str) -> bool:
    """Whether it defines none of a project's own macros. C++'s have no extension, as `<vector>`."""
    name = name.lower()
    return (
        name in OPENCL_HEADERS
        or name.removesuffix(".h") in _C_HEADERS.split()
        or name.startswith("sys/")
        or re.fullmatch(r"[a-z_]+", name) is not None
    )


def may_be_predefined(name: str, abi: Abi) -> bool | None:
    """For a name that the ABI's macros lack. False if it never is, and None for a project's own."""
    other_system = ("linux", "unix") if abi.msvc else ("WIN32", "WIN64", "WINVER")
    if name in other_system or _NEVER_DEFINED.fullmatch(name):
        return False
    if abi.msvc and re.fullmatch(r"__(SSE\w*|MMX)__", name):
        return False
    return True if _MAY_BE_DEFINED.fullmatch(name) else None
