"""Terms as SMT-LIB text, for two work-items at once.

Whatever is not known becomes an uninterpreted function of just the ids that it may depend on, so
what is uniform is equal for the two. Products and masks of unknowns are such functions too, with
the few laws that indices need. Their full meaning is kept aside, for a second and costlier try.
"""

from collections import Counter, deque
from collections.abc import Iterable
from itertools import combinations
from math import gcd

from clcheck.analysis.concurrency import terms as tm
from clcheck.analysis.concurrency.cases import Cases
from clcheck.analysis.concurrency.inputs import type_of
from clcheck.analysis.concurrency.terms import INF, ONE, ZERO, Term
from clcheck.analysis.concurrency.trace import Cycle, Site, Trace
from clcheck.semantics import types as t

_UNFOLDING = 2  # how many times over the laws of loops are applied to their own results
_MOST_PRODUCTS = 16  # with one factor, that are compared with each other
_PER_ITEM = tm.IDS | tm.COUNTERS
Laws = dict[Site | Cycle, list[Term]]  # what holds in each iteration that starts


def literal(number: int) -> str:
    return str(number) if number >= 0 else f"(- {-number})"


def all_of(parts: Iterable[str]) -> str:
    return f"(and true {' '.join(parts)})"


def any_of(parts: Iterable[str]) -> str:
    return f"(or false {' '.join(parts)})"


def at_iteration(term: Term, counters: tuple[Term, ...], values: tuple[Term, ...]) -> Term:
    moved = {k: value for k, value in zip(counters, values, strict=False) if k is not value}
    return tm.substitute(term, moved) if moved else term


