"""The messages of the Language Server Protocol."""

import asyncio
import gc
import os
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Any, TypeVar

from lsprotocol import types as lsp
from pygls.exceptions import JsonRpcException

from clcheck.errors import ClcheckError
from clcheck.findings import Span
from clcheck.project.launches import HostUse
from clcheck.project.paths import DEVICE_SUFFIXES, HOST_SUFFIXES
from clcheck.server import navigation, symbols
from clcheck.server.completion import complete, prepare_completion
from clcheck.server.cursor import cursor_at
from clcheck.server.diagnostics import SOURCE, quick_fixes
from clcheck.server.documents import Document, path_of
from clcheck.server.hosts import Surroundings
from clcheck.server.hover import contract_subject, hover
from clcheck.server.rename import name_to_rename, rename
from clcheck.server.schedule import PAUSE_SECONDS, Server
from clcheck.server.signatures import signature_help
from clcheck.server.workspace import is_host_file

FIX_ALL = f"{lsp.CodeActionKind.SourceFixAll.value}.{SOURCE}"
_SUFFIXES = (
    ".toml",
    ".json",
    *DEVICE_SUFFIXES,
    *HOST_SUFFIXES,
)  # baselines and recordings are JSON
WATCHED = f"**/{{.gitignore,{','.join(f'*{suffix}' for suffix in _SUFFIXES)}}}"

Answer = TypeVar("Answer")


def make_server() -> Server:
    server = Server()
    # Every theme dims comments, so that is what the lines of an inactive branch are said to be.
    legend = lsp.SemanticTokensLegend([lsp.SemanticTokenTypes.Comment.value], [])
    features: list[tuple[str, Callable[..., Any], object]] = [
        (lsp.INITIALIZED, _initialized, None),
        (lsp.TEXT_DOCUMENT_DID_OPEN, _opened, None),
        (lsp.TEXT_DOCUMENT_DID_CHANGE, _changed, None),
        (lsp.TEXT_DOCUMENT_DID_CLOSE, _closed, None),
        (lsp.TEXT_DOCUMENT_DID_SAVE, _saved, None),
        (lsp.WORKSPACE_DID_CHANGE_WATCHED_FILES, _files_changed, None),
        (
            lsp.TEXT_DOCUMENT_CODE_ACTION,
            _code_actions,
            lsp.CodeActionOptions([lsp.CodeActionKind.QuickFix, FIX_ALL]),
        ),
        (lsp.TEXT_DOCUMENT_HOVER, _hover, None),
        (lsp.TEXT_DOCUMENT_DEFINITION, _definition, None),
        (lsp.TEXT_DOCUMENT_REFERENCES, _references, None),
        (lsp.TEXT_DOCUMENT_DOCUMENT_HIGHLIGHT, _highlights, None),
        (lsp.TEXT_DOCUMENT_COMPLETION, _completion, lsp.CompletionOptions([".", ">", "#"])),
        (lsp.TEXT_DOCUMENT_SIGNATURE_HELP, _signature_help, lsp.SignatureHelpOptions(["(", ","])),
        (lsp.TEXT_DOCUMENT_DOCUMENT_SYMBOL, _document_symbols, None),
        (lsp.WORKSPACE_SYMBOL, _workspace_symbols, None),
        (lsp.TEXT_DOCUMENT_PREPARE_RENAME, _prepare_rename, None),
        (lsp.TEXT_DOCUMENT_RENAME, _rename, None),
        (lsp.TEXT_DOCUMENT_SEMANTIC_TOKENS_FULL, _inactive_lines, legend),
    ]
    for method, handler, options in features:
        server.feature(method, options)(handler)
    gc.freeze()  # or each collection would walk the protocol's thousands of classes
    gc.set_threshold(5_000_000)  # for a client that never rests
    return server


def _unless_unreadable(handler: Callable[..., Answer]) -> Callable[..., Answer | None]:
    """No answer for a program that cannot be read, whose diagnostics say why."""

    @wraps(handler)
    def guarded(ls: Server, params: object) -> Answer | None:
        with suppress(ClcheckError):
            return handler(ls, params)
        return None

    return guarded


