"""Terms as SMT-LIB text, for two work-items at once.

Whatever is not known becomes an uninterpreted function of just the ids that it may depend on, so
what is uniform is equal for the two. Products and masks of unknowns are such functions too, with
the few laws that indices need. Their full meaning is kept aside, for a second and costlier try.
"""

from collections import Counter, deque
from collections.abc import Iterable, Sequence
from itertools import combinations
from math import gcd

from clcheck.semantics import types as t
from clcheck.symbolic import algebra as al
from clcheck.symbolic import terms as tm
from clcheck.symbolic.case_splits import CaseSplits
from clcheck.symbolic.terms import INF, ONE, ZERO, Term
from clcheck.symbolic.trace import GaveUpError, LoopRun, Site, Trace

_UNFOLDING = 2  # how many times over the laws of loops are applied to their own results
_MOST_NAMES = 20_000  # in one formula; splitting into cases can double them again and again
_MOST_PRODUCTS = 16  # with one factor, that are compared with each other
_PER_ITEM = tm.IDS | tm.COUNTERS
_ARITHMETIC = (
    *(tm.Div, tm.Mod, tm.Quotient, tm.Remainder, tm.Bits),
    *(tm.Min, tm.Max, tm.Abs, tm.Wrap, tm.Signed, tm.Table),
)
Laws = dict[Site | LoopRun, list[Term]]  # what holds in each iteration that starts


def literal(number: int) -> str:
    return str(number) if number >= 0 else f"(- {-number})"


def all_of(parts: Iterable[str]) -> str:
    return f"(and true {' '.join(parts)})"


def any_of(parts: Iterable[str]) -> str:
    return f"(or false {' '.join(parts)})"


def at_iteration(term: Term, counters: tuple[Term, ...], values: tuple[Term, ...]) -> Term:
    moved = {k: value for k, value in zip(counters, values, strict=False) if k is not value}
    return al.substitute(term, moved) if moved else term


