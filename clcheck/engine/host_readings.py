"""Reads hosts: from the cache where neither they nor their headers have changed, or else anew."""

import os
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from clcheck.engine.outcome import digest_of_text
from clcheck.engine.tuple_cache import TupleCache
from clcheck.findings import Span
from clcheck.host.languages import read_host
from clcheck.project.includes import Includes
from clcheck.project.paths import shown

if TYPE_CHECKING:
    from clcheck.host.model import HostFile

_SECONDS_FOR_A_CHARACTER = 5e-7


class Reading(NamedTuple):
    key: str  # stands for the host's path and text
    host: "HostFile"
    inputs: dict[str, str | None]  # a digest of each file that was looked for; None if not there


_in_editor: dict[str, Reading] = {}  # an editor plans anew at every key


class HostReadings:
    """Every path here is absolute."""

    def __init__(
        self, includes: Includes, stored: TupleCache, *, editor: bool, jobs: int | None
    ) -> None:
        self._includes = includes
        self._stored = stored
        self._jobs = jobs
        self._earlier = _in_editor if editor else {}
        self._hosts: dict[str, HostFile] = {}
        # Many hosts have the same headers.
        self._loaded = cache(self._load)

    def read(self, paths: list[str]) -> "list[HostFile]":
        texts = {p: self._includes.text(p, strict=True) for p in paths if p not in self._hosts}
        keys = {path: digest_of_text(f"{os.getcwd()} {path} {texts[path]}") for path in texts}
        readings = {path: known for path in texts if (known := self._known(path, keys[path]))}
        missing = [path for path in texts if path not in readings]

        def read_anew(path: str) -> Reading:
            reading = self._read_anew(path, texts[path], keys[path])
            if path not in self._includes.given:
                self._stored.store(reading.key, reading)
            return reading

        if len(missing) > 1 and self._jobs != 1:
            from clcheck.engine.workers import cores, run_parts

            guesses = [len(texts[path]) * _SECONDS_FOR_A_CHARACTER for path in missing]
            fresh = run_parts(read_anew, missing, guesses, self._jobs or cores())
        else:
            fresh = list(map(read_anew, missing))
        readings.update(zip(missing, fresh, strict=True))
        self._earlier |= readings
        self._hosts |= {path: reading.host for path, reading in readings.items()}
        return [self._hosts[path] for path in paths]

    def _known(self, path: str, key: str) -> Reading | None:
        known = self._earlier.get(path)
        known = known if known and known.key == key else self._stored.load(key)
        if known and all(self._loaded(p)[1] == digest for p, digest in known.inputs.items()):
            return known
        return None

    def _read_anew(self, path: str, text: str, key: str) -> Reading:
        inputs: dict[str, str | None] = {}

        def load(name: str) -> str | None:
            full = os.path.abspath(name)
            loaded, inputs[full] = self._loaded(full)
            return loaded

        try:
            return Reading(key, read_host(shown(path), text, load), inputs)
        except Exception as error:  # one host that trips its reader must not stop the run
            if os.environ.get("CLCHECK_DEBUG"):
                raise
            from clcheck.host.model import HostFile

            problem = f"clcheck failed on this file ({error!r:.200}); please report this"
            return Reading(key, HostFile(shown(path), problem=(problem, Span(shown(path)))), inputs)

    def _load(self, path: str) -> tuple[str, str] | tuple[None, None]:
        """The text of a header or a module, and its digest."""
        if path not in self._includes.given and not os.path.isfile(path):
            return None, None
        text = self._includes.text(path)
        return text, digest_of_text(text)
