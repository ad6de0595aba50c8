"""What the rules found in one function's trace."""

from collections.abc import Callable
from typing import NamedTuple

from clcheck.checks.registry import Gap
from clcheck.syntax.problems import Problem, Where


class TraceOutcome(NamedTuple):
    problems: list[tuple[str, Problem]]  # each with its rule
    unchecked: list[tuple[Where, Gap]]

    def placed(self, place: Callable[[Where], Where]) -> "TraceOutcome":
        """With each place replaced."""
        problems = []
        for rule, problem in self.problems:
            notes = [(place(where), message) for where, message in problem.notes]
            problems.append((rule, problem._replace(where=place(problem.where), notes=notes)))
        return TraceOutcome(problems, [(place(where), gap) for where, gap in self.unchecked])
