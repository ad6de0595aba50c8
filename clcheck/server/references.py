"""Every place where one thing is named: in all programs, all branches and all macros.

A name in a branch that no build takes means nothing to the front end. So a program is read again
with the conditions around such a name made true, until each written name has been met.
"""

import os
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress

from clcheck.engine.planner import make_plan
from clcheck.errors import ClcheckError
from clcheck.findings import Span
from clcheck.project.includes import Includes
from clcheck.project.kernel_text import DIRECTIVE
from clcheck.project.program import Program
from clcheck.project.settings import Request
from clcheck.semantics.tree import Unparsed
from clcheck.server.branches import Branch, Forced, combined
from clcheck.server.files import covers
from clcheck.server.mentions import (
    BUILT_IN,
    LABEL,
    MACRO,
    MACRO_PARAMETER,
    MEMBER,
    ORDINARY,
    TAG,
    USES,
)
from clcheck.server.reading import Occurrence, Reading, Word, macro_of
from clcheck.server.workspace import Workspace
from clcheck.syntax.macros import Macro

MOST_READINGS = 200  # of one program

# A name space, and the declaration or else the number of the program in whose scope the name is.
Entity = tuple[str, Span | int]


class References:
    def __init__(self, workspace: Workspace, reading: Reading, word: Word, new: str = "") -> None:
        """For a rename, the places that have the `new` name already are read as well."""
        self.word = word
        self.readings: list[Reading] = []
        self.words: dict[Span, Word] = {}  # all of this spelling that could be the same thing
        self.found: dict[Span, Occurrence] = {}
        self.entities: set[Entity] = set()
        self.meanings: dict[Span, dict[Entity, Occurrence]] = defaultdict(dict)
        self.gaps: list[str] = []  # why the search may have missed something
        self._workspace = workspace
        self._names = {word.text, new} - {""}
        self._includes = Includes({os.path.abspath(p): t for p, t in workspace.overlay.items()})
        self._programs = 0
        self._is_in_unread_code = False
        self._function = _function_that_declares(word, reading)
        self._search(reading)

    @property
    def spaces(self) -> set[str]:
        return {space for space, _ in self.entities}

    def unresolved(self) -> list[Word]:
        """The words that may name the same thing, though no reading could tell."""
        return [
            word
            for span, word in self.words.items()
            if span not in self.meanings and self.could_be(word) and not self._is_idle(word)
        ]

    def _search(self, first: Reading) -> None:
        seen = {self._likeness(first.program)}
        self._add_program(self._workspace.read(first.program), first.forced)
        searched: set[str] = set()
        while paths := {span.path for span in self._gather()} - searched:
            searched |= paths
            for program in self._users(paths) if self.spaces != {MACRO_PARAMETER} else ():
                if (likeness := self._likeness(program)) not in seen:
                    seen.add(likeness)
                    try:
                        self._add_program(self._workspace.read(program))
                    except ClcheckError as error:
                        self.gaps.append(f"{program.name} could not be read: {error}")
        self._add_unused_macros()

    # Which programs

    def _users(self, paths: set[str]) -> list[Program]:
        try:
            request = Request(changed=True)
            return make_plan(sorted(paths), request, self._workspace.overlay).programs
        except ClcheckError as error:
            self.gaps.append(str(error))
            return []

    def _likeness(self, program: Program) -> object:
        """Of the many programs that share a header, one stands for all that add no such name."""
        self._includes.search(program.options.include_dirs)
        strings = [it for it in program.sources if it.anchors]
        paths = [os.path.abspath(it.path) for it in program.sources if not it.anchors]
        for it in strings:
            paths += self._includes.named_in(it.text or "", os.path.abspath(it.path))
        texts = {path: self._includes.text(path) for path in self._includes.reached(paths)}
        naming: set[object] = {path for path, text in texts.items() if self._matters(path, text)}
        naming |= {it.anchors for it in strings if self._matters(it.path, it.text or "")}
        defines = [it for it in program.options.defines if self._matters("", f"#{it}")]
        return frozenset(naming), tuple(defines), program.variant

    def _matters(self, path: str, text: str) -> bool:
        if not any(name in text for name in self._names):
            return False
        if self._function and path != os.path.abspath(self._function.path):
            text = "\n".join(re.findall(DIRECTIVE, text))  # only its macros can name a local
        return any(re.search(rf"\b{re.escape(name)}\b", text) for name in self._names)

    # Which branches

    def _add_program(self, plain: Reading, *also: Forced) -> None:
        self._programs += 1
        readings, tried = [plain], {plain.forced}

        def read(forced: Forced) -> None:
            if forced in tried:
                return
            tried.add(forced)
            if len(tried) > MOST_READINGS:
                self.gaps.append(f"too many `#if` branches of {plain.program.name} bear on it")
                return
            with suppress(ClcheckError):  # what it would have reached stays unresolved
                readings.append(self._workspace.read(plain.program, forced))

        for forced in also:
            read(forced)
        # First each branch that has a use, with the headers that come to light on the way.
        explored: set[Branch | None] = set()
        switches: set[Forced] = set()
        for reading in readings:
            for branch in self._branches_with_uses(reading):
                if branch not in explored:
                    explored.add(branch)
                    if not any(it.reaches(branch) for it in readings):
                        read(reading.way_into(branch))
            switches.update(self._switches(reading))
        # Then each of those again, with each declaration and macro turned on or off.
        for reading in list(readings):
            for switch in sorted(switches, key=lambda forced: sorted(map(str, forced))):
                read(combined(reading.forced, switch))
        for reading in readings:
            self._add_reading(reading)

    def _words_that_matter(self, reading: Reading) -> Iterator[Word]:
        """The name itself, and the macros that lead to it."""
        names = set(self._names)
        while more := {m.name for m, _ in reading.macros if _leads_to(m, names)} - names:
            names |= more
        for name in sorted(names):
            yield from filter(self._is_in_scope, reading.words(name))

    def _is_in_scope(self, word: Word) -> bool:
        return word.chunk.directive == "define" or self._is_near(word.span)

    def _is_near(self, span: Span) -> bool:
        function = self._function
        return not function or span.path != function.path or covers(function, *span[1:3])

    def _branches_with_uses(self, reading: Reading) -> Iterator[Branch | None]:
        yield from (word.branch for word in self._words_that_matter(reading))
        for file in reading.files:
            chunks = file.chunks_in_branches()
            yield from (branch for chunk, branch in chunks if chunk.directive == "include")

    def _switches(self, reading: Reading) -> Iterator[Forced]:
        """What decides on the meaning of a name elsewhere than in its own branch."""
        met = {it.span: it for name in self._names for it in reading.occurrences(name)}
        lost: set[str] = set()  # the macros around a word that never got to the parser
        for word in self._words_that_matter(reading):
            if not reading.reaches(word.branch):
                continue
            if word.chunk.directive == "define" or (word.span in met and met[word.span].role):
                if word.branch and not word.branch.is_guard:
                    yield _only(word.branch, reading.forced)
                    yield word.branch.turned_off()
            if word.text in self._names and word.span not in met:
                lost.update(_enclosing_calls(word))
        for macro, branch in reading.macros if lost else ():
            if macro.name in lost and not reading.reaches(branch):
                yield reading.way_into(branch)

    # Which of the names are the same thing

    def _add_reading(self, reading: Reading) -> None:
        self.readings.append(reading)
        for definition in reading.unit.definitions:
            for node in definition.find(Unparsed):
                if self.word.text in node.words:
                    self._is_in_unread_code |= self._is_near(reading.stream.span(node))
        for word in filter(self._is_in_scope, reading.words(self.word.text)):
            self.words.setdefault(word.span, word)
        for it in reading.occurrences(self.word.text):
            if it.is_built_in:
                self.meanings[it.span][BUILT_IN, 0] = it
            elif it.meaning is not None:
                self.meanings[it.span].setdefault((it.space, it.home or self._programs), it)

    def _gather(self) -> dict[Span, Occurrence]:
        """A word that stands for one thing in one branch and for another in the next joins them.

        A word in a macro's body does not: it may name a variable of each function that uses it.
        """
        self.entities = set(self.meanings.get(self.word.span, ()))
        while True:
            self.found = {
                span: meanings[entity]
                for span, meanings in self.meanings.items()
                for entity in meanings.keys() & self.entities
            }
            joined = {
                entity
                for span in self.found
                for entity, it in self.meanings[span].items()
                if not it.pasted
                and (not it.in_macro_body or it.role or not (it.home or self.found[span].home))
            }
            if joined <= self.entities:
                return self.found
            self.entities |= joined

    def could_be(self, word: Word) -> bool:
        """Judged by the token before it."""
        before = word.neighbour(-1)
        if MACRO in self.spaces:
            return True
        if before in (".", "->"):
            return MEMBER in self.spaces
        if before in ("struct", "union", "enum"):
            return TAG in self.spaces
        if before == "goto":
            return LABEL in self.spaces
        return self.spaces != {MACRO_PARAMETER}

    def _is_idle(self, word: Word) -> bool:
        """In a macro's body, and never expanded where the name is in scope."""
        if not word.is_in_macro_body or self._is_in_unread_code:
            return False
        is_member = word.neighbour(-1) in (".", "->")
        return bool(self._function) or (self.spaces == {MEMBER} and not is_member)

    def _add_unused_macros(self) -> None:
        """A macro that nothing uses yet is meant for the only thing that has the name."""
        members = {it for all in self.meanings.values() for it in all if it[0] == MEMBER}
        is_global = self.spaces <= {ORDINARY, TAG, MACRO} and not self._function
        if is_global or (members and members <= self.entities):
            for word in self.unresolved():
                if word.is_in_macro_body and self.entities:
                    entity = next(iter(self.entities))
                    it = Occurrence(word.span, entity[0], None, USES, macro_of(word.chunk))
                    self.found[word.span] = self.meanings[word.span][entity] = it


