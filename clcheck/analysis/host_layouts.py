"""Pairs a program's shared types and enumerators with the host's, and words what differs."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import NamedTuple

from clcheck.analysis.shared_types import SharedTypes
from clcheck.findings import Span
from clcheck.host.structs.abis import titles
from clcheck.host.structs.compare import Difference, first_difference
from clcheck.host.structs.declared import Declared, HostEnumerator, HostType, one_of
from clcheck.host.structs.headers import Headers
from clcheck.host.structs.shapes import DeviceShapes, Open, TypeShape
from clcheck.semantics import types as t
from clcheck.semantics.tree import Enumerator
from clcheck.semantics.unit import Unit
from clcheck.syntax.problems import Problem, Where

_AFFIXES = ("cl", "ocl", "host", "device", "dev", "gpu", "t", "s", "h", "d", "dtype", "dt")


class Counterpart(NamedTuple):
    name: str
    shape: TypeShape
    difference: Difference | None


@dataclass
class Comparison:
    counterparts: dict[t.Struct, dict[str, Counterpart]] = field(default_factory=dict)  # by ABI
    agreed: set[t.Struct] = field(default_factory=set)  # on every ABI
    uncompared: dict[t.Struct, list[str]] = field(default_factory=dict)  # the ABIs
    needed: set[Span] = field(default_factory=set)  # of the host's types that were not laid out
    said: set[tuple[str, Difference]] = field(default_factory=set)  # with the ABI
    layouts: list[Problem] = field(default_factory=list)
    enumerators: list[Problem] = field(default_factory=list)
    skipped: list[Problem] = field(default_factory=list)


def compare_program(shapes: DeviceShapes, shared: SharedTypes, headers: Headers) -> Comparison:
    comparison = Comparison()
    outermost = {t.innermost(crossing.type) for crossing in shared.crossings}
    for struct in shared.structs:
        _compare_struct(struct, struct in outermost, shapes, headers, comparison)
    _compare_typedefs(shapes, shared, headers, comparison)
    _compare_enumerators(shapes.unit, headers, comparison)
    comparison.skipped += [
        Problem(span, f"part of a host header was not read: {why}", _DOUBT)
        for span, why in headers.doubts.items()
    ]
    return comparison


_DOUBT = "if a shared type needs them, give the host compiler's -D, -U and -I in `host-cflags`"
_PLAIN = "keep it a plain struct, and give the host compiler's -D, -U and -I in `host-cflags`"


def skipped_type(host: HostType) -> Problem:
    message = f"the host's `{host.name}` was not laid out: {host.shape}"
    return Problem(host.span, message, f"if a kernel shares it, {_PLAIN}")


def _not_compared(name: str, reasons: dict[str, HostType], abis: int) -> Iterator[Problem]:
    """A warning for each reason, since a type that was not compared must not pass."""
    groups: dict[HostType, list[str]] = {}
    for abi, host in reasons.items():
        groups.setdefault(host, []).append(abi)
    for host, which in groups.items():
        where = "" if len(which) == abis else f" for {titles(which)}"
        message = f"`{name}` was not compared with the host's `{host.name}`{where}: {host.shape}"
        yield Problem(host.span, message, _PLAIN, severity="warning")


def _compare_struct(
    struct: t.Struct, outermost: bool, shapes: DeviceShapes, headers: Headers, found: Comparison
) -> None:
    try:
        device = shapes.of(struct)
    except Open as error:
        message = f"`{struct}` was not compared with the host's: {error}"
        help = "pass the host's -D options"
        found.skipped.append(Problem(struct.start, message, help, severity="warning"))
        return
    assert device.span
    counterparts = found.counterparts[struct] = {}
    absent = []
    skipped = {}
    for abi, declared in headers.declared.items():
        host = _counterpart(shapes.names(struct), device, declared)
        if host is None:
            absent.append(abi)
        elif isinstance(host.shape, str):
            skipped[abi] = host
        else:
            difference = first_difference(device, host.shape, device.span, host.span)
            counterparts[abi] = Counterpart(host.name, host.shape, difference)
    found.skipped += _not_compared(device.name, skipped, len(headers.declared))
    found.needed.update(host.span for host in skipped.values())
    found.uncompared[struct] = [*skipped, *(absent if outermost else ())]
    if absent and outermost:  # an inner struct is compared as a part of the outer one
        where = "" if len(absent) == len(headers.declared) else f" for {titles(absent)}"
        message = f"`{device.name}` was not compared: the host headers have no such struct{where}"
        help = "add the header that declares it, or give it the same name on both sides"
        found.skipped.append(Problem(device.span, message, help, severity="warning"))
    differences = {abi: host.difference for abi, host in counterparts.items() if host.difference}
    # What differs inside a member has been said of that member's own struct.
    new = {abi: it for abi, it in differences.items() if (abi, it) not in found.said}
    found.said.update(new.items())
    if new:
        found.layouts.append(_mismatch(new, len(headers.declared)))
    elif not differences and len(counterparts) == len(headers.declared):
        found.agreed.add(struct)


@cache
def _core(name: str) -> str:
    """A name without the affixes by which projects tell one side's type from the other's."""
    words = [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name)]
    return "".join(word for word in words if word not in _AFFIXES) or name


@lru_cache(maxsize=16)
def _index(declared: Declared) -> dict[object, list[HostType]]:
    """The host's types, in order, by the core of their name and by the set of their members."""
    index: dict[object, list[HostType]] = {}
    for host in declared.types:
        index.setdefault(_core(host.name), []).append(host)
        if isinstance(host.shape, TypeShape):
            index.setdefault(frozenset(it.name for it in host.shape.members), []).append(host)
    return index


