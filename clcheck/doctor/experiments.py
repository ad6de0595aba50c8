"""Trials of drivers and loaders, repeated with one thing changed to find out why they fail."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from clcheck.doctor import variables
from clcheck.doctor.loaders import Loader
from clcheck.doctor.model import Cure, Gpu, Trial, devices_of, works
from clcheck.doctor.trials import run_trial
from clcheck.doctor.vendors import RUSTICL_NAMES, family

# A driver's cache replays what an earlier build did, and the doctor leaves nothing behind.
_NO_CACHES = {
    "AMD_COMGR_CACHE": "0",
    "CUDA_CACHE_DISABLE": "1",
    "MESA_SHADER_CACHE_DISABLE": "true",
    "NEO_CACHE_PERSISTENT": "0",
}


class _Change(NamedTuple):
    kind: str
    description: str
    settings: Mapping[str, str | None]  # None unsets a variable
    library: str | None = None  # another loader
    work: str | None = None


@dataclass
class Laboratory:
    scratch: str | None  # a temporary folder, if there is anywhere to make one
    cache_usable: bool
    gpus: list[Gpu]
    timeout: float
    work: str = "test"  # or "list", which builds nothing and looks for no cure

    def try_driver(self, library: str) -> tuple[Trial, list[Cure]]:
        return self._try("driver", library, {}, self._driver_changes(library))

    def try_loader(
        self, role: str, loader: Loader, shadowed: str | None
    ) -> tuple[Trial, list[Cure]]:
        changes = list(_without_each(variables.INTERPOSING))
        if shadowed:
            changes.append(_Change("loader", f"the loader {shadowed}", {}, shadowed))
        settings = {}
        if loader.private:
            # Imitate pyopencl, which sets PYOPENCL_HOME and finds these libraries by its RPATH.
            folders = filter(None, (loader.private, os.environ.get("LD_LIBRARY_PATH")))
            settings["PYOPENCL_HOME"] = os.path.dirname(loader.private)
            settings["LD_LIBRARY_PATH"] = ":".join(folders)
        mode = "pyopencl-loader" if role == "pyopencl" else "loader"
        return self._try(mode, loader.path, settings, iter(changes))

    def try_pyopencl(self) -> Trial:
        return run_trial(["pyopencl"], self._environment({}), self.timeout)

    def _driver_changes(self, library: str) -> Iterator[_Change]:
        if not self.cache_usable and self.scratch:
            folders = {"POCL_CACHE_DIR": self.scratch, "XDG_CACHE_HOME": self.scratch}
            yield _Change("cache", "a writable cache folder", folders)
        if family(library) == "rusticl":
            names = {RUSTICL_NAMES.get(gpu["kernel_driver"] or "") for gpu in self.gpus}
            value = ",".join([*sorted(filter(None, names)), "llvmpipe"])
            # Only list: nobody has asked this driver to run anything on their GPU.
            settings = {"RUSTICL_ENABLE": value}
            yield _Change("rusticl", f"RUSTICL_ENABLE={value}", settings, work="list")
        yield from _without_each(
            (*variables.DEVICE_FILTERS, *variables.INTERPOSING, *variables.LIBRARY_PATHS)
        )

    def _try(
        self, mode: str, library: str, settings: Mapping[str, str], changes: Iterator[_Change]
    ) -> tuple[Trial, list[Cure]]:
        trial = run_trial([mode, library, self.work], self._environment(settings), self.timeout)
        devices = devices_of(trial).values()
        healthy = trial["ended"] == "done" and devices and all(map(works, devices))
        for change in () if healthy or self.work == "list" else changes:
            arguments = [mode, change.library or library, change.work or self.work]
            if change.work and devices:
                continue
            environment = self._environment({**settings, **change.settings})
            again = run_trial(arguments, environment, self.timeout)
            if _score(again) > _score(trial):
                return trial, [Cure(kind=change.kind, change=change.description, trial=again)]
        return trial, []

    def _environment(self, settings: Mapping[str, str | None]) -> dict[str, str]:
        environment: dict[str, str | None] = {**os.environ, **_NO_CACHES}
        # An unusable cache stays as it is, so that the trial fails as programs do.
        if self.cache_usable and self.scratch:
            environment |= {"POCL_CACHE_DIR": self.scratch, "XDG_CACHE_HOME": self.scratch}
        return {name: v for name, v in {**environment, **settings}.items() if v is not None}


def _without_each(names: tuple[str, ...]) -> Iterator[_Change]:
    """One variable at a time, and then all together in case several share the blame."""
    present = list(variables.among(os.environ, names))
    for name in present:
        yield _Change("variable", f"{name} unset", {name: None})
    if len(present) > 1:
        yield _Change("variable", f"{' and '.join(present)} unset", dict.fromkeys(present))


def _score(trial: Trial) -> tuple[int, int, bool]:
    devices = devices_of(trial).values()
    passed = sum(bool(device["test"]) and works(device) for device in devices)
    return passed, len(devices), trial["ended"] == "done"