def _function_that_declares(word: Word, reading: Reading) -> Span | None:
    """For a local variable, a parameter or a label: all of the text in which it can be used."""
    meanings = reading.meanings(word)
    homes = {it.home for it in meanings}
    if len(homes) != 1 or any(it.space not in (ORDINARY, LABEL) for it in meanings):
        return None
    home = homes.pop()
    return home and _item_around(home, reading)


def _item_around(place: Span, reading: Reading) -> Span | None:
    """A top-level item, up to its neighbours: a function may have a head in each branch."""
    stream = reading.stream
    own = [it for it in map(stream.span, reading.unit.definitions) if it.path == place.path]
    if not any(covers(it, *place[1:3]) for it in own):
        return None  # it is in a macro's body
    start = max((it[3:5] for it in own if it[3:5] <= place[1:3]), default=(1, 1))
    end = min((it[1:3] for it in own if it[1:3] > place[1:3]), default=(sys.maxsize, 1))
    return Span(place.path, *start, *end)


def _leads_to(macro: Macro, names: set[str]) -> bool:
    """Whether its body has one of the names, or pieces from which `##` could make one."""
    body, parameters = macro.body, set(macro.parameters or ())
    if not names.isdisjoint(set(body) - parameters):
        return True
    pastes = ({body[at - 1], body[at + 1]} for at, token in enumerate(body) if token == "##")
    return any(all(it in name for it in pair - parameters) for pair in pastes for name in names)


def _only(branch: Branch, forced: Forced) -> Forced:
    """Only those of the forced conditions that are needed to reach a branch."""
    wanted = {condition for each in branch.around() for condition, _ in each.turned_on()}
    return frozenset(it for it in forced if it[0] in wanted)


def _enclosing_calls(word: Word) -> Iterable[str]:
    """The names before the parentheses that are open at a word."""
    tokens, depth = word.chunk.tokens(), 0
    for number in range(word.number, 0, -1):
        depth += (tokens[number] == ")") - (tokens[number] == "(")
        if depth < 0:
            depth = 0
            yield tokens[number - 1]
