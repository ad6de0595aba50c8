"""The programs that the editor's files are part of, read for the sake of their names."""

from collections.abc import Iterator
from contextlib import suppress

from clcheck.engine.planner import plan_for_file
from clcheck.engine.session import Session
from clcheck.errors import ClcheckError
from clcheck.project.includes import Includes
from clcheck.project.kernel_text import has_kernel
from clcheck.project.paths import DEVICE_SUFFIXES, HOST_SUFFIXES
from clcheck.project.program import Program, Source
from clcheck.semantics.frontend import analyse
from clcheck.semantics.reader import Reader
from clcheck.server.branches import AS_WRITTEN, Forced
from clcheck.server.files import Files, Rewrite
from clcheck.server.mentions import NotingActions
from clcheck.server.reading import Reading, Word


class Workspace:
    """Every path here is as findings show it."""

    def __init__(self) -> None:
        self.overlay: dict[str, str] = {}  # the text of the open files
        self.files = Files(self.overlay)
        self._session = Session()
        self._session.files = self.files
        self._programs: dict[str, list[Program]] = {}
        self._readings: dict[tuple[object, Forced], Reading] = {}

    def edit(self, path: str, text: str) -> None:
        """Typing in a kernel file seldom changes its programs, and planning takes time."""
        old, programs = self.overlay.get(path), self._programs.get(path)
        self.overlay[path] = text
        self.forget()
        self.files.forget_strings(path)
        own = [it for program in programs or () for it in program.sources if it.path == path]
        is_plain = all(it.text in (None, old) and not it.anchors for it in own)
        if programs and is_plain and not is_host_file(path):
            self._programs[path] = [_with_text_of(path, program) for program in programs]

    def forget(self) -> None:
        """Any file may have changed."""
        self._programs.clear()
        self._readings.clear()

    def programs(self, path: str) -> list[Program]:
        if path not in self._programs:
            self._programs[path] = self.plan(path)
        return self._programs[path]

    def plan(self, path: str) -> list[Program]:
        """Made anew, so that what the hosts do with the programs is up to date."""
        programs: list[Program] = []
        with suppress(ClcheckError):  # the diagnostics say why
            programs = plan_for_file(path, self.overlay).programs
        alone = Program(path, (Source(path),))
        return programs or [alone] * path.lower().endswith(DEVICE_SUFFIXES)

    def read(
        self,
        program: Program,
        forced: Forced = AS_WRITTEN,
        rewrite: Rewrite | None = None,
        reader: type[Reader] = Reader,
    ) -> Reading:
        """Raises ClcheckError if a source cannot be read, or is past one of the limits."""
        key = (program.sources, program.options, program.targets, program.requires), forced
        if rewrite is None and key in self._readings:
            return self._readings[key]
        self.files.begin(forced, rewrite)
        stream, dialect = self._session.preprocess(program)
        unit = analyse(stream, dialect, reader(NotingActions(dialect, stream), stream))
        taken = {self.files.stand_ins.get(chunk, chunk) for chunk in stream.taken}
        reading = Reading(program, forced, unit, list(self.files.served), taken)
        if rewrite is None:
            self._readings[key] = reading
        return reading

    def readings(self, path: str) -> Iterator[Reading]:
        """Of each program and variant that has text from a file."""
        # Planning for a host takes long, and its programs include the kernel files that it loads.
        if is_host_file(path) and not has_kernel(Includes(self.overlay).text(path)):
            return
        programs = self.programs(path)
        if is_host_file(path):
            programs = [it for it in programs if any(s.path == path for s in it.sources)]
        found = False
        for program in programs:
            with suppress(ClcheckError):
                reading = self.read(program)
                if any(file.path == path for file in reading.files):
                    found = True
                    yield reading
        if not found and path.lower().endswith(DEVICE_SUFFIXES):  # included under a false `#if`
            with suppress(ClcheckError):
                yield self.read(Program(path, (Source(path),)))

    def reading_at(self, path: str, line: int, column: int) -> Reading | None:
        """One that gets to a place. If none does, the conditions around it are made true."""
        forced = None
        for reading in self.readings(path):
            if reading.file_at(path, line, column):
                branch = reading.branch_at(path, line, column)
                if reading.reaches(branch):
                    return reading
                forced = forced or (reading.program, reading.way_into(branch))
        return forced and self.read(*forced)

    def word_at(self, path: str, line: int, column: int) -> tuple[Reading, Word] | None:
        reading = self.reading_at(path, line, column)
        word = reading and reading.word_at(path, line, column)
        return (reading, word) if reading and word else None


def is_host_file(path: str) -> bool:
    """Not a `.h` or `.inc` file, which may be a header of the kernels."""
    return path.lower().endswith(HOST_SUFFIXES) and not path.lower().endswith((".h", ".inc"))


def _with_text_of(path: str, program: Program) -> Program:
    """A source with no text of its own follows the editor's."""
    sources = (Source(path) if it.path == path else it for it in program.sources)
    return program._replace(sources=tuple(sources))
