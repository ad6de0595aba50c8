"""The messages of the Language Server Protocol, and when to check what.

Everything runs on one thread, since a session is not to be shared. An edit only marks documents as
stale; they are checked once no further message is waiting, so fast typing skips versions. Where a
full check is too slow to follow typing, a quick one goes first.
"""

import asyncio
import gc
import traceback

from lsprotocol import types as lsp
from pygls.lsp.server import LanguageServer
from pygls.workspace import PositionCodec

from clcheck import __version__
from clcheck.result import Result
from clcheck.server.checker import Checked, Checker
from clcheck.server.diagnostics import SOURCE, diagnostics, quick_fixes
from clcheck.server.documents import Document, Documents, path_of
from clcheck.server.hover import hover

PAUSE_SECONDS = 0.005  # long enough to read the next message of a burst
BUDGET_SECONDS = 0.11  # for a check that answers a keystroke
IDLE_SECONDS = 0.3
REST_SECONDS = 1.0  # before garbage is collected, which would double the time of an answer
FEW_LINES = 200  # if so short a file was slow, it was for loading the analyses
FIX_ALL = f"{lsp.CodeActionKind.SourceFixAll.value}.{SOURCE}"
WATCHED = "**/{*.toml,.gitignore,clcheck-baseline.json,*.cl,*.clh,*.opencl,*.ocl,*.h}"


class Server(LanguageServer):
    def __init__(self) -> None:
        # Whole texts, because pygls would take a form feed for a line's end when it applies edits.
        super().__init__(SOURCE, __version__, lsp.TextDocumentSyncKind.Full)
        self.documents = Documents(PositionCodec())
        self.checker = Checker()
        self._checked: dict[str, Checked] = {}
        self._stale: dict[str, None] = {}  # paths, the most pressing last
        self._unfinished: dict[str, bool] = {}  # had a quick check; true if the full one is long
        self._timer: asyncio.TimerHandle | None = None

    def update(self, uri: str, text: str, version: int) -> None:
        document = self.documents.put(uri, text, version)
        self.checker.overlay[document.path] = document.text
        self.invalidate(*self._readers(document.path), document.path)

    def close(self, uri: str) -> None:
        path = path_of(uri)
        tables = (self._checked, self._stale, self._unfinished)
        for table in (self.documents.open, self.checker.overlay, *tables):
            table.pop(path, None)
        self.text_document_publish_diagnostics(lsp.PublishDiagnosticsParams(uri, []))
        self.invalidate(*self._readers(path))

    def invalidate(self, *paths: str) -> None:
        for path in paths:
            self._stale.pop(path, None)
            self._stale[path] = None
        if self._timer:
            self._timer.cancel()
        loop = asyncio.get_running_loop()
        if self._stale or self._unfinished:
            # A full check cannot be stopped, so a long one waits until the typing does.
            waits = not self._stale and any(self._unfinished.values())
            pause = IDLE_SECONDS if waits else PAUSE_SECONDS
            self._timer = loop.call_later(pause, self._check_next)
        else:
            self._timer = loop.call_later(REST_SECONDS, gc.collect)

    def current(self, uri: str) -> tuple[Document, Checked] | None:
        """An open document with the findings of its present text."""
        path = path_of(uri)
        if path in self._stale:
            self._check(path)
        return (self.documents.open[path], self._checked[path]) if path in self._checked else None

    def _readers(self, path: str) -> list[str]:
        return [reader for reader, checked in self._checked.items() if checked.reads(path)]

    def _check_next(self) -> None:
        if waiting := self._stale or self._unfinished:
            self._check(next(reversed(waiting)))
            self.invalidate()

    def _check(self, path: str) -> None:
        document, last = self.documents.open[path], self._checked.get(path)
        edited = path in self._stale and last and last.text != document.text
        self._stale.pop(path, None)
        self._unfinished.pop(path, None)
        if edited and last and last.seconds > BUDGET_SECONDS and len(document.lines) > FEW_LINES:
            self._unfinished[path] = last.seconds > IDLE_SECONDS
        else:
            last = None
        try:
            checked = self.checker.check(path, last)
        except Exception as error:  # old findings must not stay, nor silence pass for a clean file
            log = lsp.LogMessageParams(lsp.MessageType.Error, traceback.format_exc())
            self.window_log_message(log)
            checked = Checked([], Result(failure=f"clcheck failed ({error!r}); please report this"))
            self.checker.restart()
        self._checked[path] = checked
        found = diagnostics(document, checked, self.documents)
        self.text_document_publish_diagnostics(
            lsp.PublishDiagnosticsParams(document.uri, found, document.version)
        )


