"""How long `clcheck server` takes to answer, as an editor sees it.

    python scripts/benchmark_server.py [FILE...]

It times an edit until its diagnostics, and completion and definition beside clangd 19.
Without a file it edits a generated program of 1,000 lines, once made of many kernels and once of
a single one.
"""

import asyncio
import re
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from lsprotocol import types as lsp
from pygls.lsp.client import LanguageClient

PATIENCE = 60  # seconds
CLCHECK = (sys.executable, "-m", "clcheck", "server")
CLANGD = ("clangd-19", "--log=error", "--background-index=false", "--completion-parse=auto")


class Editor:
    """pygls's client, which starts the real server and is driven one step at a time."""

    def __init__(self, folder, capabilities=None, command=CLCHECK):
        self.folder = Path(folder)
        self.client = LanguageClient("editor", "1")
        self._loop = asyncio.new_event_loop()
        self._published = {}
        self._versions = {}
        self.registered = []

        @self.client.feature(lsp.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
        def published(params):
            self._queue(params.uri).put_nowait(params)

        @self.client.feature(lsp.CLIENT_REGISTER_CAPABILITY)
        def register(params):
            self.registered += [registration.method for registration in params.registrations]

        self._wait(self.client.start_io(*command, cwd=folder))
        start = lsp.InitializeParams(capabilities or lsp.ClientCapabilities())
        if command == CLANGD:
            start.initialization_options = {"fallbackFlags": ["-xcl", "-cl-std=CL1.2"]}
        self.capabilities = self.ask(lsp.INITIALIZE, start).capabilities
        self.tell(lsp.INITIALIZED, lsp.InitializedParams())

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.ask(lsp.SHUTDOWN, None)
        self.tell(lsp.EXIT, None)
        self._wait(self.client.stop())
        self._loop.close()

    def uri(self, name):
        return name if name.startswith(("untitled:", "file:")) else (self.folder / name).as_uri()

    def tell(self, method, params):
        async def send():
            self.client.protocol.notify(method, params)

        self._wait(send())

    def ask(self, method, params):
        async def send():
            return await self.client.protocol.send_request_async(method, params)

        return self._wait(send())

    def type(self, name, text):
        """Open a document with this text, or change it to this text."""
        uri = self.uri(name)
        version = self._versions[uri] = self._versions.get(uri, 0) + 1
        if version == 1:
            item = lsp.TextDocumentItem(uri, "opencl", version, text)
            self.tell(lsp.TEXT_DOCUMENT_DID_OPEN, lsp.DidOpenTextDocumentParams(item))
        else:
            document = lsp.VersionedTextDocumentIdentifier(version=version, uri=uri)
            changes = [lsp.TextDocumentContentChangeWholeDocument(text)]
            params = lsp.DidChangeTextDocumentParams(document, changes)
            self.tell(lsp.TEXT_DOCUMENT_DID_CHANGE, params)

    def close(self, name):
        del self._versions[self.uri(name)]
        document = lsp.TextDocumentIdentifier(self.uri(name))
        self.tell(lsp.TEXT_DOCUMENT_DID_CLOSE, lsp.DidCloseTextDocumentParams(document))

    def close_all(self):
        for uri in list(self._versions):
            self.close(uri)

    def diagnostics(self, name):
        """The next that are published for the document's present version."""
        uri = self.uri(name)
        while True:
            published = self._wait(self._queue(uri).get())
            if published.version == self._versions.get(uri):
                return list(published.diagnostics)

    def _queue(self, uri):
        return self._published.setdefault(uri, asyncio.Queue())

    def _wait(self, awaitable):
        return self._loop.run_until_complete(asyncio.wait_for(awaitable, PATIENCE))


def generated_program(lines=1000, kernels=20):
    """Stencil passes through local memory, so that every analysis has work to do."""
    text = []
    for kernel in range(kernels):
        text += [
            "__kernel __attribute__((reqd_work_group_size(64, 1, 1)))",
            f"void smooth{kernel}(__global const float *in, __global float *out, int n)",
            "{",
            "    __local float tile[64];",
            "    const int id = get_local_id(0), x = get_global_id(0);",
            "    float sum = x < n ? in[x] : 0.0f;",
        ]
        step = 0
        while len(text) + 13 <= lines * (kernel + 1) // kernels:
            step += 1
            text += [
                "    tile[id] = sum;",
                "    barrier(CLK_LOCAL_MEM_FENCE);",
                f"    for (int k = -{step % 3 + 1}; k <= {step % 3 + 1}; k++) {{",
                "        const int at = clamp(id + k, 0, 63);",
                f"        const float weight = exp(-0.5f * k * k / {step + kernel}.0f);",
                "        sum = mad(weight, tile[at], sum);",
                "    }",
                f"    if (sum > {step}.0f)",
                "        sum = sqrt(sum);",
                "    barrier(CLK_LOCAL_MEM_FENCE);",
            ]
        text += ["    if (x < n)", "        out[x] = sum;", "}"]
    return "\n".join(text + [""] * (lines - len(text))) + "\n"


def time_edits(text, path=None, edits=10):
    """For each edit, the seconds until its first diagnostics, and until those of every rule.

    Each adds a barrier that only one work-item reaches, which takes the analyses to find.
    """
    starts = [match.end() for match in re.finditer(r"\b(?:__)?kernel\b[^;{]*\)\s*\{", text)]
    at = starts[len(starts) // 2]
    line = text.count("\n", 0, at)
    seconds = []
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(path or f"{scratch}/edited.cl").resolve()
        with Editor(path.parent) as editor:
            editor.type(path.name, text)
            editor.diagnostics(path.name)
            for count in range(edits):
                fault = f" if (get_local_id(0) == {count}) barrier(CLK_LOCAL_MEM_FENCE);"
                started = time.perf_counter()
                editor.type(path.name, text[:at] + fault + text[at:])
                times, found = [], []
                while ("divergent-barrier", line) not in found:
                    found = [(d.code, d.range.start.line) for d in editor.diagnostics(path.name)]
                    times.append(time.perf_counter() - started)
                seconds.append((times[0], times[-1]))
    return seconds


def time_requests(text, path, command, samples=30):
    """Seconds for each request, by what was asked. An answer that is wrong ends the benchmark.

    Each sample is another use of a variable, all over the file. A request that follows an edit is
    sent at once, as it is while one types, and so includes whatever the edit makes the server redo.
    """
    code = re.sub(r"(?s)//[^\n]*|/\*.*?\*/", lambda it: re.sub(r".", " ", it[0]), text)
    declared = re.finditer(r"(?m)^ +(?:const )?(?:int|float4?) ([a-z]\w\w+) = [^;]*;", code)
    uses = []
    for it in declared:
        use = re.compile(rf"[{{}}#]|(?<![\w.>]){it[1]}\b").search(code, it.end())
        if use and use[0] == it[1]:
            uses.append((it[1], it.start(1), use.start()))
    seconds = defaultdict(list)

    def position(offset):
        return lsp.Position(text.count("\n", 0, offset), offset - text.rfind("\n", 0, offset) - 1)

    with tempfile.TemporaryDirectory() as scratch:
        path = Path(path or f"{scratch}/edited.cl").resolve()
        with Editor(path.parent, command=command) as editor:
            document = lsp.TextDocumentIdentifier(editor.uri(path.name))

            def timed(label, method, params, edit=None):
                started = time.perf_counter()
                if edit:
                    editor.type(path.name, edit)
                answer = editor.ask(method, params)
                seconds[label].append(time.perf_counter() - started)
                return answer

            editor.type(path.name, text)
            editor.diagnostics(path.name)
            for number, (name, home, use) in enumerate(uses[:: max(len(uses) // samples, 1)]):
                # The word is cut short, and the rest of its line is not typed yet.
                typed = text[: use + 2] + text[text.index("\n", use) :]
                params = lsp.CompletionParams(document, position(use + 2))
                for label, edit in (("completion after an edit", typed), ("completion", None)):
                    items = timed(label, lsp.TEXT_DOCUMENT_COMPLETION, params, edit).items
                    if name not in {item.label.strip() for item in items}:
                        sys.exit(f"{command[0]} did not offer `{name}` at {params.position}")
                end = text.index("\n", use)
                mended = f"{text[:end]} // {number}{text[end:]}"
                params = lsp.DefinitionParams(document, position(use))
                for label, edit in (("definition after an edit", mended), ("definition", None)):
                    found = timed(label, lsp.TEXT_DOCUMENT_DEFINITION, params, edit)
                    if [place.range.start for place in found] != [position(home)]:
                        sys.exit(f"{command[0]} did not find `{name}` from {params.position}")
                editor.diagnostics(path.name)
    return seconds


def main():
    runs = {path: (Path(path).read_text(), path) for path in sys.argv[1:]} or {
        f"1,000 lines, kernels: {n}": (generated_program(kernels=n), None) for n in (20, 1)
    }
    for name, (text, path) in runs.items():
        print(name)
        first, full = zip(*time_edits(text, path, edits=20), strict=True)
        for label, times in (("first answer", first), ("with every rule", full)):
            median, slowest = 1000 * statistics.median(times), 1000 * max(times)
            print(f"  {label}: median {median:.0f} ms, slowest {slowest:.0f} ms")
        ours, theirs = (time_requests(text, path, command) for command in (CLCHECK, CLANGD))
        for label, times in ours.items():
            median, peer = (1000 * statistics.median(it) for it in (times, theirs[label]))
            print(
                f"  {label}: median {median:.1f} ms, slowest {1000 * max(times):.0f} ms; "
                f"clangd {peer:.1f} ms, so {median / peer:.2f} of its time"
            )


if __name__ == "__main__":
    main()
