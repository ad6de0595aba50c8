"""Real ELF and PE files, of 32 and 64 bits, from a few lines of C."""

import subprocess
from pathlib import Path

from clcheck.doctor.api import function_versions
from tests.helpers import need

SOURCES = Path(__file__).with_name("c")
TRIPLES = {
    "elf32": "i386-linux-gnu",
    "elf64": "x86_64-linux-gnu",
    "pe32": "i686-windows-msvc",
    "pe64": "x86_64-windows-msvc",
}
_EXIT = {
    "elf32": '__asm__("int $0x80" :: "a"(1), "b"(0))',
    "elf64": '__asm__("syscall" :: "a"(231), "D"(0))',
}


def _clang(path, source, *arguments):
    path.parent.mkdir(parents=True, exist_ok=True)
    need("ld.lld-19")
    command = [need("clang-19"), "-w", "-fuse-ld=lld", "-o", path, "-xc", "-", "-xnone", *arguments]
    done = subprocess.run(command, input=source, text=True, capture_output=True)
    assert done.returncode == 0, done.stderr
    return path


def native_library(path, source, *arguments):
    """For this machine, with its C library."""
    return _clang(path, source, "-shared", "-fPIC", *arguments)


def _freestanding(target):
    return [f"--target={TRIPLES[target]}", "-nostdlib", "-ffreestanding"]


def library(target, path, source, exports, *arguments):
    if target.startswith("pe"):
        linking = ["-Wl,/noentry", *(f"-Wl,/export:{name}" for name in exports)]
    else:
        linking = ["-fPIC", f"-Wl,-soname,{path.name}"]
    return _clang(path, source, *_freestanding(target), "-shared", *linking, *arguments)


def to_link(library):
    return library.with_suffix(".lib") if library.suffix == ".dll" else library


def calling(functions, weak=(), name="use"):
    """C that defines a function of that name, which calls each of the others."""
    lines = [f"int {name}(void);" for name in functions]
    lines += [f"__attribute__((weak)) int {name}(void);" for name in weak]
    calls = [f"{name}();" for name in functions] + [f"if ({name}) {name}();" for name in weak]
    return "\n".join([*lines, f"int {name}(void) {{", *calls, "return 0; }"])


def program(target, path, functions, *arguments, weak=()):
    source = calling(functions, weak, "run")
    source += f"\nint start(void) {{ run(); {_EXIT.get(target, '')}; return 0; }}"
    if target.startswith("pe"):
        linking = ["-Wl,/entry:start,/subsystem:console"]
    else:
        linking = ["-fPIE", "-pie", "-Wl,-e,start,--allow-shlib-undefined"]
    return _clang(path, source, *_freestanding(target), *linking, *arguments)


def loader(target, folder, version, *, symbol_versions=True):
    """A library with the name and the exports of a loader of that version of OpenCL."""
    functions = {name: since for name, since in function_versions().items() if since <= version}
    source = "\n".join(f"int {name}(void) {{ return 0; }}" for name in functions)
    if target.startswith("pe"):
        return library(target, folder / "OpenCL.dll", source, functions)
    folder.mkdir(parents=True, exist_ok=True)
    script = folder / "exports.map"
    script.write_text(
        "\n".join(
            f"OPENCL_{each} {{ {' '.join(f'{n};' for n, v in functions.items() if v == each)} }};"
            for each in sorted(set(functions.values()))
        )
    )
    versioned = [f"-Wl,--version-script={script}"] if symbol_versions else []
    return library(target, folder / "libOpenCL.so.1", source, functions, *versioned)


def driver(target, path, *arguments, **macros):
    """`c/driver.c`. With the target "native", its macros may call the C library."""
    source = (SOURCES / "driver.c").read_text()
    arguments += tuple(f"-D{name}={value}" for name, value in macros.items())
    if target == "native":
        return native_library(path, source, "-include", "unistd.h", *arguments)
    return library(target, path, source, ["clGetExtensionFunctionAddress"], *arguments)
