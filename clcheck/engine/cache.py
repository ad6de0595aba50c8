"""Outcomes of earlier runs, one JSON file for each program, in the user's cache folder.

A file's name is a digest of clcheck itself, the working folder, the program and the selection.
Inside are the digests of the files that were read, and of the entry itself. The findings in a
header have a file of their own, which the entries of all its programs name. Whatever does not
match, or cannot be read or written, is a miss, so the cache cannot change a result.
"""

import json
import os
import re
from collections import defaultdict
from contextlib import suppress
from functools import cache
from typing import Any

import clcheck
from clcheck.catalogue import Selection
from clcheck.engine.outcome import Outcome, digest_of_file, digest_of_text
from clcheck.errors import ClcheckError
from clcheck.files import data_path, read_bytes, write_atomically
from clcheck.findings import Finding
from clcheck.project.program import Program
from clcheck.records import from_json, to_json
from clcheck.result import CheckedLaunch, Kernel

MAX_BYTES = 64 << 20
_ENTRY_NAME = r"[0-9a-f]{32}\.(json|pickle)"
_BLOCK = 4096  # the least that a file takes on disk


def cache_folder() -> str:
    if folder := os.environ.get("CLCHECK_CACHE_DIR"):
        return folder
    from platformdirs import user_cache_dir

    return user_cache_dir("clcheck")


def _stamps(folder: str) -> list[tuple[str, int]]:
    """Two installs from git can have one version number, so the files' times count too."""
    stamps = []
    for entry in os.scandir(folder):
        if not entry.is_dir():
            stamps.append((entry.name, entry.stat().st_mtime_ns))
        elif entry.name != "__pycache__":
            stamps += _stamps(entry.path)
    return sorted(stamps)


def results_folder() -> str:
    return os.path.join(cache_folder(), "results")


def installation() -> str:
    """A digest of clcheck itself."""
    installed = {clcheck.__path__[0], data_path("grammar"), data_path("rules")}
    return digest_of_text(repr((clcheck.__version__, list(map(_stamps, sorted(installed))))))


class Cache:
    def __init__(self, selection: Selection) -> None:
        self._folder = results_folder()
        self._salt = digest_of_text(repr((installation(), os.getcwd(), selection)))
        self._real_folder = cache(os.path.realpath)
        self._shared = cache(self._load_shared)
        self._last_stored: dict[object, tuple[list[Finding], str]] = {}
        self._digests: dict[str, str | None] = {}

    def _path(self, program: Program) -> str:
        # Where a folder's link leads decides what `#include "../a.h"` reads.
        folders = (
            *(os.path.dirname(s.path) for s in program.sources),
            *program.options.include_dirs,
        )
        key = repr((program, *map(self._real_folder, folders)))
        return os.path.join(self._folder, digest_of_text(self._salt + key) + ".json")

    def _digest(self, path: str) -> str | None:
        if path not in self._digests:
            self._digests[path] = digest_of_file(path)
        return self._digests[path]

    def load(self, program: Program) -> Outcome | None:
        data = _read(self._path(program))
        if data is None:
            return None
        if any(self._digest(file) != digest for file, digest in data["inputs"].items()):
            return None
        findings = [Finding.from_json(finding) for finding in data["findings"]]
        for name in data["shared"]:
            if (shared := self._shared(name)) is None:
                return None
            findings += shared
        kernels = [from_json(Kernel, kernel) for kernel in data["kernels"]]
        launches = tuple(from_json(CheckedLaunch, launch) for launch in data["launches"])
        return Outcome(findings, kernels, data["files"], data["inputs"], launches=launches)

    def _load_shared(self, name: str) -> list[Finding] | None:
        data = _read(os.path.join(self._folder, name))
        return None if data is None else [Finding.from_json(finding) for finding in data]

    def store(self, outcomes: list[tuple[Program, Outcome]]) -> None:
        with suppress(OSError, ClcheckError):
            os.makedirs(self._folder, mode=0o700, exist_ok=True)
            for program, outcome in outcomes:
                if not outcome.failed:
                    self._store(program, outcome)
            self._trim()

    def _store(self, program: Program, outcome: Outcome) -> None:
        by_file: dict[str, list[Finding]] = defaultdict(list)
        for finding in outcome.findings:
            by_file[finding.span.path].append(finding)
        own = by_file.pop(program.sources[-1].path, [])
        data = {
            "findings": to_json(own),
            "shared": [self._store_shared(findings) for findings in by_file.values()],
            "kernels": to_json(outcome.kernels),
            "launches": to_json(outcome.launches),
            "files": outcome.files,
            "inputs": outcome.inputs,
        }
        _write(self._path(program), json.dumps(data))

    def _store_shared(self, findings: list[Finding]) -> str:
        """The name of the file that holds a header's findings, which is a digest of them."""
        key = findings[0].span.path, findings[0].variants
        last, name = self._last_stored.get(key, ([], ""))
        if findings != last:
            text = json.dumps(to_json(findings))
            name = digest_of_text(text) + ".json"
            _write(os.path.join(self._folder, name), text)
            self._last_stored[key] = findings, name
        return name

    def _trim(self) -> None:
        """Remove the oldest entries. `CLCHECK_CACHE_DIR` may name a folder with other files too."""
        ours = (it for it in os.scandir(self._folder) if re.fullmatch(_ENTRY_NAME, it.name))
        entries = [(entry.stat(), entry.path) for entry in ours]
        size = sum(status.st_size + _BLOCK for status, _ in entries)
        if size > MAX_BYTES:
            for status, path in sorted(entries, key=lambda entry: entry[0].st_mtime_ns):
                os.unlink(path)
                size -= status.st_size + _BLOCK
                if size <= MAX_BYTES // 2:
                    break


def _read(path: str) -> Any:
    """None for a file that is not there, or not as it was written."""
    try:
        seal, _, text = read_bytes(path).decode("latin-1").partition("\n")
    except ClcheckError:
        return None
    return json.loads(text) if seal == digest_of_text(path + text) else None


def _write(path: str, text: str) -> None:
    write_atomically(path, f"{digest_of_text(path + text)}\n{text}".encode())