def _place(ls: Server, params: Any) -> tuple[str, int, int]:
    document = _document(ls, params)
    return document.path, *document.place(params.position)


def _document(ls: Server, params: Any) -> Document:
    return ls.documents.at(path_of(params.text_document.uri))


# Changes. pygls passes the server to a handler whose first parameter is called `ls`.


def _initialized(ls: Server, params: lsp.InitializedParams) -> None:
    ls.worker.start()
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
    # Once the worker has its task, so that both read the file at the same time.
    later = asyncio.get_running_loop().call_later
    later(4 * PAUSE_SECONDS, _read_ahead, ls, path_of(document.uri))


@_unless_unreadable
def _read_ahead(ls: Server, path: str) -> None:
    if path in ls.documents.open and not is_host_file(path):
        if reading := next(ls.programs.readings(path), None):
            prepare_completion(reading.unit.dialect)


def _changed(ls: Server, params: lsp.DidChangeTextDocumentParams) -> None:
    if params.content_changes:
        document = params.text_document
        ls.update(document.uri, params.content_changes[-1].text, document.version)


def _closed(ls: Server, params: lsp.DidCloseTextDocumentParams) -> None:
    ls.close(params.text_document.uri)


def _saved(ls: Server, params: lsp.DidSaveTextDocumentParams) -> None:
    """Not every editor watches files, and this one may be a header that was missing."""
    _refresh(ls)


def _files_changed(ls: Server, params: lsp.DidChangeWatchedFilesParams) -> None:
    _refresh(ls)


def _refresh(ls: Server) -> None:
    """A header or the configuration may have switched other branches on."""
    ls.files_changed()
    workspace = ls.client_capabilities.workspace
    if workspace and workspace.semantic_tokens and workspace.semantic_tokens.refresh_support:
        ls.workspace_semantic_tokens_refresh(None)


# Findings


async def _code_actions(ls: Server, params: lsp.CodeActionParams) -> list[lsp.CodeAction]:
    if not (current := await ls.current(params.text_document.uri)):
        return []
    document, checked = current
    wanted = params.context.only or [lsp.CodeActionKind.QuickFix]
    actions = []
    if lsp.CodeActionKind.QuickFix in wanted:
        lines = range(params.range.start.line + 1, params.range.end.line + 2)
        actions += quick_fixes(document, checked, ls.documents, lines)
    fix_all = any(f"{FIX_ALL}.".startswith(kind + ".") for kind in wanted)
    if fix_all and (text := await ls.ask_worker("fixed", document.path)) is not None:
        if ls.documents.open.get(document.path) is document:  # or it would undo a newer edit
            edit = lsp.WorkspaceEdit(changes={document.uri: [lsp.TextEdit(document.whole(), text)]})
            actions.append(lsp.CodeAction("Make all safe fixes", FIX_ALL, edit=edit))
    return actions


async def _hover(ls: Server, params: lsp.HoverParams) -> lsp.Hover | None:
    if not (current := await ls.current(params.text_document.uri)):
        return None
    place, reading, contract = _place(ls, params), None, ""
    with suppress(ClcheckError):
        start = ls.programs.word_at(*place) or navigation.kernel_named_at(ls.programs, *place)
        if start and (subject := contract_subject(*start)):
            program = start[0].program._replace(host=HostUse(), fallback=None)
            contract = await ls.ask_worker("contract", program, *subject)
        reading = ls.programs.reading_at(*place)
    text = hover(*current, reading, *place[1:], contract)
    return lsp.Hover(lsp.MarkupContent(lsp.MarkupKind.Markdown, text)) if text else None


# Names


@_unless_unreadable
def _definition(ls: Server, params: lsp.DefinitionParams) -> list[lsp.Location]:
    return list(
        map(ls.documents.location, navigation.definitions(ls.programs, *_place(ls, params)))
    )


@_unless_unreadable
def _references(ls: Server, params: lsp.ReferenceParams) -> list[lsp.Location]:
    declarations = params.context.include_declaration
    spans = navigation.references(ls.programs, *_place(ls, params), declarations=declarations)
    return list(map(ls.documents.location, spans))


