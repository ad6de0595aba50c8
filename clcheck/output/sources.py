"""The source lines that findings point at, from this disk or from a stored result."""

from collections.abc import Iterator

from clcheck.errors import ClcheckError
from clcheck.files import read_text
from clcheck.findings import Span
from clcheck.result import Excerpt, Result

CONTEXT = 5  # lines kept on each side of a finding
KERNEL_SUFFIXES = (".cl", ".clh", ".opencl", ".ocl", "<stdin>")
HEADER_SUFFIXES = (".h", ".inc")


def split_lines(text: str) -> list[str]:
    """Lines without their ends. Unlike `str.splitlines`, a form feed does not end one."""
    return text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\n").split("\n")


class Sources:
    def __init__(self, result: Result) -> None:
        self._result = result
        self._files: dict[str, list[str]] = {}

    def line(self, path: str, number: int) -> str | None:
        """None if there is no such line to show."""
        if self._result.excerpts is not None:
            excerpt = self._result.excerpts.get(path)
            return excerpt.lines.get(number) if excerpt else None
        lines = self._lines(path)
        return lines[number - 1] if 0 < number <= len(lines) else None

    def excerpts(self) -> dict[str, Excerpt]:
        """What a report needs of each file that has a finding or a note."""
        if self._result.excerpts is not None:
            return self._result.excerpts
        from hashlib import sha256

        marked: dict[str, set[int]] = {}
        for span in _spans(self._result):
            marked.setdefault(span.path, set()).add(span.line)
        included = {path for program in self._result.programs for path in program.files[1:]}
        excerpts = {}
        for path in sorted(marked):
            if lines := self._lines(path):
                # Results get published. A host's code and others' headers may be private.
                suffixes = KERNEL_SUFFIXES + (HEADER_SUFFIXES if path in included else ())
                public = path.lower().endswith(suffixes) and self._result.owns(path)
                reach = CONTEXT if public else 0
                near = {n for line in marked[path] for n in range(line - reach, line + reach + 1)}
                kept = {n: lines[n - 1] for n in sorted(near) if 0 < n <= len(lines)}
                digest = sha256("\n".join(lines).encode(errors="replace")).hexdigest()[:16]
                excerpts[path] = Excerpt(digest, kept)
        return excerpts

    def _lines(self, path: str) -> list[str]:
        if path not in self._files:
            try:
                text = self._result.texts.get(path)
                self._files[path] = split_lines(read_text(path) if text is None else text)
            except (ClcheckError, ValueError):  # a driver's log may name any file
                self._files[path] = []
        return self._files[path]


def _spans(result: Result) -> Iterator[Span]:
    for finding in result.findings:
        yield finding.span
        for note in finding.notes:
            yield note.span
