"""A host file with its own headers: what each name means, and which functions matter."""

import os
import re
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

from clcheck.host.c import nodes as n
from clcheck.host.c.directives import Directives
from clcheck.host.c.expansion import Expansion
from clcheck.host.c.includes import HeaderSearch
from clcheck.host.c.marks import role_of
from clcheck.host.c.source import HostSource, Item, Range, host_source
from clcheck.host.c.strings import String
from clcheck.project.embedded.c import stringified

_CPLUSPLUS = re.compile(r"::|\btemplate\s*<|\bnamespace\s|\bclass\s+\w+\s*[:{]")
_STRINGIFIES = '#define %s(...) " " #__VA_ARGS__ " "'
_KERNEL_CLASSES = frozenset(("Kernel", "KernelFunctor", "make_kernel"))
_ONLY_READS = re.compile("ProgramWithSource|SetKernelArg|EnqueueNDRange")
_MACRO_OPTION = re.compile(r'-D(?<=["\s]-D)(?=[\s\w%"])(\s*\w+=(?!=))?')
_BUILDS_STRING = re.compile("printf|cat$|append|push_back|va_arg")
_BODY_SUFFIXES = (".c", ".cpp", ".cc", ".cxx")
_LONGEST_WRAPPER = 2500  # characters
_MOST_METHOD_DEPTH = 4
_MOST_CANDIDATES = 12  # a name that more items declare is not worth telling apart


class Definition(NamedTuple):
    node: n.Statement
    code: Expansion
    item: Item
    unit: "Unit"

    def _body(self) -> str:
        start, end = self.node.extent if isinstance(self.node, n.Function) else (0, 0)
        return _body_of(self.code, start, end)

    def calls(self) -> list[str]:
        return _called_in(self._body())

    def own_roles(self) -> set[str]:
        roles = {*map(role_of, self.calls()), "other" * ("cl::" in self._body())}
        if '"' in self._body() and "-D" in String(self.code.literal(self._body())).value:
            roles.add("options")
        if isinstance(self.node, n.Function) and self.unit.makes_kernels(
            self.node.name.name, self._body()
        ):
            roles.add("kernel")
        return roles - {""}

    def roles(self) -> frozenset[str]:
        """Those of all that a function calls, directly or not. See `marks.role_of`."""
        if self.item.is_function:
            return self.unit.roles(self.item)
        return frozenset(self.own_roles().union(*map(self.unit.roles_of_callee, set(self.calls()))))

    def is_wrapper(self) -> bool:
        """Whether a function is a thin wrapper of one OpenCL call, to be read at its call sites."""
        return len(body := self._body()) <= _LONGEST_WRAPPER and _has_one_role(body)


@lru_cache(maxsize=1024)
def _body_of(code: Expansion, start: int, end: int) -> str:
    return code.text[start:end].partition(")")[2]


@lru_cache(maxsize=1024)
def _has_one_role(body: str) -> bool:
    roles = [role_of(name) for name in _called_in(body)]
    found = [role for role in roles if role not in ("", "other")]
    return len(found or [role for role in roles if role]) <= 2 and len(set(found)) <= 1


@lru_cache(maxsize=1024)
def _called_in(text: str) -> list[str]:
    return re.findall(r"\b(\w++)\s*(?:<[^(){};]*>\s*)?\(", text)


