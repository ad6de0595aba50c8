"""Arguments that are missing, left over, of the wrong type, or in each other's place."""

from collections.abc import Iterator
from itertools import combinations

from clcheck.checks.grouping import MOST_NOTES
from clcheck.checks.launch.calls import KernelCall
from clcheck.checks.launch.fit import has_name_of, misfit
from clcheck.checks.registry import Context, rule
from clcheck.project.host_numbers import equal, is_rounded_up
from clcheck.project.launches import Argument, Buffer, Launch
from clcheck.semantics import types as t
from clcheck.semantics.tree import Variable
from clcheck.syntax.problems import Problem


def _unset(call: KernelCall) -> list[Variable]:
    return [it for position, it in enumerate(call.parameters) if position not in call.arguments]


def _extra(call: KernelCall) -> list[Argument]:
    count = len(call.parameters)
    beyond = [it for position, it in sorted(call.arguments.items()) if not 0 <= position < count]
    return [it for it in beyond if not it.conditional] if call.all_parameters_known else []


def _agreement(call: KernelCall, arguments: list[Argument], parameters: list[Variable]) -> int:
    pairs = zip(arguments, parameters, strict=False)
    return sum(has_name_of(a, p) - 2 * bool(misfit(call, a, p)) for a, p in pairs)


def _shift(call: KernelCall) -> int | None:
    """The position at which arguments are missing or extra, if the rest then fit better.

    That is the usual fault: a parameter was added in the middle, and this caller was forgotten.
    """
    arguments = [call.arguments.get(position) for position in range(len(call.arguments))]
    given, wanted = [it for it in arguments if it], call.parameters
    gap = len(wanted) - len(given)
    if not gap or len(given) < len(arguments) or not call.all_parameters_known:
        return None

    def without(at: int) -> int:
        if gap > 0:
            return _agreement(call, given, wanted[:at] + wanted[at + gap :])
        return _agreement(call, given[:at] + given[at - gap :], wanted)

    end = min(len(given), len(wanted))
    best = max(range(end, -1, -1), key=without)
    return best if best < end else None


def _repeated(call: KernelCall) -> tuple[Argument, Argument, Variable] | None:
    """An index that was copied with its line: one position is set twice, and a neighbour never."""
    unset = _unset(call)
    for first in call.launch.arguments if unset else ():
        last = call.arguments[first.position]
        if first is last or first.error or (first.text and first.text == last.text):
            continue
        for near in (first.position + 1, first.position - 1):
            if 0 <= near < len(call.parameters) and call.parameters[near] in unset:
                left = call.parameters[near]
                named = has_name_of(first, left) or has_name_of(last, left)
                if named or call.launch.all_arguments_seen:
                    return first, last, left
    return None


def _missing(call: KernelCall) -> list[Variable]:
    unset, launch = _unset(call), call.launch
    if not unset or _repeated(call):
        return []
    at = _shift(call)
    if launch.all_arguments_seen and (launch.error or not call.ctx.program.host.recorded):
        return unset if at is None else call.parameters[at : at + len(unset)]
    if at is None:
        return []
    # The rest may be set elsewhere, but not if those that are seen fit only once they are moved.
    moved = call.parameters[:at] + call.parameters[at + len(unset) :]
    pairs = [(call.arguments[position], it) for position, it in enumerate(moved)]
    if any(misfit(call, *pair) for pair in call.pairs()) and not any(
        misfit(call, *pair) for pair in pairs
    ):
        return call.parameters[at : at + len(unset)] if len(unset) < len(pairs) else []
    return []


def is_aligned(call: KernelCall) -> bool:
    """False if a wrong count moves arguments along, so that each would be a finding of its own."""
    return not (_repeated(call) or (_shift(call) is not None and (_missing(call) or _extra(call))))


def _takes(call: KernelCall) -> str:
    count = len(call.parameters)
    return f"takes {count} argument{'s' * (count != 1)}"


@rule("missing-argument", KernelCall)
def missing_argument(call: KernelCall, ctx: Context) -> Iterator[Problem]:
    missing = _missing(call)
    if not missing:
        return
    first, *rest = missing
    count = f"the kernel {_takes(call)}, and the host sets {len(call.arguments) or 'none'}"
    others = f", nor for {len(rest)} more" if rest else ""
    help = "pass it, in the order of the kernel's parameters"
    if not call.arguments:
        help = "set the arguments on the same kernel object that is launched"
    errors = [call.launch.error, *(argument.error for argument in call.launch.arguments)]
    yield call.problem(
        first,
        f"no argument is set for {call.name(first)}{others}"
        + f": {count}" * call.all_parameters_known,
        help,
        None if call.launch.span else call.arguments.get(len(call.arguments) - 1),
        [(it, f"parameter `{it.name}` is not set either") for it in rest[:MOST_NOTES]],
        error=next(filter(None, errors), None),
    )


