"""How long `clcheck server` takes from an edit to its diagnostics, as an editor sees it.

    python scripts/benchmark_server.py [FILE...]

Without a file it edits a generated program of 1,000 lines, once made of many kernels and once of
a single one.
"""

import asyncio
import re
import statistics
import sys
import tempfile
import time
from pathlib import Path

from lsprotocol import types as lsp
from pygls.lsp.client import LanguageClient

PATIENCE = 60  # seconds


class Editor:
    """pygls's client, which starts the real server and is driven one step at a time."""

    def __init__(self, folder, capabilities=None):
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

        self._wait(self.client.start_io(sys.executable, "-m", "clcheck", "server", cwd=folder))
        start = lsp.InitializeParams(capabilities or lsp.ClientCapabilities())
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


if __name__ == "__main__":
    main()