def make_server() -> Server:
    server = Server()
    kinds = lsp.CodeActionOptions([lsp.CodeActionKind.QuickFix, FIX_ALL])
    server.feature(lsp.INITIALIZED)(_initialized)
    server.feature(lsp.TEXT_DOCUMENT_DID_OPEN)(_opened)
    server.feature(lsp.TEXT_DOCUMENT_DID_CHANGE)(_changed)
    server.feature(lsp.TEXT_DOCUMENT_DID_CLOSE)(_closed)
    server.feature(lsp.TEXT_DOCUMENT_DID_SAVE)(_saved)
    server.feature(lsp.WORKSPACE_DID_CHANGE_WATCHED_FILES)(_files_changed)
    server.feature(lsp.TEXT_DOCUMENT_CODE_ACTION, kinds)(_code_actions)
    server.feature(lsp.TEXT_DOCUMENT_HOVER)(_hover)
    gc.freeze()  # or each collection would walk the protocol's thousands of classes
    gc.set_threshold(5_000_000)  # for a client that never rests
    return server


# pygls passes the server to a handler whose first parameter is called `ls`.


def _initialized(ls: Server, params: lsp.InitializedParams) -> None:
    ls.documents.codec = ls.workspace.position_codec
    workspace = ls.client_capabilities.workspace
    watching = workspace and workspace.did_change_watched_files
    if watching and watching.dynamic_registration:
        options = lsp.DidChangeWatchedFilesRegistrationOptions([lsp.FileSystemWatcher(WATCHED)])
        watch = lsp.Registration(SOURCE, lsp.WORKSPACE_DID_CHANGE_WATCHED_FILES, options)
        ls.client_register_capability(lsp.RegistrationParams([watch]))


def _opened(ls: Server, params: lsp.DidOpenTextDocumentParams) -> None:
    document = params.text_document
    ls.update(document.uri, document.text, document.version)


def _changed(ls: Server, params: lsp.DidChangeTextDocumentParams) -> None:
    if params.content_changes:
        document = params.text_document
        ls.update(document.uri, params.content_changes[-1].text, document.version)


def _closed(ls: Server, params: lsp.DidCloseTextDocumentParams) -> None:
    ls.close(params.text_document.uri)


def _saved(ls: Server, params: lsp.DidSaveTextDocumentParams) -> None:
    """Not every editor watches files, and this one may be a header that was missing."""
    ls.invalidate(*ls.documents.open)


def _files_changed(ls: Server, params: lsp.DidChangeWatchedFilesParams) -> None:
    ls.invalidate(*ls.documents.open)


def _code_actions(ls: Server, params: lsp.CodeActionParams) -> list[lsp.CodeAction]:
    if not (current := ls.current(params.text_document.uri)):
        return []
    document, checked = current
    wanted = params.context.only or [lsp.CodeActionKind.QuickFix]
    actions = []
    if lsp.CodeActionKind.QuickFix in wanted:
        lines = range(params.range.start.line + 1, params.range.end.line + 2)
        actions += quick_fixes(document, checked, ls.documents, lines)
    fix_all = any(f"{FIX_ALL}.".startswith(kind + ".") for kind in wanted)
    if fix_all and (text := ls.checker.fixed(document.path)) is not None:
        edit = lsp.WorkspaceEdit(changes={document.uri: [lsp.TextEdit(document.whole(), text)]})
        actions.append(lsp.CodeAction("Make all safe fixes", FIX_ALL, edit=edit))
    return actions


def _hover(ls: Server, params: lsp.HoverParams) -> lsp.Hover | None:
    if not (current := ls.current(params.text_document.uri)):
        return None
    document, checked = current
    text = hover(document, checked, ls.checker.session, *document.place(params.position))
    return lsp.Hover(lsp.MarkupContent(lsp.MarkupKind.Markdown, text)) if text else None