class Unit:
    def __init__(self, path: str, text: str, search: HeaderSearch) -> None:
        self.main = host_source(path, text)
        suffix = os.path.splitext(path)[1]
        is_plain = suffix in (".h", ".inc") and not _CPLUSPLUS.search(self.main.bare)
        self.cplusplus = suffix not in (".c", ".m") and not is_plain
        self.directives = Directives(self.main, search, self.cplusplus)
        self.macros = self.directives.macros
        for name, _ in stringified(self.main.bare):
            if not self.macros.is_defined(name):  # its header was not found
                self.macros.define(HostSource("", _STRINGIFIES % name).chunks[0], True)
        self._search = search
        self._outlines = {
            source: source.outline(configuration.left_out())
            for source, configuration in self.directives.files.items()
        }
        self._declared = set[str]().union(*(each.by_name for each in self._outlines.values()))
        self.items = self._outlines[self.main].items
        self._parsed: dict[Item, list[Definition]] = {}
        self._found: dict[str, list[Item]] = {}
        self._roles: dict[Item, frozenset[str]] = {}
        self._siblings: dict[HostSource, Unit | None] = {}

    def candidates(self, name: str) -> list[Item]:
        if name not in self._found:
            outlines = self._outlines.values() if name in self._declared else ()
            self._found[name] = [i for o in outlines if name in o.by_name for i in o.by_name[name]]
        return self._found[name]

    def parsed(self, item: Item) -> list[Definition]:
        if item not in self._parsed:
            code = self._expanded(item)
            key = (code.text, tuple(code.strings), self.cplusplus)
            if key not in item.lowered:  # a header's item is parsed once in a run
                item.lowered[key] = self._lower(code)
            self._parsed[item] = [Definition(node, code, item, self) for node in item.lowered[key]]
        return self._parsed[item]

    def _expanded(self, item: Item) -> Expansion:
        directives = item.source.directives_in(item.start, item.end)
        is_plain = not directives and self.macros.keys().isdisjoint(item.words)
        if is_plain and item.plain_code:
            return item.plain_code
        code = Expansion(item, self.directives.files[item.source], self.macros)
        if is_plain:
            item.plain_code = code
        return code

    def _lower(self, code: Expansion) -> list[n.Statement]:
        if not self.cplusplus:
            from clcheck.host.c.lower_c import lower_c

            if (statements := lower_c(code)) is not None:
                return statements
        from clcheck.host.c.lower_cpp import lower_cpp

        return lower_cpp(code)

    def declarations(self, name: str) -> Iterator[Definition]:
        """All that items other than functions declare, of those items that may declare a name."""
        items = [item for item in self.candidates(name) if not item.is_function]
        for item in items[:_MOST_CANDIDATES]:
            yield from self.parsed(item)

    def function_items(self, name: str) -> list[Item]:
        return [item for item in self.candidates(name) if item.is_function]

    def functions(self, name: str) -> list[Definition]:
        found = (d for item in self.function_items(name) for d in self.parsed(item))
        return [d for d in found if isinstance(d.node, n.Function) and d.node.name.name == name]

    def defining_unit(self, name: str) -> "Unit | None":
        """`util.c`, if `util.h` declares the function and that file defines it."""
        for header in dict.fromkeys(item.source for item in self.candidates(name)):
            if header not in self._siblings:
                stem = os.path.abspath(os.path.splitext(header.path)[0])
                files = (self._search.load(stem + suffix) for suffix in _BODY_SUFFIXES)
                file = next(filter(None, files), None)
                is_other = file and file[0] != self.main.path
                self._siblings[header] = Unit(*file, self._search) if file and is_other else None
            sibling = self._siblings[header]
            if sibling and sibling.function_items(name):
                return sibling
        return None

    def undecided_parts(self) -> list[Range]:
        """The branches of `#if` between functions that were not read, but that a build may take."""
        others = (
            part for each in self.directives.files[self.main].undecided for part in each.others
        )
        return [part for part in others if not any(i.start < part[0] < i.end for i in self.items)]

    def is_assigned(self, name: str, source: HostSource) -> bool:
        """Whether a variable may change after its definition, which counts as one assignment."""
        lines = (line for each in {source, self.main} for line in _lines_with(each.bare, name))
        text = "".join(line for line in lines if not _ONLY_READS.search(line))
        word = re.escape(name)
        part = r"(?:\[[^\]]*\]\s*|\.\w+\s*)*"
        changed = (
            rf"\b{word}\b\s*{part}(?:[-+*/%|&^]?=(?!=)|\+\+|--|<<|>>=|\.(?:app|ins|res|push|cle))"
        )
        handed = rf"(?:(?<!&)&|\+\+|--|>>)\s*{word}\b"
        return len(re.findall(f"{changed}|{handed}", text)) > 1

    def roles(self, item: Item) -> frozenset[str]:
        """Those of all that it calls, directly or not. See `marks.role_of`."""
        if item not in self._roles:
            self._roles[item] = frozenset()  # against recursion
            roles = self.own_roles(item)
            for name in sorted(item.calls.difference(item.names)):
                roles |= self.roles_of_callee(name)
            self._roles[item] = frozenset(roles)
        return self._roles[item]

    def roles_of_callee(self, name: str) -> set[str]:
        """Of the functions and methods of that name."""
        roles = set(self._method_roles.get(name, ()))
        for callee in self.candidates(name):
            if callee.is_function and (callee.source is self.main or callee.source.calls_opencl):
                roles |= self.roles(callee)
        return roles

    @cached_property
    def _method_roles(self) -> dict[str, set[str]]:
        """By name, for the methods that are defined inside their classes."""
        calls: dict[str, set[str]] = {}
        roles: dict[str, set[str]] = {}
        for source, outline in self._outlines.items() if self.cplusplus else ():
            classes = (i for i in outline.items if source.calls_opencl and not i.is_function)
            for item in (item for item in classes if "{" in item.text and self.own_roles(item)):
                for method in _methods_in(self.parsed(item)):
                    assert isinstance(method.node, n.Function)
                    calls.setdefault(method.node.name.name, set()).update(method.calls())
                    roles.setdefault(method.node.name.name, set()).update(method.own_roles())
        for _ in range(_MOST_METHOD_DEPTH):
            for name, callees in calls.items():
                roles[name].update(*(roles[callee] for callee in callees & roles.keys()))
        return roles

    def matters(self, name: str) -> bool:
        """Whether a call of this name may bear on OpenCL, or builds a string."""
        return bool(role_of(name) or _BUILDS_STRING.search(name) or self.roles_of_callee(name))

    def makes_kernels(self, name: str, text: str) -> bool:
        """Whether a function is a constructor that may initialize a member as `blur(p, "blur")`."""
        classes = (item for item in self.candidates(name) if not item.is_function and '"' in text)
        return self.cplusplus and any(item.words & _KERNEL_CLASSES for item in classes)

    def own_roles(self, item: Item) -> set[str]:
        roles = {role_of(name) for name in item.calls.difference(item.names)}
        roles.update(role_of(name) for name in item.words & {*_KERNEL_CLASSES, "cl"})
        for name in self.macros.keys() & item.words:
            roles |= self.macros.roles(name)
        if item.is_function and any(self.makes_kernels(name, item.text) for name in item.names[:1]):
            roles.add("kernel")
        if _has_macro_option(item):
            roles.add("options")
        return roles - {""}


def _has_macro_option(item: Item) -> bool:
    """Outside a string, it is more likely a negated name such as `-DBL_MAX`."""
    found = _MACRO_OPTION.finditer(item.source.clean, item.start, item.end)
    return any(match[1] or item.source.bare[match.start()] == " " for match in found)


def _methods_in(definitions: list[Definition]) -> Iterator[Definition]:
    for definition in definitions:
        members = definition.node.members if isinstance(definition.node, n.Struct) else ()
        yield from (definition._replace(node=m) for m in members if isinstance(m, n.Function))


def _lines_with(text: str, word: str) -> Iterator[str]:
    at = text.find(word)
    while at >= 0:
        end = text.find("\n", at) % (len(text) + 1)
        yield text[text.rfind("\n", 0, at) + 1 : end + 1]
        at = text.find(word, end)
