"""Asking z3, within a budget that is counted in its own steps, and so is the same everywhere."""

from collections.abc import Callable
from typing import Any, NamedTuple

from clcheck.symbolic import algebra as al
from clcheck.symbolic import terms as tm
from clcheck.symbolic.case_splits import WIDEST, CaseSplits
from clcheck.symbolic.smt import Laws, SmtProblem
from clcheck.symbolic.terms import INF, Term, const
from clcheck.symbolic.trace import GaveUpError, LoopRun, Trace

_KERNEL_BUDGET = 24_000_000
_QUESTION_BUDGET = 3_000_000
_SIDE_BUDGET = 300_000  # for a question that only makes others easier
_NONLINEAR_BUDGET = 100_000  # such steps are far slower than the others
_LINE = 150  # what a line of a formula costs to write and to read, in z3's steps
_LENGTHS = (5, 9, 13, 17, 33, WIDEST + 1)


class Example(NamedTuple):
    """A counterexample to a proof."""

    found: bool  # False if z3 could not tell
    values: dict[Term, int]  # of arguments and sizes


class Solver:
    def __init__(self, trace: Trace, facts: list[Term], budget: int = _KERNEL_BUDGET) -> None:
        self.trace, self.facts = trace, facts
        self.laws: Laws = {}
        self.ending: set[LoopRun] = set()
        self.cases = CaseSplits(trace, self._most)
        self._lengths: dict[LoopRun, int] = {}
        self._context: Any = None
        self._left = budget
        self._used = 0  # z3's count of steps is cumulative over a context

    def close(self) -> None:
        """z3's context holds megabytes that Python's collector does not know about."""
        self._context = None

    def formula(self, differing: int = 0) -> SmtProblem:
        formula = SmtProblem(self.trace, self.cases, self.laws, differing)
        for side in (0, 1):
            formula.require(formula.all_hold(self.facts, side))
        return formula

    def is_impossible(self, *conditions: Term) -> bool:
        """Whether it is easily shown that no work-item meets all the conditions."""
        formula = self.formula()
        formula.require(formula.all_hold(conditions, 0))
        formula.finish()
        return self._check(formula.lines, _SIDE_BUDGET)[0] == "unsat"

    def example(self, formula: SmtProblem, *refinements: Callable[[], None]) -> Example | None:
        """A model of the formula, or None if it is unsatisfiable.

        Each refinement adds constraints, and is called only while the formula is not yet refuted.
        """
        for refine in (lambda: None, *refinements):
            refine()
            formula.finish()
            answer, solver = self._check(formula.lines, _QUESTION_BUDGET)
            if answer == "unsat":
                return None
        if formula.digits:
            formula.lines += formula.digits
            answer, solver = self._check(formula.lines, _QUESTION_BUDGET)
        if formula.products and answer == "sat":
            answer, solver = self._multiply(formula, solver)
        if answer != "sat":
            return None if answer == "unsat" else Example(False, {})
        model = solver.model()
        named = {str(name): name for name in model}
        values: dict[Term, int] = {
            term: model[named[name]].as_long()
            for (term, _), name in formula.unknowns.items()
            if isinstance(term, tm.Argument | tm.LocalSize | tm.GroupCount) and name in named
        }
        return Example(True, values)

    def _multiply(self, formula: SmtProblem, rough: Any) -> tuple[str, Any]:
        """Ask again with true products: first with one factor of each fixed, which is easy."""
        import z3

        model = rough.model()
        fixed, free = [], []
        for factor, others in formula.products.items():
            value = model.eval(z3.Int(formula.probes[factor], self._context), True).sexpr()
            fixed.append(f"(assert (= {factor} {value}))")
            fixed += [f"(assert (= {p} (* {value} {other})))" for other, p in others.items()]
            free += [f"(assert (= {p} (* {factor} {other})))" for other, p in others.items()]
        answer, solver = self._check(formula.lines + fixed, _SIDE_BUDGET)
        if answer != "sat":
            answer, solver = self._check(formula.lines + free, _NONLINEAR_BUDGET)
        return answer, solver

    def _check(self, lines: list[str], budget: int) -> tuple[str, Any]:
        import z3

        self._left -= _LINE * len(lines)
        if self._left <= 0:
            raise GaveUpError("the solver reached its limit")
        self._context = self._context or z3.Context()
        solver = z3.SimpleSolver(ctx=self._context)
        # Real algebraic numbers are of no use for indices, and their cost is hardly counted.
        solver.set("rlimit", min(budget, self._left), "arith.nl.nra", False)
        solver.from_string("\n".join(lines))
        answer = str(solver.check())
        used = solver.statistics().get_key_value("rlimit count")
        self._left -= used - self._used
        self._used = used
        return answer, solver

    def _most(self, loop: LoopRun) -> int:
        """A bound on the number of an iteration, for a loop that doubles or halves something."""
        if loop not in self._lengths:
            self._lengths[loop] = INF
            for length in _LENGTHS:
                last = {loop.counter: const(length)}
                if self.is_impossible(*loop.entry, al.substitute(loop.running, last)):
                    self._lengths[loop] = length - 1
                    self.laws.setdefault(loop, []).append(al.less(loop.counter, const(length)))
                    break
        return self._lengths[loop]