class SmtProblem:
    """A query about two work-items, called sides 0 and 1.

    A term has one value for both, unless it depends on something in the mask `differing`.
    """

    def __init__(self, trace: Trace, cases: CaseSplits, laws: Laws, differing: int) -> None:
        self.trace, self.cases, self.laws, self.differing = trace, cases, laws, differing
        self.lines: list[str] = []
        # The bit-level definitions of `&`, asserted only on a second try.
        self.digits: list[str] = []
        self.unknowns: dict[tuple[Term, int], str] = {}
        self._names: dict[tuple[Term, int, bool], str] = {}
        self._functions: dict[object, str] = {}
        self.products: dict[str, dict[str, str]] = {}  # by their two factors
        self.probes: dict[str, str] = {}  # a constant that equals each first factor
        self._unfold: deque[tuple[tm.Carried | tm.Running | tm.Trips, int, int]] = deque()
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
        """Assert the axioms of the loops and uninterpreted products that the formula mentions."""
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
        if isinstance(term, tm.Const):
            return "true" if term.value else "false"
        if not isinstance(term, tm.Condition):
            return f"(distinct {self.number(term, side)} 0)"
        return self._named(term, side, True)

    def number(self, term: Term, side: int) -> str:
        return literal(term.value) if isinstance(term, tm.Const) else self._named(term, side, False)

    def _named(self, term: Term, side: int, as_condition: bool) -> str:
        if not self.trace.kinds(term) & self.differing:
            side = 0
        key = term, side, as_condition
        if key not in self._names:
            if len(self._names) > _MOST_NAMES:
                raise GaveUpError("a question is too large for the solver")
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
        if isinstance(term, tm.And):
            return self.all_hold(term.args, side)
        if isinstance(term, tm.Not):
            return f"(not {self.holds(term.args[0], side)})"
        if isinstance(term, tm.Running):
            return self._unknown(term, side)
        relation = ">=" if isinstance(term, tm.NotNegative) else "="
        return f"({relation} {self.number(term.args[0], side)} 0)"

    def _number(self, term: Term, side: int) -> str:
        if isinstance(term, tm.Condition):
            return f"(ite {self.holds(term, side)} 1 0)"
        if self.cases.applies(term):
            return self._by_cases(term, side)
        match term:
            case tm.Sum() | tm.Product():
                return self._polynomial(term, side)
            case tm.Choice():
                then, otherwise = (self.number(arg, side) for arg in term.args[1:])
                return f"(ite {self.holds(term.args[0], side)} {then} {otherwise})"
            case tm.LaneMask():
                return f"(ite {self.holds(term.args[0], side)} (- 1) 0)"
        if not isinstance(term, _ARITHMETIC):
            return self._unknown(term, side)
        a, b = self.number(term.args[0], side), self.number(term.args[-1], side)
        match term:
            case tm.Wrap():
                wraps = f"(< {a} 0)"
                if term.args[0].mask & tm.WORD:
                    wraps = f"(or {wraps} (>= {a} {term.modulus}))"
                return f"(ite {wraps} (mod {a} {term.modulus}) {a})"
            case tm.Signed():
                half = term.modulus // 2
                return f"(- (mod (+ {a} {half}) {term.modulus}) {half})"
            case tm.Min() | tm.Max():
                return f"(ite ({'<' if isinstance(term, tm.Min) else '>'} {a} {b}) {a} {b})"
            case tm.Abs():
                return f"(abs {a})"
            case tm.Table():
                text = literal(term.entries[-1])
                for index, entry in enumerate(term.entries[:-1]):
                    text = f"(ite (= {a} {index}) {literal(entry)} {text})"
                return text
            case tm.Bits():
                common = self._and(term, a, b)
                twice = 1 + (term.operator == "^")
                return common if term.operator == "&" else f"(- (+ {a} {b}) (* {twice} {common}))"
        return self._division(term, a, b)

    def _by_cases(self, term: Term, side: int) -> str:
        text = self.fresh()
        for test, value in reversed(self.cases.of(term)):
            text = f"(ite {self.holds(test, side)} {self.number(value, side)} {text})"
        return text

    # Arithmetic that is not linear

    def _polynomial(self, term: Term, side: int) -> str:
        """Factor a sum as `width * (size * group + item) + ...`, so that z3 compares rows."""
        constant, parts = al.linear(term)
        texts = [literal(constant)]
        while hard := [m for m in parts if isinstance(m, tm.Product) and not self.cases.applies(m)]:
            common = self._common_factors(hard, parts)
            multiples = {m: rest for m in parts if (rest := _without(m, common))}
            others = al.combine(0, [(rest, parts.pop(m)) for m, rest in multiples.items()])
            factor = self.number(al.product(common), side)
            if isinstance(others, tm.Const):
                texts.append(f"(* {literal(others.value)} {factor})")
            else:
                step, others = _primitive(others)
                texts.append(
                    f"(* {literal(step)} {self._times(factor, self.number(others, side))})"
                )
        texts += [f"(* {literal(c)} {self.number(m, side)})" for m, c in parts.items()]
        return f"(+ {' '.join(texts)})"

    def _common_factors(self, hard: Sequence[Term], parts: dict[Term, int]) -> list[Term]:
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
        """A proof assumes no division by zero, so the result of one is arbitrary."""
        divisor = term.args[1]
        if isinstance(term, tm.Div | tm.Mod):
            whole, rest = self._divide(a, b, divisor)
            return whole if isinstance(term, tm.Div) else rest
        size = literal(abs(divisor.value)) if isinstance(divisor, tm.Const) else b
        if divisor.lo < 0 and not isinstance(divisor, tm.Const):
            size = self._define(f"(abs {b})")
        whole, rest = self._divide(self._define(f"(abs {a})"), size, divisor)
        rest = self._define(f"(ite (< {a} 0) (- {rest}) {rest})")
        whole = self._define(f"(ite (= (< {a} 0) (< {b} 0)) {whole} (- {whole}))")
        if not isinstance(divisor, tm.Const):
            self.require(f"(= {a} (+ {self._times(b, whole)} {rest}))")
        return whole if isinstance(term, tm.Quotient) else rest

    def _divide(self, a: str, b: str, divisor: Term) -> tuple[str, str]:
        if isinstance(divisor, tm.Const) and divisor.value:
            return f"(div {a} {b})", f"(mod {a} {b})"
        whole = self._apply("/", a, b)
        rest = self._define(f"(- {a} {self._times(b, whole)})")
        self.require(f"(=> (> {b} 0) (and (<= 0 {rest}) (< {rest} {b})))")
        self.require(f"(=> (= {b} 0) (and (= {whole} 0) (= {rest} {a})))")
        self.require(f"(=> (and (>= {a} 0) (>= {b} 0)) (<= 0 {whole} {a}))")
        return whole, rest

    def _and(self, term: Term, a: str, b: str) -> str:
        mask = term.args[1]
        if isinstance(mask, tm.Const):
            bits = mask.value if mask.value >= 0 else ~mask.value
            runs = ["0"]
            while bits:
                low = bits & -bits
                run = bits & ~(bits + low)
                runs.append(f"(* {low} (mod (div {a} {low}) {run // low + 1}))")
                bits -= run
            text = f"(+ {' '.join(runs)})"
            return text if mask.value >= 0 else f"(- {a} {text})"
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
        is_condition = isinstance(term, tm.Running)
        if isinstance(term, tm.LocalId | tm.GroupId | tm.Counter):
            name = self.fresh()
        else:
            args = [self.number(arg, side) for arg in term.args]
            if isinstance(term, tm.Load | tm.Opaque | tm.Carried):
                args += self._ids(term.site.kinds, side)
            elif isinstance(term, tm.Running | tm.Trips):
                args += self._ids(term.loop.kinds, side)
            sort = "Bool" if is_condition else "Int"
            key = term.region if isinstance(term, tm.Address) else (type(term), al.fields_of(term))
            name = self._define(self._apply(key, *args, sort=sort), sort)
        self.unknowns[term, side] = name
        if isinstance(term, tm.Carried | tm.Running | tm.Trips) and self._depth < _UNFOLDING:
            self._unfold.append((term, side, self._depth))
        if not is_condition:
            self._bound(term, side, name)
        return name

    def _bound(self, term: Term, side: int, name: str) -> None:
        lo, hi = term.lo, term.hi
        grid = self.trace.grid
        if isinstance(term, tm.LocalId | tm.GroupId):
            size = (grid.sizes if isinstance(term, tm.LocalId) else grid.counts)[term.dimension]
            self.require(f"(< {name} {self.number(size, side)})")
        elif isinstance(term, tm.LocalSize | tm.GroupCount):
            hi = t.UINT.max
        elif isinstance(term, tm.Unknown) and not isinstance(term, tm.Carried):
            type = term.type
            if isinstance(type, t.Scalar) and type.is_integer:
                lo, hi = max(lo, type.min), min(hi, type.max)
        if lo > -INF:
            self.require(f"(>= {name} {literal(lo)})")
        if hi < INF:
            self.require(f"(<= {name} {literal(hi)})")

    def _loop_laws(self, term: tm.Carried | tm.Running | tm.Trips, side: int) -> None:
        loop = term.site.loop if isinstance(term, tm.Carried) else term.loop
        assert loop
        outer, k = (
            (term.args, term) if isinstance(term, tm.Trips) else (term.args[:-1], term.args[-1])
        )
        before = al.plus(k, -1)

        def at(value: Term, iteration: Term) -> Term:
            return at_iteration(value, loop.counters, (*outer, iteration))

        def holds(condition: Term, iteration: Term) -> str:
            return self.holds(at(condition, iteration), side)

        first = self.holds(al.equal(k, ZERO), side)
        later = self.holds(al.less(ZERO, k), side)
        entered = all_of([holds(test, ZERO) for test in loop.entry])
        if isinstance(term, tm.Carried):
            name, (start, following) = self.number(term, side), term.site.sources
            self.require(f"(=> {first} (= {name} {self.number(at(start, ZERO), side)}))")
            self.require(f"(=> {later} (= {name} {self.number(at(following, before), side)}))")
        elif isinstance(term, tm.Trips):
            ends = f"(and {holds(loop.running, k)} (not {holds(loop.back, k)}))"
            self.require(f"(=> {entered} {ends})")
        else:
            steps = [later, holds(loop.back, ZERO), holds(loop.back, before)]
            if not loop.monotone:
                steps.append(holds(loop.running, before))
            self.require(f"(= {self.holds(term, side)} (or {first} {all_of(steps)}))")
        if not isinstance(term, tm.Trips) and (laws := self.laws.get(getattr(term, "site", loop))):
            known = all_of([holds(law, k) for law in laws])
            self.require(f"(=> (and {entered} {holds(loop.running, k)}) {known})")


def _primitive(term: Term) -> tuple[int, Term]:
    """A sum as a number times a sum whose coefficients have no common divisor."""
    constant, parts = al.linear(term)
    step = gcd(constant, *parts.values()) * (1 if next(iter(parts.values())) > 0 else -1)
    return step, al.polynomial(constant // step, {m: c // step for m, c in parts.items()})


def _without(monomial: Term, factors: list[Term]) -> Term | None:
    """A monomial divided by the factors, if it has them all."""
    rest = list(al.factors_of(monomial))
    for factor in factors:
        if factor not in rest:
            return None
        rest.remove(factor)
    return al.product(rest) if rest else ONE


def _from_digits(digits: list[str], high: str) -> str:
    low = " ".join(f"(ite {digit} {1 << place} 0)" for place, digit in enumerate(digits))
    return f"(+ (* {1 << len(digits)} {high}) 0 {low})"
