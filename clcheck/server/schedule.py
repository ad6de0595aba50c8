"""The server's state, and when to check what.

An edit only marks documents as stale, and the worker checks one at a time, so fast typing skips
versions. Where a full check is too slow to follow typing, a quick one goes first.
"""

import asyncio
import gc
from contextlib import suppress
from typing import Any

from lsprotocol import types as lsp
from pygls.lsp.server import LanguageServer
from pygls.workspace import PositionCodec

from clcheck import __version__
from clcheck.project.paths import HOST_SUFFIXES
from clcheck.result import Result
from clcheck.server.checker import Checked
from clcheck.server.diagnostics import SOURCE, diagnostics
from clcheck.server.documents import Document, Documents, path_of
from clcheck.server.worker import Worker, WorkerFailure
from clcheck.server.workspace import Workspace

PAUSE_SECONDS = 0.005  # long enough to read the next message of a burst
BUDGET_SECONDS = 0.11  # for a check that answers a keystroke
IDLE_SECONDS = 0.3
REST_SECONDS = 1.0  # before garbage is collected, which would double the time of an answer
FEW_LINES = 200  # a slow check of a shorter file only shows the time of importing the analyses


class Server(LanguageServer):
    def __init__(self) -> None:
        # Whole texts, because pygls would take a form feed for a line's end when it applies edits.
        super().__init__(SOURCE, __version__, lsp.TextDocumentSyncKind.Full)
        self.documents = Documents(PositionCodec())
        self.programs = Workspace()
        self.worker = Worker()
        self._checked: dict[str, Checked] = {}
        self._stale: dict[str, None] = {}  # paths, the most pressing last
        self._unfinished: dict[str, bool] = {}  # had a quick check; true if the full one is long
        self._timer: asyncio.TimerHandle | None = None
        self._next: asyncio.Task[None] | None = None
        self._checking = asyncio.Lock()

    def update(self, uri: str, text: str, version: int) -> None:
        document = self.documents.put(uri, text, version)
        self.programs.edit(document.path, document.text)
        self._invalidate(*self._readers(document.path), document.path)

    def close(self, uri: str) -> None:
        path = path_of(uri)
        tables = (self._checked, self._stale, self._unfinished)
        for table in (self.documents.open, self.programs.overlay, *tables):
            table.pop(path, None)
        self.programs.forget()
        self.text_document_publish_diagnostics(lsp.PublishDiagnosticsParams(uri, []))
        self._invalidate(*self._readers(path))

    def files_changed(self) -> None:
        self.programs.forget()
        self.documents.forget_closed()
        self._invalidate(*self.documents.open)

    async def current(self, uri: str) -> tuple[Document, Checked] | None:
        """An open document with the findings of its present text."""
        path = path_of(uri)
        async with self._checking:
            while path in self._stale:
                await self._check(path)
        self._invalidate()
        return (self.documents.open[path], self._checked[path]) if path in self._checked else None

    async def ask_worker(self, method: str, *arguments: object) -> Any:
        return await self.worker.call(self.programs.overlay, method, *arguments)

    def _readers(self, path: str) -> list[str]:
        """The open files that an edit affects. For a host that is all, as it may launch any."""
        is_host = path.lower().endswith(HOST_SUFFIXES)
        return [
            reader
            for reader in self.documents.open
            if is_host or reader not in self._checked or self._checked[reader].reads(path)
        ]

    def _invalidate(self, *paths: str) -> None:
        for path in paths:
            self._stale.pop(path, None)
            self._stale[path] = None
        if self._timer:
            self._timer.cancel()
        # A full check cannot be stopped, so a long one waits until the typing does.
        if self._stale or (self._unfinished and not any(self._unfinished.values())):
            pause = PAUSE_SECONDS
        else:
            pause = IDLE_SECONDS if self._unfinished else REST_SECONDS
        self._timer = asyncio.get_running_loop().call_later(pause, self._wake)

    def _wake(self) -> None:
        if self._next is None or self._next.done():
            self._next = asyncio.create_task(self._check_next())

    async def _check_next(self) -> None:
        async with self._checking:
            if waiting := list(self._stale or self._unfinished):
                await self._check(waiting[-1])
            else:
                gc.collect()
                with suppress(WorkerFailure):
                    await self.ask_worker("rest", list(self.documents.open))
        if waiting or self._stale:
            self._invalidate()

    async def _check(self, path: str) -> None:
        document, last = self.documents.open[path], self._checked.get(path)
        edited = path in self._stale and last and last.text != document.text
        self._stale.pop(path, None)
        self._unfinished.pop(path, None)
        if edited and last and last.seconds > BUDGET_SECONDS and len(document.lines) > FEW_LINES:
            self._unfinished[path] = last.seconds > IDLE_SECONDS
        try:
            checked = await self.ask_worker("check_again", path, path in self._unfinished)
        except WorkerFailure as failure:  # old findings must not stay, nor silence pass for clean
            self.window_log_message(lsp.LogMessageParams(lsp.MessageType.Error, str(failure)))
            cause = str(failure).strip().rpartition("\n")[2]
            checked = Checked([], Result(failure=f"clcheck failed ({cause}); please report this"))
        if path not in self.documents.open:
            return
        self._checked[path] = checked
        if path not in self._stale:
            found = diagnostics(document, checked, self.documents)
            self.text_document_publish_diagnostics(
                lsp.PublishDiagnosticsParams(document.uri, found, document.version)
            )