class Formula:
    """The two work-items are sides 0 and 1. They agree on all but the kinds in `differing`."""

    def __init__(self, trace: Trace, cases: Cases, laws: Laws, differing: int) -> None:
        self.trace, self.cases, self.laws, self.differing = trace, cases, laws, differing
        self.lines: list[str] = []
        self.digits: list[str] = []  # what `&` really does
        self.unknowns: dict[tuple[Term, int], str] = {}
        self._names: dict[tuple[Term, int, bool], str] = {}
        self._functions: dict[object, str] = {}
        self.products: dict[str, dict[str, str]] = {}  # by their two factors
        self.probes: dict[str, str] = {}  # a constant that equals each first factor
        self._unfold: deque[tuple[Term, int, int]] = deque()
        self._depth = 0
        self._required: set[str] = set()

    def require(self, text: str) -> None:
        if text not in self._required:
            self._required.add(text)
            self.lines.append(f"(assert {text})")

    def fresh(self, sort: str = "Int") -> str:
        name = f"v{len(self.lines)}"
        self.lines.append(f"(declare-const {name} {sort})")
        return name

    def finish(self) -> None:
        """Add the laws of the loops and products that have been named."""
        while self._unfold:
            term, side, depth = self._unfold.popleft()
            self._depth = depth + 1
            self._loop_laws(term, side)
        self._depth = 0
        for factor, others in self.products.items():
            some = ["0", *list(others)[:_MOST_PRODUCTS]]
            self.require(f"(= {self._apply('*', factor, '0')} 0)")
            for a, b in combinations(some, 2):
                gap = f"(- {self._apply('*', factor, a)} {self._apply('*', factor, b)})"
                self._grows(factor, f"(- {a} {b})", gap)

    def _grows(self, factor: str, times: str, product: str) -> None:
        for x, y in ((times, product), (f"(- {times})", f"(- {product})")):
            self.require(f"(=> (= {x} 1) (= {y} {factor}))")
            self.require(f"(=> (and (> {x} 1) (>= {factor} 0)) (>= {y} (* 2 {factor})))")
            self.require(f"(=> (and (> {x} 1) (<= {factor} 0)) (<= {y} (* 2 {factor})))")

    def all_hold(self, conditions: Iterable[Term], side: int) -> str:
        return all_of([self.holds(condition, side) for condition in conditions])

    def holds(self, term: Term, side: int) -> str:
        if term.op == "const":
            return "true" if term.data else "false"
        if not tm.is_condition(term):
            return f"(distinct {self.number(term, side)} 0)"
        return self._named(term, side, True)

    def number(self, term: Term, side: int) -> str:
        return literal(term.data) if term.op == "const" else self._named(term, side, False)

    def _named(self, term: Term, side: int, as_condition: bool) -> str:
        if not self.trace.kinds(term) & self.differing:
            side = 0
        key = term, side, as_condition
        if key not in self._names:
            text = self._condition(term, side) if as_condition else self._number(term, side)
            self._names[key] = self._define(text, "Bool" if as_condition else "Int")
        return self._names[key]

    def _define(self, text: str, sort: str = "Int") -> str:
        if not text.startswith("("):
            return text
        name = f"v{len(self.lines)}"
        self.lines.append(f"(define-fun {name} () {sort} {text})")
        return name

    def _apply(self, key: object, *args: str, sort: str = "Int") -> str:
        name = self._functions.get((key, len(args)))
        if name is None:
            name = self._functions[key, len(args)] = f"f{len(self.lines)}"
            self.lines.append(f"(declare-fun {name} ({'Int ' * len(args)}) {sort})")
        return f"({name} {' '.join(args)})" if args else name

    def _condition(self, term: Term, side: int) -> str:
        if term.op == "and":
            return self.all_hold(term.args, side)
        if term.op == "not":
            return f"(not {self.holds(term.args[0], side)})"
        if term.op == "running":
            return self._unknown(term, side)
        return f"({'>=' if term.op == 'ge' else '='} {self.number(term.args[0], side)} 0)"

    def _number(self, term: Term, side: int) -> str:
        op = term.op
        if tm.is_condition(term):
            return f"(ite {self.holds(term, side)} 1 0)"
        if self.cases.applies(term):
            return self._by_cases(term, side)
        if op in ("sum", "mul"):
            return self._polynomial(term, side)
        if op == "ite":
            then, otherwise = (self.number(arg, side) for arg in term.args[1:])
            return f"(ite {self.holds(term.args[0], side)} {then} {otherwise})"
        if op not in ("div", "mod", "quot", "rem", "bits", "min", "max", "wrap", "table"):
            return self._unknown(term, side)
        a, b = self.number(term.args[0], side), self.number(term.args[-1], side)
        if op == "wrap":
            return f"(ite (< {a} 0) (mod {a} {term.data}) {a})"
        if op in ("min", "max"):
            return f"(ite ({'<' if op == 'min' else '>'} {a} {b}) {a} {b})"
        if op == "table":
            text = literal(term.data[-1])
            for index, entry in enumerate(term.data[:-1]):
                text = f"(ite (= {a} {index}) {literal(entry)} {text})"
            return text
        if op == "bits":
            common = self._and(term, a, b)
            return (
                common
                if term.data == "&"
                else f"(- (+ {a} {b}) (* {1 + (term.data == '^')} {common}))"
            )
        return self._division(term, a, b)

    def _by_cases(self, term: Term, side: int) -> str:
        text = self.fresh()
        for test, value in reversed(self.cases.of(term)):
            text = f"(ite {self.holds(test, side)} {self.number(value, side)} {text})"
        return text

    # Arithmetic that is not linear

    def _polynomial(self, term: Term, side: int) -> str:
        """As `width * (size * group + item) + ...`, so that rows can be compared as wholes."""
        constant, parts = tm.linear(term)
        texts = [literal(constant)]
        while hard := [m for m in parts if m.op == "mul" and not self.cases.applies(m)]:
            common = self._common_factors(hard, parts)
            multiples = {m: rest for m in parts if (rest := _without(m, common))}
            others = tm.combine(0, [(rest, parts.pop(m)) for m, rest in multiples.items()])
            factor = self.number(tm.product(common), side)
            if others.op == "const":
                texts.append(f"(* {literal(others.data)} {factor})")
            else:
                step, others = _primitive(others)
                texts.append(
                    f"(* {literal(step)} {self._times(factor, self.number(others, side))})"
                )
        texts += [f"(* {literal(c)} {self.number(m, side)})" for m, c in parts.items()]
        return f"(+ {' '.join(texts)})"

    def _common_factors(self, hard: list[Term], parts: dict[Term, int]) -> list[Term]:
        def varies(term: Term) -> bool:
            return bool(self.trace.kinds(term) & _PER_ITEM)

        varying = [monomial for monomial in hard if varies(monomial)]
        if not varying:
            return list(hard[0].args if len(parts) > 1 else hard[0].args[:1])
        counts = Counter(factor for monomial in varying for factor in dict.fromkeys(monomial.args))
        kinds = self.trace.kinds
        best = max(counts, key=lambda x: (not varies(x), not kinds(x) & tm.ITEM, counts[x]))
        common = [best]
        sharing = [monomial for monomial in varying if best in monomial.args]
        for factor in sharing[0].args:
            if not varies(factor) and all(_without(m, [*common, factor]) for m in sharing):
                common.append(factor)
        return common

    def _times(self, factor: str, other: str) -> str:
        product = self._apply("*", factor, other)
        if factor not in self.probes:
            self.probes[factor] = self.fresh()
            self.require(f"(= {self.probes[factor]} {factor})")
        self.products.setdefault(factor, {})[other] = product
        return product

    def _division(self, term: Term, a: str, b: str) -> str:
        """Nothing divides by zero, so any result will do for that."""
        op, divisor = term.op, term.args[1]
        if op in ("div", "mod"):
            whole, rest = self._divide(a, b, divisor)
            return whole if op == "div" else rest
        size = literal(abs(divisor.data)) if divisor.op == "const" else b
        if divisor.lo < 0 and divisor.op != "const":
            size = self._define(f"(abs {b})")
        whole, rest = self._divide(self._define(f"(abs {a})"), size, divisor)
        rest = self._define(f"(ite (< {a} 0) (- {rest}) {rest})")
        whole = self._define(f"(ite (= (< {a} 0) (< {b} 0)) {whole} (- {whole}))")
        if divisor.op != "const":
            self.require(f"(= {a} (+ {self._times(b, whole)} {rest}))")
        return whole if op == "quot" else rest

    def _divide(self, a: str, b: str, divisor: Term) -> tuple[str, str]:
        if divisor.op == "const" and divisor.data:
            return f"(div {a} {b})", f"(mod {a} {b})"
        whole = self._apply("/", a, b)
        rest = self._define(f"(- {a} {self._times(b, whole)})")
        self.require(f"(=> (> {b} 0) (and (<= 0 {rest}) (< {rest} {b})))")
        self.require(f"(=> (= {b} 0) (and (= {whole} 0) (= {rest} {a})))")
        self.require(f"(=> (and (>= {a} 0) (>= {b} 0)) (<= 0 {whole} {a}))")
        return whole, rest

    def _and(self, term: Term, a: str, b: str) -> str:
        mask = term.args[1]
        if mask.op == "const":
            bits = mask.data if mask.data >= 0 else ~mask.data
            runs = ["0"]
            while bits:
                low = bits & -bits
                run = bits & ~(bits + low)
                runs.append(f"(* {low} (mod (div {a} {low}) {run // low + 1}))")
                bits -= run
            text = f"(+ {' '.join(runs)})"
            return text if mask.data >= 0 else f"(- {a} {text})"
        result = self._apply("&", a, b)
        for operand in (a, b):
            self.require(f"(=> (>= {operand} 0) (<= 0 {result} {operand}))")
        widths = [x.hi.bit_length() for x in term.args if x.lo >= 0 and x.hi < INF]
        width = min(widths, default=32)
        digits = [[self.fresh("Bool") for _ in range(width)] for _ in (a, b)]
        highs = self.fresh(), self.fresh()
        for operand, row, high in zip((a, b), digits, highs, strict=True):
            self.digits.append(f"(assert (= {operand} {_from_digits(row, high)}))")
        both = [f"(and {x} {y})" for x, y in zip(*digits, strict=True)]
        x, y = highs
        high = f"(ite (or (= {x} 0) (= {y} (- 1))) {x} (ite (or (= {y} 0) (= {x} (- 1))) {y} "
        high += f"{self._apply('&', x, y)}))"
        self.digits.append(f"(assert (= {result} {_from_digits(both, high)}))")
        return result

    # Unknowns

    def _ids(self, kinds: int, side: int) -> list[str]:
        grid = self.trace.grid
        ids = [id for id in (*grid.items, *grid.groups) if id.mask & kinds]
        return [self.number(id, side) for id in ids]

    def _unknown(self, term: Term, side: int) -> str:
        op = term.op
        if op in ("item", "group", "counter"):
            name = self.fresh()
        else:
            args = [self.number(arg, side) for arg in term.args]
            if op in tm.SITES:
                args += self._ids((term.data[0] if op == "load" else term.data).kinds, side)
            sort = "Bool" if op == "running" else "Int"
            name = self._define(self._apply((op, term.data), *args, sort=sort), sort)
        self.unknowns[term, side] = name
        if op in ("carried", "running", "trips") and self._depth < _UNFOLDING:
            self._unfold.append((term, side, self._depth))
        if op != "running":
            self._bound(term, side, name)
        return name

    def _bound(self, term: Term, side: int, name: str) -> None:
        lo, hi = term.lo, term.hi
        grid = self.trace.grid
        if term.op in ("item", "group"):
            size = (grid.sizes if term.op == "item" else grid.counts)[term.data[0]]
            self.require(f"(< {name} {self.number(size, side)})")
        elif term.op in ("size", "count"):
            hi = t.UINT.max
        elif term.op in ("argument", "load"):
            type = type_of(term)
            if isinstance(type, t.Scalar) and type.is_integer:
                lo, hi = max(lo, type.min), min(hi, type.max)
        if lo > -INF:
            self.require(f"(>= {name} {literal(lo)})")
        if hi < INF:
            self.require(f"(<= {name} {literal(hi)})")

    def _loop_laws(self, term: Term, side: int) -> None:
        cycle: Cycle = term.data.cycle if term.op == "carried" else term.data
        outer, k = (term.args, term) if term.op == "trips" else (term.args[:-1], term.args[-1])
        before = tm.plus(k, -1)

        def at(value: Term, iteration: Term) -> Term:
            return at_iteration(value, cycle.counters, (*outer, iteration))

        def holds(condition: Term, iteration: Term) -> str:
            return self.holds(at(condition, iteration), side)

        first = self.holds(tm.equal(k, ZERO), side)
        later = self.holds(tm.less(ZERO, k), side)
        entered = all_of([holds(test, ZERO) for test in cycle.entry])
        if term.op == "carried":
            name, (start, following) = self.number(term, side), term.data.sources
            self.require(f"(=> {first} (= {name} {self.number(at(start, ZERO), side)}))")
            self.require(f"(=> {later} (= {name} {self.number(at(following, before), side)}))")
        elif term.op == "trips":
            ends = f"(and {holds(cycle.running, k)} (not {holds(cycle.back, k)}))"
            self.require(f"(=> {entered} {ends})")
        else:
            steps = [later, holds(cycle.back, ZERO), holds(cycle.back, before)]
            if not cycle.monotone:
                steps.append(holds(cycle.running, before))
            self.require(f"(= {self.holds(term, side)} (or {first} {all_of(steps)}))")
        if term.op != "trips" and (laws := self.laws.get(term.data)):
            known = all_of([holds(law, k) for law in laws])
            self.require(f"(=> (and {entered} {holds(cycle.running, k)}) {known})")


def _primitive(term: Term) -> tuple[int, Term]:
    """A sum as a number times a sum whose coefficients have no common divisor."""
    constant, parts = tm.linear(term)
    step = gcd(constant, *parts.values()) * (1 if next(iter(parts.values())) > 0 else -1)
    return step, tm.polynomial(constant // step, {m: c // step for m, c in parts.items()})


def _without(monomial: Term, factors: list[Term]) -> Term | None:
    """A monomial divided by the factors, if it has them all."""
    rest = list(tm.factors_of(monomial))
    for factor in factors:
        if factor not in rest:
            return None
        rest.remove(factor)
    return tm.product(rest) if rest else ONE


def _from_digits(digits: list[str], high: str) -> str:
    low = " ".join(f"(ite {digit} {1 << place} 0)" for place, digit in enumerate(digits))
    return f"(+ (* {1 << len(digits)} {high}) 0 {low})"
