"""What all actions share: the names in scope, the definition under way, and its problems.

The actions of the grammar are one class, built up in layers, a file each:
scopes, conversions, operators, expressions, calls, initializers, attributes, specifiers,
declarators, tags, restrictions, declarations, statements, actions.
"""

from collections import defaultdict
from typing import Any, NamedTuple

from clcheck import catalogue
from clcheck.project import extensions
from clcheck.project.dialect import Dialect
from clcheck.semantics import builtins, suggestions
from clcheck.semantics import types as t
from clcheck.semantics.tree import Definition, Expr, Invalid, Unknown
from clcheck.sources import PLACEHOLDER
from clcheck.syntax.problems import Located, Problem, Where
from clcheck.syntax.stream import Stream

_SUGGESTIONS = 20  # each searches every name in scope, and nobody reads more of them


class Complaint(NamedTuple):
    rule: str
    problem: Problem
    name: str | None = None  # if it is about an undeclared name, which is said once


class Pragmas(NamedTuple):
    """What pragmas have set."""

    extensions: frozenset[str] = frozenset()
    packs: tuple[int | None, ...] = (None,)  # a stack
    opaque: frozenset[str] = frozenset()  # enabled extensions that may add names of their own


class Scopes:
    def __init__(self, dialect: Dialect, stream: Stream) -> None:
        self.dialect = dialect
        self.stream = stream
        self.generic_space = t.GENERIC if dialect.generic else t.PRIVATE
        self.size_t = t.address_types(dialect.address_bits)["size_t"]
        # Ordinary names; tags as "tag NAME"; and "defined KEY" for what has a definition.
        self.names: dict[str, Any] = dict(builtins.builtin_names(dialect))
        self.pragmas = Pragmas()
        self.in_attribute = False
        self.undeclared_names = 0
        self.begin_section()

    def begin_section(self) -> None:
        # For each open scope, what its names meant before it. The first is the program's scope.
        self.scopes: list[dict[str, Any]] = [{}]
        self.other_keys: set[str] = set()  # looked up in `names`, yet no token
        self.definitions: list[Definition] = []
        self.complaints: list[Complaint] = []
        self.forgiven: set[str] = set()  # names in text that a syntax error left unread
        self.unknown_types: set[str] = set()  # undeclared names that have stood for a type
        self.open_tags: list[t.Struct | t.Enum] = []
        self.begin_definition()

    def begin_definition(self) -> None:
        self.index: defaultdict[object, list[Any]] = defaultdict(list)
        self.broken = False
        self.garbled = False  # some of its text could not be read
        self.has_unknown_macro = False
        self.may_declare = False  # an undefined macro stood for parameters or for statements
        self.last_cause = "an earlier error"  # for the nodes that mark where the tree has a gap

    # Scopes

    def open_scope(self) -> int:
        """Returns the depth to close to."""
        self.scopes.append({})
        return len(self.scopes) - 1

    def close_scopes(self, depth: int) -> None:
        names = self.names
        while len(self.scopes) > depth:
            for name, hidden in self.scopes.pop().items():
                if hidden is None:
                    del names[name]
                else:
                    names[name] = hidden

    def bind(self, key: str, meaning: Any) -> None:
        self.scopes[-1].setdefault(key, self.names.get(key))
        self.names[key] = meaning

    def in_this_scope(self, key: str) -> Any:
        return self.names.get(key) if len(self.scopes) == 1 or key in self.scopes[-1] else None

    # Problems

    def error(
        self, rule: str, where: Where, message: str, help: str = "", *notes: tuple[Where, str]
    ) -> None:
        self.broken, self.last_cause = True, message
        self.complaints.append(Complaint(rule, Problem(where, message, help, notes)))

    def warning(self, rule: str, where: Where, message: str, help: str = "") -> None:
        self.complaints.append(Complaint(rule, Problem(where, message, help)))

    def extension(self, where: Located, what: str) -> None:
        """Note a form that clang takes, though it is no part of OpenCL C."""
        self.index["gnu"].append((what, where))

    def failed(self, where: Located, *operands: Expr, cause: str = "") -> Expr:
        """What stands for an expression that has no type. It is quietly accepted everywhere."""
        about = t.UNKNOWN, None, t.ANY_SPACE, list(operands), cause or self.last_cause
        return self.unknown(Invalid(where.start, where.end, *about))

    def unknown(self, node: Unknown) -> Expr:
        self.broken = True
        self.index[Unknown].append(node)
        return node

    def undeclared(self, name: str, position: int, role: str) -> None:
        """The role is value, function, type or qualifier."""
        self.broken = True
        if PLACEHOLDER in name:
            self.has_unknown_macro = True
            return
        if name in self.forgiven or self._is_vendors(name, role):
            return
        near = self.names if self.undeclared_names < _SUGGESTIONS else None
        rule, message, help = suggestions.explain_undeclared(name, role, near, self.dialect)
        self.undeclared_names += rule == "undeclared-name"
        self.has_unknown_macro |= rule == "undefined-macro"
        self.complaints.append(Complaint(rule, Problem(position, message, help), name))

    def _is_vendors(self, name: str, role: str) -> bool:
        """Whether an enabled extension that we have no table for may declare a name."""
        if not self.pragmas.opaque:
            return False
        vendors = {extensions.vendor_of(extension).lower() for extension in self.pragmas.opaque}
        if not vendors.isdisjoint(name.lower().split("_")):
            return True
        # A type or a function without the vendor's name is accepted too, unless it looks like a
        # typo.
        return role != "value" and suggestions.is_novel(name, role, self.names, self.dialect)

    def needs_half(self, where: Where, what: str) -> None:
        if "cl_khr_fp16" in self.pragmas.extensions:
            return
        help = "use `vload_half` and `vstore_half` with float values"
        if "cl_khr_fp16" in self.dialect.extensions:
            help = f"add `#pragma OPENCL EXTENSION cl_khr_fp16 : enable`, or {help}"
        self.once("half-without-extension", where, f"{what} needs the extension cl_khr_fp16", help)

    def once(self, rule: str, where: Where, message: str, help: str, cause: str = "") -> None:
        """An error whose cause is the same wherever it shows, so that it is said only once."""
        self.broken, self.last_cause = True, message
        self.complaints.append(Complaint(rule, Problem(where, message, help), f"{rule} {cause}"))

    def needs_version(self, where: Where, what: str, version: int) -> None:
        if self.dialect.version < version:
            name = f"{version // 100}.{version // 10 % 10}"
            message = f"{what} needs OpenCL C {name}"
            self.once("newer-version", where, message, f"pass `--std CL{name}`", what)

    def did_you_mean(self, word: str, candidates: Any) -> str:
        worthwhile = len(self.complaints) < _SUGGESTIONS
        return catalogue.did_you_mean(word, list(candidates)) if worthwhile else ""