def _counterpart(names: list[str], device: TypeShape, declared: Declared) -> HostType | None:
    """The host's type of the same name; failing that, of a like name or with the same members."""
    members = {member.name for member in device.members}

    def common(host: HostType) -> int:
        theirs = () if isinstance(host.shape, str) else host.shape.members
        return sum(member.name in members for member in theirs)

    index = _index(declared)
    alike = [host for core in dict.fromkeys(map(_core, names)) for host in index.get(core, ())]
    candidates = [host for host in alike if host.name in names]
    if not candidates:
        candidates = [host for host in alike if isinstance(host.shape, str) or common(host)]
    if not candidates and len(members) > 1:
        twins = index.get(frozenset(members), [])
        # One struct may have several names.
        candidates = twins[-1:] if len({getattr(it.shape, "span", 0) for it in twins}) == 1 else []
    best = max(reversed(candidates), key=lambda host: (common(host), host.has_body), default=None)
    return best and one_of([host for host in index[_core(best.name)] if host.name == best.name])


def _compare_typedefs(
    shapes: DeviceShapes, shared: SharedTypes, headers: Headers, found: Comparison
) -> None:
    """Arguments such as `__global real *`, where the host has a `real` of its own."""
    for typedef in dict.fromkeys(crossing.typedef for crossing in shared.crossings):
        if not typedef or not typedef.specifiers or isinstance(typedef.type, t.Struct | t.Pointer):
            continue
        try:
            device = shapes.of(typedef.type)
        except Open:
            continue
        span = shapes.unit.stream.span(typedef)
        differences, skipped = {}, {}
        for abi, declared in headers.declared.items():
            alike = _index(declared).get(_core(typedef.name), [])
            named = [host for host in alike if host.name == typedef.name]
            if not named:
                continue
            host = one_of(named)
            if isinstance(host.shape, str):
                skipped[abi] = host
            elif difference := first_difference(device, host.shape, span, host.span):
                differences[abi] = difference._replace(owner=typedef.name)
        if differences:
            found.layouts.append(_mismatch(differences, len(headers.declared)))
        found.skipped += _not_compared(typedef.name, skipped, len(headers.declared))


def _mismatch(differences: dict[str, Difference], abis: int) -> Problem:
    groups: dict[Difference, list[str]] = {}
    for abi, difference in differences.items():
        groups.setdefault(difference._replace(picture=None), []).append(abi)

    def sentence(difference: Difference) -> str:
        which = groups[difference]
        return difference.sentence(
            "the host" if len(which) == abis > 1 else f"a {titles(which)} host"
        )

    first, *others = groups
    drawn = differences[groups[first][0]]
    notes: list[tuple[Where, str]] = [(first.host_span, "the host declares it here")]
    notes += [(difference.host_span, sentence(difference)) for difference in others]
    severity = None if len(differences) == abis else "warning"
    return Problem(
        first.device_span,
        sentence(first),
        drawn.remedy,
        notes,
        severity=severity,
        picture=drawn.picture,
    )


def _compare_enumerators(unit: Unit, headers: Headers, found: Comparison) -> None:
    """One finding for each enum, since one lost enumerator shifts all that follow."""
    differing: dict[t.Enum, dict[Enumerator, HostEnumerator]] = {}
    unknown: dict[t.Enum, HostEnumerator] = {}
    for declared in headers.declared.values():
        outermost = {
            host.name for host in declared.enumerators if not host.nested and not host.scoped
        }
        for host in declared.enumerators:
            ours = unit.names.get(host.name)
            if not isinstance(ours, Enumerator) or ours.value is None or not ours.start:
                continue
            same_enum = _core(host.enum or "") == _core(ours.enum.name.removeprefix("enum "))
            if not same_enum and (host.scoped or (host.nested and host.name in outermost)):
                continue  # another scope may well use the same word
            if host.value is None:
                unknown.setdefault(ours.enum, host)
            elif (host.value - ours.value) % (1 << 8 * max(ours.enum.size, 4)):
                differing.setdefault(ours.enum, {}).setdefault(ours, host)
    for pairs in differing.values():
        (ours, host), *others = pairs.items()
        notes: list[tuple[Where, str]] = [(host.span, "the host declares it here")]
        notes += [(other[0], _values(*other)) for other in others]
        help = "give the enumerators explicit values, or keep the enum in one header for both"
        found.enumerators.append(Problem(ours, f"enumerator {_values(ours, host)}", help, notes))
    for host in unknown.values():
        message = f"the host's value of `{host.name}` is not known, so it was not compared"
        found.skipped.append(Problem(host.span, message, _DOUBT))


def _values(ours: Enumerator, host: HostEnumerator) -> str:
    return f"`{ours.name}` is {ours.value} on the device, but {host.value} on the host"
