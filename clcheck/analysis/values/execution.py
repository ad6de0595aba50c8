"""Working out a term's value for chosen ids, iterations and inputs."""

from typing import Any

from clcheck.analysis.values.arithmetic import compute, convert
from clcheck.analysis.values.terms import Term

Choice = dict[Term, int]
MOST_STEPS = 30_000  # for one question: a count, so that every machine gives the same answer
_FEW = 12


class ExhaustedError(Exception):
    """A question took too many steps."""


class Machine:
    def __init__(self) -> None:
        self.steps = MOST_STEPS
        self._series: dict[object, list[Any]] = {}

    def spend(self) -> None:
        self.steps -= 1
        if self.steps < 0:
            raise ExhaustedError

    def value(self, term: Term, choice: Choice, known: dict[Term, Any] | None = None) -> Any:
        """None if it depends on something that was not chosen."""
        if term.value is not None:
            return term.value
        if known is None:
            known = dict(choice)
        if term not in known:
            self.spend()
            known[term] = self._work_out(term, choice, known)
        return known[term]

    def _work_out(self, term: Term, choice: Choice, known: dict[Term, Any]) -> Any:
        op, args = term.op, term.args
        if not args or op == "load":
            return 0 if op == "start" else None
        if op == "carried":
            return self._carried(term, choice, known)
        if op == "after":
            last = self.last_iteration(term.data, choice)
            return None if last is None else self.value(args[0], {**choice, term.data: last})
        if op == "?:":
            test = self.value(args[0], choice, known)
            return None if test is None else self.value(args[1 if test else 2], choice, known)
        values = [self.value(arg, choice, known) for arg in args]
        if op == "id":
            return compute("+", None, (compute("*", None, values[:2]), values[2]))
        if op == "table":
            return term.data[values[0]] if values[0] in range(len(term.data)) else None
        return compute(op, term.type, values)

    def _carried(self, term: Term, choice: Choice, known: dict[Term, Any]) -> Any:
        counter, about = term.args[0], term.data
        count, first = choice.get(counter), self.value(term.args[1], choice, known)
        if count is None or about.next is None:
            return None
        if count == 0:
            return first
        if about.step:
            step = self.value(about.step, choice, known)
            return None if None in (first, step) else convert(first + count * step, term.type)
        others = [item for item in choice.items() if item[0] is not counter]
        series = self._series.setdefault((term, *others), [first])
        while len(series) <= count:
            if series[-1] is None and len(series) > 1:  # what is unknown stays so
                return None
            series.append(self.value(about.next, {**choice, counter: len(series) - 1}))
        return series[count]

    def last_iteration(self, counter: Term, choice: Choice) -> int | None:
        """The count at which a loop stops; None if that cannot be told.

        A long loop is taken to stay stopped once it has stopped, which a caller must check.
        """
        test = counter.data.goes_on

        def goes_on(count: int) -> Any:
            return self.value(test, {**choice, counter: count})

        low = high = 0
        while verdict := goes_on(high):
            steady = high >= _FEW and _is_steady(test)
            low, high = high, high * 2 if steady else high + 1
            if high > (1 << 32 if steady else 1100):
                return None
        if verdict is None:
            return None
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if goes_on(middle) else (low, middle)
        return high


def _is_steady(test: Term) -> bool:
    """Whether a condition compares variables that change by fixed steps."""
    if test.op == "carried":
        return test.data.step is not None
    if test.op in ("<", "<=", "!", "&&", "+", "-", "*", "cast"):
        return all(_is_steady(arg) for arg in test.args)
    return test.op not in ("==", "!=", "||", "%", "&", "?:")
