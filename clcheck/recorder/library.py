"""The layer's shared library: the one that was built with the package, or else one built now."""

import os
import shutil
import subprocess
import sys
from glob import escape, glob
from hashlib import blake2b

from clcheck.engine.cache import cache_folder
from clcheck.errors import ClcheckError
from clcheck.files import read_bytes

_FOLDER = os.path.dirname(os.path.abspath(__file__))
_INSTALL_SECONDS = 300  # an installer writes the library and its sources in any order


def layer_library() -> str:
    """Raises ClcheckError with the reason why there is none."""
    if sys.platform != "linux":
        system = {"darwin": "macOS", "win32": "Windows"}.get(sys.platform, sys.platform)
        raise ClcheckError(f"on {system}, only hosts that use pyopencl can be recorded")
    sources = sorted(glob(os.path.join(escape(_FOLDER), "layer", "*.*")))
    edited = max(map(os.path.getmtime, sources), default=0)
    for built in glob(os.path.join(escape(_FOLDER), "_layer.*so")):
        if os.path.getmtime(built) + _INSTALL_SECONDS >= edited:
            return built
    digest = blake2b(
        b"".join(map(read_bytes, sources)) + os.uname().machine.encode(), digest_size=8
    )
    path = os.path.join(cache_folder(), "layers", f"_layer.{digest.hexdigest()}.so")
    if not os.path.exists(path):
        _build([source for source in sources if source.endswith(".c")], path)
    return path


def _build(sources: list[str], path: str) -> None:
    lacking = "hosts that do not use pyopencl are recorded by a small C library"
    compiler = next(filter(None, map(shutil.which, ("cc", "gcc", "clang"))), None)
    if compiler is None:
        raise ClcheckError(
            f"{lacking}, and there is no C compiler to build it; install gcc or clang"
        )
    temporary = f"{path}.{os.getpid()}.tmp"
    try:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        command = [compiler, "-O2", "-shared", "-fPIC", "-pthread", *sources, "-o", temporary]
        command += ["-ldl", "-Xlinker", f"--version-script={_FOLDER}/layer/versions.map"]
        built = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
        )
        if built.returncode:
            said = next((line for line in built.stderr.splitlines() if "error" in line), "")
            raise ClcheckError(f"{lacking}, which {compiler} failed to build: {said}")
        os.replace(temporary, path)
    except OSError as error:
        raise ClcheckError(
            f"{lacking}, which cannot be written to {path}: {error.strerror}"
        ) from error