@_unless_unreadable
def _highlights(ls: Server, params: lsp.DocumentHighlightParams) -> list[lsp.DocumentHighlight]:
    document, spans = _document(ls, params), navigation.highlights(ls.programs, *_place(ls, params))
    return [lsp.DocumentHighlight(document.range(span)) for span in spans]


@_unless_unreadable
def _completion(ls: Server, params: lsp.CompletionParams) -> lsp.CompletionList | None:
    cursor = cursor_at(ls.programs, *_place(ls, params))
    trigger = params.context and params.context.trigger_character
    if not cursor or (trigger and cursor.before[-1:] not in (["."], ["->"], ["#"])):
        return None  # as after `a >` or `1.`
    return complete(cursor)


@_unless_unreadable
def _signature_help(ls: Server, params: lsp.SignatureHelpParams) -> lsp.SignatureHelp | None:
    cursor = cursor_at(ls.programs, *_place(ls, params))
    return cursor and signature_help(cursor)


@_unless_unreadable
def _document_symbols(ls: Server, params: lsp.DocumentSymbolParams) -> list[lsp.DocumentSymbol]:
    document = _document(ls, params)

    def symbol(item: symbols.Item) -> lsp.DocumentSymbol:
        ranges = document.range(item.span), document.range(item.name_span)
        children = list(map(symbol, item.children))
        return lsp.DocumentSymbol(item.name, item.kind, *ranges, item.detail, children=children)

    return list(map(symbol, symbols.outline(ls.programs, document.path)))


@_unless_unreadable
def _workspace_symbols(
    ls: Server, params: lsp.WorkspaceSymbolParams
) -> list[lsp.SymbolInformation]:
    folders = [path_of(folder.uri) for folder in ls.workspace.folders.values()]
    starts = folders or list(ls.documents.open) or [ls.workspace.root_path or os.curdir]
    found = symbols.project_symbols(ls.programs, Surroundings(ls.programs, *starts), params.query)
    return [
        lsp.SymbolInformation(ls.documents.location(item.name_span), item.name, item.kind)
        for item in found
    ]


@_unless_unreadable
def _inactive_lines(ls: Server, params: lsp.SemanticTokensParams) -> lsp.SemanticTokens:
    document, data, previous = _document(ls, params), [], 1
    for number in symbols.inactive_lines(ls.programs, document.path):
        if line := document.line(number):
            data += [number - previous, 0, document.position(number, len(line) + 1).character, 0, 0]
            previous = number
    return lsp.SemanticTokens(data)


def _prepare_rename(ls: Server, params: lsp.PrepareRenameParams) -> lsp.Range:
    path, line, column = _place(ls, params)
    try:
        name = name_to_rename(ls.programs, path, line, column)[1].text
    except ClcheckError as error:
        raise _refusal(error) from None
    document = _document(ls, params)
    start = document.line(line).find(name, max(column - 1 - len(name), 0), column + len(name))
    if start < 0:
        raise _refusal(ClcheckError("there is no name here that could be renamed"))
    return document.range(Span(path, line, start + 1, line, start + 1 + len(name)))


def _rename(ls: Server, params: lsp.RenameParams) -> lsp.WorkspaceEdit:
    ls.programs.forget()  # not every editor tells of a file that has changed on disk
    ls.documents.forget_closed()
    try:
        spans, remark = rename(ls.programs, *_place(ls, params), params.new_name)
    except ClcheckError as error:
        raise _refusal(error) from None
    if remark:
        ls.window_show_message(lsp.ShowMessageParams(lsp.MessageType.Warning, remark))
    changes: dict[str, list[lsp.TextEdit]] = {}
    for place in map(ls.documents.location, spans):
        changes.setdefault(place.uri, []).append(lsp.TextEdit(place.range, params.new_name))
    return lsp.WorkspaceEdit(changes=changes)


def _refusal(error: ClcheckError) -> JsonRpcException:
    return JsonRpcException(f"Cannot rename: {error}", lsp.LSPErrorCodes.RequestFailed.value)
