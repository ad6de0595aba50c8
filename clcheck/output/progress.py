"""A line on the terminal's standard error that shows how far a long job is."""

import os
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from clcheck.output import terminal, wording
from clcheck.result import Build

QUIET_SECONDS = 0.5  # a job that is over sooner shows nothing
REDRAW_SECONDS = 0.1
BAR = 20


class _Line:
    """Drawn by the caller's thread: a thread of our own would make it unsafe to fork workers."""

    def __init__(self, verb: str) -> None:
        self.verb = verb
        self.started = time.monotonic()
        self.drawn_at: float | None = None

    def draw(self, done: int, total: int, remark: str = "", *, now: bool = False) -> None:
        clock = time.monotonic()
        due = self.drawn_at + REDRAW_SECONDS if self.drawn_at else self.started + QUIET_SECONDS
        if clock < due and not now:
            return
        self.drawn_at = clock
        filled = BAR * done // max(total, 1)
        minutes, seconds = divmod(int(clock - self.started), 60)
        text = f"{self.verb} [{'#' * filled:-<{BAR}}] {done:,}/{total:,} {minutes}:{seconds:02}"
        self._replace(f"{text} {remark}")

    def erase(self) -> None:
        if self.drawn_at:
            self._replace("")

    def _replace(self, text: str) -> None:
        columns = 80
        with suppress(OSError):
            columns = os.get_terminal_size(sys.stderr.fileno()).columns or columns
        terminal.write(f"\r{text[: columns - 1]}\033[K", error=True)


def _on_terminal() -> bool:
    return sys.stderr.isatty() and os.environ.get("TERM") != "dumb"


@contextmanager
def lint_progress(verb: str = "Checking") -> Iterator[Callable[[int, int], None] | None]:
    """Gives a function of the programs done and their total; off a terminal, None."""
    line = _Line(verb)
    try:
        yield line.draw if _on_terminal() else None
    finally:
        line.erase()


@contextmanager
def build_progress() -> Iterator[Callable[[int, int, Build | None], None] | None]:
    """The same for builds. The function also gets the build that just ended, if any."""
    line = _Line("Building")
    troubles: Counter[str] = Counter()

    def advance(done: int, total: int, build: Build | None) -> None:
        if build and build.status != "ok":
            troubles[build.status] += 1
        # The next build may take minutes, so none goes unshown.
        line.draw(done, total, wording.tally(troubles), now=True)

    try:
        yield advance if _on_terminal() else None
    finally:
        line.erase()
