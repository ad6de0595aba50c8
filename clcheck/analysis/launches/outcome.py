"""What judging a launch gives. None of it refers to a trace."""

from collections.abc import Sequence
from typing import NamedTuple

from clcheck.semantics.tree import Node, Variable
from clcheck.syntax.problems import Problem


class Fault(NamedTuple):
    rule: str
    problem: Problem  # on the kernel's line
    here: str  # what a note on that line says
    parameters: tuple[Variable, ...] = ()  # that it is about

    def saying(self, more: str) -> "Fault":
        return self._replace(problem=self.problem._replace(message=self.problem.message + more))


class Doubt(NamedTuple):
    """Why a launch cannot be called safe."""

    reason: str
    node: Node | None = None


class Judgement(NamedTuple):
    faults: Sequence[Fault] = ()
    doubt: Doubt | None = None
