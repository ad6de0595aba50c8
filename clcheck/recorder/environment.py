"""The environment in which a command and its children are recorded."""

import os
import shutil
from typing import NamedTuple

from clcheck.doctor.executables import try_executable
from clcheck.doctor.libraries import find_library, is_privileged, this_program
from clcheck.doctor.loaders import LOADER_NAMES, identify
from clcheck.errors import ClcheckError
from clcheck.recorder.hook import startup
from clcheck.recorder.hook.records import FOLDER_VARIABLE, LAYER_VARIABLE
from clcheck.recorder.library import layer_library

_LOADER = LOADER_NAMES["ELF"]
# OpenCV's cache of binaries would hide its sources.
_NO_BINARY_CACHES = {"OPENCV_OPENCL_CACHE_ENABLE": "0"}


class Environment(NamedTuple):
    variables: dict[str, str]
    obstacle: str | None  # why a native host would not be recorded


def prepare(command: str, folder: str) -> Environment:
    """`folder` is an empty one, which takes the logs."""
    variables = {**_NO_BINARY_CACHES, **os.environ, FOLDER_VARIABLE: folder}
    _prepend(variables, "PYTHONPATH", startup.__path__[0])
    try:
        layer = layer_library()
    except ClcheckError as error:
        return Environment(variables, str(error))
    if ":" in layer:  # which separates layers
        layer = _link(layer, folder, "_layer.so")
    # The last one is nearest to the application, so it sees no calls of other layers.
    others = [it for it in variables.get("OPENCL_LAYERS", "").split(":") if it and it != layer]
    variables["OPENCL_LAYERS"] = ":".join([*others, layer])
    variables[LAYER_VARIABLE] = layer
    return Environment(variables, _ensure_layers(shutil.which(command), variables, folder))


def _ensure_layers(path: str | None, variables: dict[str, str], folder: str) -> str | None:
    """Where the loader has no layers, as CUDA's has none, the layer stands in for it."""
    if path and is_privileged(path):
        return f"{path} is set-user-ID or set-group-ID, so its loader ignores layers"
    program = try_executable(path) or this_program()
    if not this_program().can_load(program):
        return f"{path} is built for {program.architecture}, unlike clcheck's Python"
    found = find_library(_LOADER, [program])
    # Within another `clcheck run`, the layer may be standing in already.
    if found is None or os.path.samefile(found.library.path, variables[LAYER_VARIABLE]):
        return None
    if "OPENCL_LAYERS" in identify(found.library.path).variables:
        return None
    layer, links = variables[LAYER_VARIABLE], os.path.join(folder, "loader")
    os.mkdir(links)
    _link(layer, links, _LOADER.removesuffix(".1"))
    link = _link(layer, links, _LOADER)
    variables["CLCHECK_RECORD_LOADER"] = os.path.abspath(found.library.path)
    _prepend(variables, "LD_LIBRARY_PATH", links)
    if found.through.startswith("the RPATH"):  # which is searched before LD_LIBRARY_PATH
        variables["LD_PRELOAD"] = f"{variables.get('LD_PRELOAD', '')} {link}".strip()
    return None


def _link(target: str, folder: str, name: str) -> str:
    os.symlink(os.path.abspath(target), link := os.path.join(folder, name))
    return link


def _prepend(variables: dict[str, str], name: str, folder: str) -> None:
    variables[name] = os.pathsep.join(filter(None, (folder, variables.get(name))))
