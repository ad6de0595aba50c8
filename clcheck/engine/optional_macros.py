"""The builds of a program whose host defines some macros for some builds only.

A host such as OpenCV builds one file many times, each time with the macros of the one kernel that
it wants. The configuration lists their names in `optional-macros`. Here each is defined just where
it is needed: as a symbol if the code uses it, or with a value if that gets past an `#error`,
switches on a kernel, or selects the branch that declares a missing name.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import combinations, islice, product
from typing import NamedTuple, TypeVar

from clcheck.engine.session import Session
from clcheck.findings import Finding
from clcheck.host.options import is_symbol
from clcheck.project.includes import defined_names
from clcheck.project.options import combine
from clcheck.project.program import PLACEHOLDER, Options, Program
from clcheck.semantics.unit import Unit
from clcheck.syntax.branches import Condition, conditions_around, defines_in, open_choices
from clcheck.syntax.literals import parse_integer
from clcheck.syntax.source import Chunk
from clcheck.syntax.stream import Stream
from clcheck.syntax.tokens import is_identifier

MOST_BUILDS = 64  # of one program
MOST_ROUNDS = 32  # of adding macros to one build
MOST_CHOICES = 3  # of the branches of an `#if`, where the first does not build
MOST_TRIALS = 100  # of values for one condition

T = TypeVar("T")
Values = dict[str, str]


class Build(NamedTuple):
    program: Program
    values: Values  # of the optional macros that it defines
    unit: Unit

    @property
    def errors(self) -> list[Finding]:
        return [item for item in self.unit.findings if item.severity == "error"]


def missing_name(item: Finding) -> str:
    """The name that a finding calls undeclared; else empty."""
    undeclared = item.rule in ("undeclared-name", "undefined-macro")
    named = re.search(r"`(\w+)`", item.message) if undeclared else None
    return named[1] if named and PLACEHOLDER not in named[1] else ""


class _Preprocessed:
    """Which parts of its files a program reaches under some values."""

    def __init__(self, values: Values, stream: Stream) -> None:
        self.values = values
        self.stream = stream
        self._taken = set(stream.taken)

    def holds(self, conditions: Iterable[Condition]) -> bool:
        return all((chunk in self._taken) == taken for chunk, taken in conditions)

    def reaches(self, chunk: Chunk) -> bool:
        return self.holds(conditions_around(chunk))

    def chunks(self) -> Iterator[Chunk]:
        return (chunk for file in self.stream.files.values() for chunk in file.chunks)

    def definitions(self, name: str) -> list[Chunk]:
        """Each `#define` of a name, reached or not."""
        return [
            chunk for file in self.stream.files.values() for chunk in defines_in(file).get(name, ())
        ]

    def with_kernels(self) -> list[Chunk]:
        """The stretches of text in which a kernel starts, reached or not."""
        return [
            chunk
            for file in self.stream.files.values()
            for chunk in (file.chunks if file.kernels else ())
            if not chunk.directive and any(chunk.start <= at < chunk.end for at, _ in file.kernels)
        ]


class BuildSearch:
    """Raises what `Session.parse` does."""

    def __init__(
        self, session: Session, program: Program, last_resort: Callable[[str], bool] | None = None
    ) -> None:
        """`last_resort` admits more names than the program lists, as `init` needs."""
        self._session = session
        self._program = program
        self._listed = set(program.options.optional)
        self._last_resort = last_resort or (lambda name: False)
        self._given = {name.partition("(")[0]: value for name, value in program.options.defines}
        self._choice = 0  # which of several branches that would do is tried first
        self._had_choice = False
        self.streams: list[Stream] = []  # all that the outcome rests on
        self.broken: list[Build] = []  # those that `every` left out for their errors

    def first(self) -> Build:
        """The build that defines the least. One that was read in full from the host stays."""
        return self._parse({}) if self._program.certain else self._best(self._preprocess({}))

    def every(self) -> list[Build]:
        """The first, and one for each kernel that it leaves out, unless that brings new errors."""
        builds = [self.first()]
        start = self._preprocess({})
        known = {(item.span, item.rule) for item in builds[0].errors}
        seen = [_Preprocessed(builds[0].values, builds[0].unit.stream)]
        for kernel in seen[0].with_kernels():
            if len(builds) == MOST_BUILDS or any(it.reaches(kernel) for it in seen):
                continue
            if switched := self._reach(kernel, start, []):
                build = self._best(switched)
                if all((item.span, item.rule) in known for item in build.errors):
                    builds.append(build)
                    seen.append(_Preprocessed(build.values, build.unit.stream))
                else:
                    self.broken.append(build)
        return builds[1:] if builds[1:] and not builds[0].unit.kernels else builds

    def _best(self, state: _Preprocessed) -> Build:
        """The build with the fewest errors of a few, since a guessed value may cause them."""
        builds: list[Build] = []
        for choice in range(MOST_CHOICES):
            self._choice, self._had_choice = choice, False
            builds.append(build := self._complete(state))
            if not build.errors or not self._had_choice:
                break
        best = min(builds, key=lambda build: len(build.errors))
        return best if best.errors else self._with_choices_made(best)

    def _with_choices_made(self, build: Build) -> Build:
        """Select a branch of each `#if A ... #elif B ... #endif` that has none, as a host would."""
        state = _Preprocessed(build.values, build.unit.stream)
        kernels = list(filter(state.reaches, state.with_kernels()))
        for file in list(state.stream.files.values()):
            for branches in open_choices(file):
                conditions = conditions_around(branches[0])
                is_reached = state.holds(conditions[: _start_of_chain(conditions)])
                if is_reached and not any(map(state.reaches, branches)):
                    state = self._reach(branches[0], state, kernels) or state
        chosen = build if state.values == build.values else self._complete(state)
        return build if chosen.errors else chosen

    def _in_turn(self, choices: Sequence[T]) -> list[T]:
        self._had_choice |= len(choices) > self._choice + 1
        return [*choices[self._choice :], *choices[: self._choice]]

    def _complete(self, state: _Preprocessed) -> Build:
        """Define what is lacking, and keep the kernels that are reached."""
        for _ in range(MOST_ROUNDS):
            kernels = list(filter(state.reaches, state.with_kernels()))
            state = self._without_overridden(self._past_errors(state, kernels))
            build = self._parse(state.values)
            missing = dict.fromkeys(filter(None, map(missing_name, build.errors)))
            state = self._with_declarations(missing, state, kernels)
            if state.values == build.values:
                break
        return build

    def _without_overridden(self, state: _Preprocessed) -> _Preprocessed:
        """Drop the guessed macros that a newly selected branch defines itself."""
        macros = state.stream.final_macros
        own = {
            name
            for name in state.values.keys() & macros.keys()
            if (chunk := macros[name].chunk) and chunk.file.written
        }
        if not own or not any(item.rule == "macro-redefined" for item in state.stream.findings):
            return state
        return self._preprocess({name: it for name, it in state.values.items() if name not in own})

    def _past_errors(self, state: _Preprocessed, kernels: list[Chunk]) -> _Preprocessed:
        for _ in range(MOST_ROUNDS):
            if not any(item.rule == "error-directive" for item in state.stream.findings):
                break
            errors = (c for c in state.chunks() if c.directive == "error" and state.reaches(c))
            ways = (self._avoid(error, state, kernels) for error in errors)
            if (better := next(filter(None, ways), None)) is None:
                break
            state = better
        return state

    def _avoid(
        self, error: Chunk, state: _Preprocessed, kernels: list[Chunk]
    ) -> _Preprocessed | None:
        conditions = conditions_around(error)
        # The chain of `#if`, `#elif` and `#else` that it stands in comes first, from its top.
        outer = _start_of_chain(conditions)
        for chunk, _ in (*self._in_turn(conditions[outer:]), *reversed(conditions[:outer])):
            for new in self._trials(chunk, state, state):
                if not new.reaches(error) and all(map(new.reaches, kernels)):
                    return new
        return None

    def _with_declarations(
        self, missing: Iterable[str], state: _Preprocessed, kernels: list[Chunk]
    ) -> _Preprocessed:
        symbols = []
        for name in missing:
            if name in self._listed and self._is_free(name, state):
                symbols.append(name)
            elif parts := self._pasted_from(name, state):
                symbols += parts
            elif declared := self._select_declaration(name, state, kernels):
                state = declared
            elif self._is_free(name, state):
                symbols.append(name)
        values = {name: PLACEHOLDER + name for name in symbols} | state.values
        return state if values == state.values else self._preprocess(values)

    def _pasted_from(self, name: str, state: _Preprocessed) -> list[str]:
        """`ELEM4` is missing because `ELEM` is, if only `CAT(ELEM, 4)` spells it."""
        stream = state.stream
        is_written = any(re.search(rf"\b{name}\b", file.clean) for file in stream.files.values())
        if is_written and name not in stream.final_macros:
            return []
        read = {word for run in stream.runs if name in run.tokens for word in run.reads.absent}
        parts = (word for word in sorted(read) if word != name and word in name)
        return [word for word in parts if self._is_free(word, state)]

    def _select_declaration(
        self, name: str, state: _Preprocessed, kernels: list[Chunk]
    ) -> _Preprocessed | None:
        texts = (c for c in state.chunks() if not c.directive and conditions_around(c))
        declarations = state.definitions(name) + [
            chunk for chunk in texts if name in chunk.text and name in defined_names(chunk.text)
        ]
        ways = (self._reach(chunk, state, kernels) for chunk in self._in_turn(declarations))
        return next(filter(None, ways), None)

    def _reach(
        self, goal: Chunk, state: _Preprocessed, kernels: list[Chunk]
    ) -> _Preprocessed | None:
        """None if no values of the optional macros lead there, and to these kernels too."""
        conditions, start = conditions_around(goal), state
        for at, condition in enumerate(conditions):
            if not state.holds([condition]):
                good = (
                    new
                    for new in self._trials(condition.chunk, state, start)
                    if new.holds(conditions[: at + 1]) and all(map(new.reaches, kernels))
                )
                if (found := next(good, None)) is None:
                    return None
                state = found
        return state

    def _trials(
        self, condition: Chunk, state: _Preprocessed, start: _Preprocessed
    ) -> Iterator[_Preprocessed]:
        """With the condition's macros defined in each way that could change its outcome.

        What was chosen since the `start` may be revised: `N` = 1 passes by `#if N == 0`, but a
        later `#elif N == 5` needs another value.
        """
        tokens = dict.fromkeys(condition.tokens())
        waiting, derived = list(tokens), set()
        for token in waiting:
            # `#ifdef DEPTH_5` may depend on `#if depth == 5` around its `#define`.
            for chunk in state.definitions(token):
                derived.add(token)
                related = [chunk, *(it.chunk for it in conditions_around(chunk))]
                words = dict.fromkeys(word for it in related for word in it.tokens())
                waiting += [word for word in words if word not in tokens]
                tokens |= words
        names = [word for word in tokens if is_identifier(word) and self._is_free(word, start)]
        names.sort(key=derived.__contains__)
        changes = islice(_assignments(names, list(tokens)), MOST_TRIALS)
        return (self._preprocess(state.values | change) for change in changes)

    def _is_free(self, name: str, state: _Preprocessed) -> bool:
        """Whether a name is optional, and has no value yet."""
        if name == "defined" or PLACEHOLDER in name:
            return False
        if name not in self._listed and not self._last_resort(name):
            return False
        if name in state.values or name in self._given:
            return is_symbol(state.values.get(name, self._given.get(name)))
        return name not in state.stream.final_macros

    def _preprocess(self, values: Values) -> _Preprocessed:
        stream, _ = self._session.preprocess(_defining(self._program, values))
        self.streams.append(stream)
        return _Preprocessed(values, stream)

    def _parse(self, values: Values) -> Build:
        program = _defining(self._program, values)
        unit = self._session.parse(program)
        self.streams.append(unit.stream)
        return Build(program, values, unit)


def _defining(program: Program, values: Values) -> Program:
    return program._replace(
        options=combine(program.options, Options(tuple(values.items()))),
        fallback=program.fallback and _defining(program.fallback, values),
    )


def _start_of_chain(conditions: Sequence[Condition]) -> int:
    """Where the innermost `#if` is, which its `#elif`s follow."""
    return max((at + 1 for at, it in enumerate(conditions[:-1]) if it.taken), default=0)


def _assignments(names: list[str], tokens: list[str]) -> Iterator[Values]:
    """The fewest names first. A symbol goes before any number, since it assumes the least."""
    numbers = [number[0] for token in tokens if (number := parse_integer(token))]
    near = dict.fromkeys([*numbers, 1, *(2 * n for n in numbers), *(n // 2 for n in numbers)])
    choices = {name: [PLACEHOLDER + name, *map(str, near)] for name in names}
    yield from ({name: value} for name in names for value in choices[name])
    if len(names) > 1:
        yield {name: PLACEHOLDER + name for name in names}
        yield dict.fromkeys(names, "1")
    for count in range(2, len(names) + 1):
        for some in combinations(names, count):
            for values in product(*(choices[name] for name in some)):
                yield dict(zip(some, values, strict=True))