@rule("extra-argument", KernelCall)
def extra_argument(call: KernelCall, ctx: Context) -> Iterator[Problem]:
    if extra := _extra(call):
        at = _shift(call)
        argument = extra[0] if at is None else call.arguments[at]
        text = f" (`{argument.text}`)" if argument.text else ""
        yield call.problem(
            None,
            f"argument {argument.position}{text} has no parameter: kernel `{call.kernel.name}` "
            f"{_takes(call)}, and the host sets {len(call.arguments)}",
            "remove it, or add the parameter to the kernel",
            argument,
            error=extra[0].error,
        )


@rule("repeated-argument", KernelCall)
def repeated_argument(call: KernelCall, ctx: Context) -> Iterator[Problem]:
    if found := _repeated(call):
        first, last, left = found
        position = call.parameters.index(left)
        yield call.problem(
            left,
            f"argument {last.position} is set twice, and argument {position}, "
            f"{call.name(left)}, is not set",
            f"change one of the two indexes to {position}",
            last,
            [(first.span, "it is first set here")],
            error=call.launch.error,
        )


@rule("argument-mismatch", KernelCall)
def argument_mismatch(call: KernelCall, ctx: Context) -> Iterator[Problem]:
    wrong = [(a, p, found) for a, p in call.pairs() if (found := misfit(call, a, p))]
    if wrong and is_aligned(call):
        swapped = {it.position for pair in _swaps(call) for it, _ in pair}
        for argument, parameter, found in wrong:
            if argument.position not in swapped or argument.error:
                yield call.problem(
                    parameter,
                    f"{call.name(parameter)} {found.wanted}, but the host passes {found.given}",
                    found.help,
                    argument,
                    error=argument.error,
                    picture=found.picture,
                )


_Pair = tuple[Argument, Variable]


def _swaps(call: KernelCall) -> Iterator[tuple[_Pair, _Pair]]:
    strangers = [(a, p) for a, p in call.pairs() if a.text and not has_name_of(a, p)]
    for one, other in combinations(strangers, 2):
        crossed = has_name_of(one[0], other[1]) and has_name_of(other[0], one[1])
        if crossed and (misfit(call, *one) or not _may_be_meant(call, one, other)):
            yield one, other


def _may_be_meant(call: KernelCall, one: _Pair, other: _Pair) -> bool:
    """Whether a swap may be deliberate: ping-pong buffers, or the sizes of a transpose."""
    if isinstance(one[1].type, t.Pointer | t.Image):
        return not any(_reads_nothing(*pair) for pair in (one, other))
    if min(len(one[1].name), len(other[1].name)) == 1:
        return True  # `m` and `n`, as between row-major and column-major BLAS
    launches = call.ctx.program.host.launches
    if any("transpos" in launch.kernel.lower() for launch in launches):
        return True
    if any(_has_straight(it, one, other) for it in launches if it.kernel == call.kernel.name):
        return True
    # If the global size follows the swapped values too, the launch is consistent.
    values = call.integer(one[1]), call.integer(other[1])
    sizes, groups = call.launch.global_size or (), call.launch.local_size or (1, 1)
    covered = list(map(is_rounded_up, sizes, values, groups))
    return len(covered) == 2 and all(covered) and not equal(*values)


def _has_straight(launch: Launch, *pairs: _Pair) -> bool:
    there = [(launch.argument(argument.position), parameter) for argument, parameter in pairs]
    return all(argument and has_name_of(argument, parameter) for argument, parameter in there)


def _reads_nothing(argument: Argument, parameter: Variable) -> bool:
    is_input = isinstance(parameter.type, t.Pointer) and parameter.type.place & t.CONST
    return bool(is_input and isinstance(argument.value, Buffer) and argument.value.initialized == 0)


@rule("swapped-arguments", KernelCall)
def swapped_arguments(call: KernelCall, ctx: Context) -> Iterator[Problem]:
    for (first, one), (second, other) in _swaps(call):
        yield call.problem(
            one,
            f"`{first.text}` is passed for {call.name(one)}, "
            f"and `{second.text}` for `{other.name}`",
            "exchange the two arguments",
            first,
            [(other, f"parameter `{other.name}` is declared here"), (second.span, "the other one")],
        )
