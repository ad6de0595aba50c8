"""What earlier runs found in the trace of each function, so that an edit costs one kernel.

A program has one entry, which holds for as long as its headers and its frame are the same (see
`fingerprints.py`). In it, each outcome is kept under a digest of its job, with addresses in place
of token positions, so that it still fits when its function has moved.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

from clcheck.analysis.in_use import definitions_in_use
from clcheck.engine.fingerprints import Fingerprints, can_fingerprint
from clcheck.engine.outcome import digest_of_text, inputs_of
from clcheck.engine.trace_outcome import TraceOutcome
from clcheck.engine.tuple_cache import TupleCache
from clcheck.semantics.tree import Function
from clcheck.semantics.unit import Unit
from clcheck.symbolic.job import Job
from clcheck.syntax.problems import Tokens, Where


class _Entry(NamedTuple):
    frame: str  # a digest of all that every outcome rests on
    order: list[str]  # the names of the separate functions
    outcomes: dict[str, TraceOutcome]


class TraceCache:
    def __init__(self, store: TupleCache, key: str, unit: Unit) -> None:
        """`key` stands for the program's name and options, the target and the rules."""
        self._store, self._key, self._unit = store, f"traces {key}", unit

    @cached_property
    def _prints(self) -> Fingerprints:
        in_use = definitions_in_use(self._unit)
        return Fingerprints(self._unit, [it for it in in_use if isinstance(it, Function)])

    @cached_property
    def _frame(self) -> str:
        stream = self._unit.stream
        sources = {file.path for file in stream.sources}
        headers = sorted(it for it in inputs_of(stream).items() if it[0] not in sources)
        return digest_of_text(repr((self._prints.frame, headers)))

    def _name(self, job: Job) -> str | None:
        if (code := self._prints.with_callees(job.function)) is None:
            return None
        assumed = [assumption.text for assumption in job.assumptions]
        is_called = self._unit.is_called_by_a_kernel(job.function)
        return digest_of_text(repr((code, job.launch, assumed, is_called)))

    def load(self, jobs: list[Job]) -> dict[Function, TraceOutcome]:
        entry: _Entry | None = self._store.load(self._key)
        if entry is None or not can_fingerprint(self._unit) or entry.frame != self._frame:
            return {}
        order = list(self._prints.separate.values())
        common = set(order) & set(entry.order)
        if [it for it in order if it in common] != [it for it in entry.order if it in common]:
            return {}  # a rule may choose the first of several places
        found = {}
        for job in jobs:
            with suppress(LookupError):
                outcome = entry.outcomes[self._name(job) or ""]
                found[job.function] = _moved(outcome, self._prints.position)
        return found

    def store(self, jobs: list[Job], outcomes: dict[Function, TraceOutcome]) -> None:
        if not can_fingerprint(self._unit):
            return
        entry = _Entry(self._frame, list(self._prints.separate.values()), {})
        for job in jobs:
            outcome = outcomes[job.function]
            # A fix is placed by lines and columns, which an edit may change.
            if (name := self._name(job)) and not any(it.fix for _, it in outcome.problems):
                with suppress(LookupError):
                    entry.outcomes[name] = _moved(outcome, self._prints.address)
        self._store.store(self._key, entry)


def _moved(outcome: TraceOutcome, move: Callable[[Any], Any]) -> TraceOutcome:
    def place(where: Where) -> Tokens:
        if not isinstance(where, Tokens):
            raise LookupError(where)
        return Tokens(move(where.start), move(where.end))

    return outcome.placed(place)
