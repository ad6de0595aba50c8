"""The Python API, for projects that make their kernels as they run and check them in tests.

Faults in a kernel come back as findings. `ClcheckError` is raised only for a bad argument,
such as a command of which nothing can be recorded.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TypedDict, Unpack

from clcheck import output
from clcheck.catalogue import Selection, check_rule_name
from clcheck.engine.plan import Plan
from clcheck.engine.planner import empty_plan, make_plan, plan_for_texts
from clcheck.errors import ClcheckError
from clcheck.findings import Finding
from clcheck.project.launches import Launch
from clcheck.project.options import (
    combine,
    parse_define,
    parse_options,
    parse_requirement,
    parse_sizes,
    parse_sub_group_size,
    parse_version,
)
from clcheck.project.paths import KERNEL_SUFFIXES, missing, shown
from clcheck.project.program import Options
from clcheck.project.settings import Recipe, Request
from clcheck.result import Result

__all__ = [
    "ClcheckError",
    "Finding",
    "Result",
    "build",
    "contract",
    "lint",
    "lint_files",
    "render",
    "run",
]

Path = str | os.PathLike[str]
Names = str | Iterable[str]
Sizes = int | Sequence[int]


class RuleChoices(TypedDict, total=False):
    """The keyword arguments that choose rules."""

    select: Names
    extend_select: Names
    ignore: Names


class Choices(RuleChoices, total=False):
    """The keyword arguments that `lint`, `lint_files`, `contract` and `build` share."""

    options: Names  # as given to clBuildProgram, or a list as pyopencl takes
    defines: Mapping[str, object]
    include_dirs: Path | Iterable[Path]
    std: str
    targets: Names
    requires: Names
    local_size: Sizes
    num_groups: Sizes
    sub_group_size: int
    host_headers: Path | Iterable[Path]
    host_cflags: Names


def lint(
    source: str | Sequence[str],
    *,
    path: Path = "<source>",
    contracts: bool = False,
    **choices: Unpack[Choices],
) -> Result:
    """Check one program, given as text or as several texts to be joined.

    `path` names it in findings, and its folder is searched for includes; it need not exist.
    No configuration file, baseline or cache is used. With `contracts`, each kernel gets its own.
    """
    from clcheck.engine.project import lint_plan

    plan = _plan(source, path, choices)
    return plan.finish(lint_plan(plan, jobs=1, cache=False, contracts=contracts), linted=True)


def lint_files(
    *paths: Path,
    config: Path | None = None,
    recordings: Path | Iterable[Path] = (),
    jobs: int | None = 1,
    contracts: bool = False,
    **choices: Unpack[Choices],
) -> Result:
    """Do what `clcheck lint PATH...` does, with the project's configuration and baseline.

    A path may be a recording, to check only what it holds. `recordings` are as `--recording`.
    """
    from clcheck.engine.project import lint_plan

    request = _request(choices, config)._replace(recordings=_existing(recordings), jobs=jobs)
    plan = make_plan([os.fspath(path) for path in paths] or ["."], request)
    return plan.finish(lint_plan(plan, jobs=jobs, contracts=contracts), linted=True)


def run(
    command: Path | Sequence[Path],
    *,
    save: Path | None = None,
    config: Path | None = None,
    jobs: int | None = 1,
    contracts: bool = False,
    **choices: Unpack[RuleChoices],
) -> Result:
    """Do what `clcheck run -- COMMAND` does: record a command, and check what it did.

    `command` is a program and its arguments; no shell reads it. If it fails, `Result.failure`
    says how, and what it did until then is still checked. `save` keeps the recording.
    """
    from clcheck.destinations import check_destination, write_output
    from clcheck.recorder.process import describe_status
    from clcheck.recorder.session import capture
    from clcheck.recording.storage import RECORDING

    _refuse_unknown(choices, RuleChoices.__optional_keys__)
    words = [command] if isinstance(command, str | os.PathLike) else command
    is_list = isinstance(words, Sequence) and words
    if not is_list or not all(isinstance(word, str | os.PathLike) for word in words):
        raise ClcheckError("`command` must be a list of texts: a program and its arguments")
    file = None if save is None else os.fspath(save)
    if file is not None:  # before the command, whose run may be long
        check_destination(file, RECORDING)
        if not os.path.isdir(folder := os.path.dirname(os.path.abspath(file))):
            raise missing(folder, "folder")
    plan = empty_plan(_request_of_rules(choices, config))
    captured = capture([os.fspath(word) for word in words], plan, file)
    if file is not None:
        write_output(file, captured.saved, RECORDING)
    result = captured.check(jobs=jobs, contracts=contracts)
    if captured.status:
        result.failure = result.failure or f"the command {describe_status(captured.status)}"
    return result


def contract(
    source: str | Sequence[str], *, path: Path = "<source>", **choices: Unpack[Choices]
) -> Result:
    """What each kernel of one program needs from its host, in `Result.kernels[].contract`."""
    from clcheck.engine.project import contracts_of_plan

    return contracts_of_plan(_plan(source, path, choices), jobs=1, cache=False)


def build(
    source: str | Sequence[str],
    *,
    path: Path = "<source>",
    devices: Names = (),
    timeout: float | None = None,
    **choices: Unpack[Choices],
) -> Result:
    """Build one program on every device, or on those that `devices` match, as `--device` does.

    Drivers run in other processes, so one that crashes or hangs cannot take the caller with it.
    With no device, `Result.failure` says so.
    """
    from clcheck.devices import DEFAULT_TIMEOUT
    from clcheck.devices.builds import build_programs

    if timeout is not None and not timeout > 0:
        raise ClcheckError("`timeout` must be a number of seconds above 0")
    plan = _plan(source, path, choices)
    result = build_programs(
        plan.programs,
        device_filters=_names(devices),
        timeout=timeout or DEFAULT_TIMEOUT,
        selection=plan.selection,
    )
    return plan.finish(result)


def render(result: Result, format: str = "text") -> str:
    """A result as the command line prints it: in any `--format`, or as "html"."""
    formats = (*output.FORMATS, "html")
    if format not in formats:
        raise ClcheckError(f"there is no format `{format}`; choose from {', '.join(formats)}")
    return output.render(result, format)


def _plan(source: str | Sequence[str], path: Path, choices: Choices) -> Plan:
    texts = [source] if isinstance(source, str) else source
    if not isinstance(texts, Sequence) or not texts or not all(map(_is_source, texts)):
        raise ClcheckError("`source` must be text or a list of texts; `lint_files` takes paths")
    name = shown(os.fspath(path))
    names = [name] if len(texts) == 1 else [f"{name}#{n}" for n in range(1, len(texts) + 1)]
    return plan_for_texts(name, dict(zip(names, texts, strict=True)), _request(choices))


def _is_source(text: object) -> bool:
    return isinstance(text, str) and not (
        text.lower().endswith(KERNEL_SUFFIXES) and os.path.isfile(text)
    )


def _refuse_unknown(given: Iterable[str], known: frozenset[str]) -> None:
    if unknown := sorted(set(given) - known):
        raise TypeError(f"unexpected keyword argument {unknown[0]!r}")


def _request(choices: Choices, config: Path | None = None) -> Request:
    _refuse_unknown(choices, Choices.__optional_keys__)
    if not isinstance(choices.get("defines", {}), Mapping):
        raise ClcheckError("`defines` must be a dictionary; `options` takes `-D NAME=VALUE`")
    # `True` would otherwise reach the kernel as a name.
    defines = (
        parse_define(f"{name}={int(value) if isinstance(value, bool) else value}")
        for name, value in choices.get("defines", {}).items()
    )
    std = choices.get("std")
    own = Options(
        tuple(defines), _existing(choices.get("include_dirs", ())), std and parse_version(std)
    )
    launch = Launch(_sizes(choices.get("local_size")), _sizes(choices.get("num_groups")))
    if (lanes := choices.get("sub_group_size")) is not None:
        launch = launch._replace(sub_group_size=parse_sub_group_size(str(lanes)))
    recipe = Recipe(
        combine(parse_options(" ".join(_names(choices.get("options", ())))), own),
        _names(choices.get("targets", ())),
        tuple(map(parse_requirement, _names(choices.get("requires", ())))),
        (("*", launch),) if launch != Launch() else (),
        _existing(choices.get("host_headers", ())),
        host_cflags=parse_options(" ".join(_names(choices.get("host_cflags", ())))),
    )
    return _request_of_rules(choices, config)._replace(recipe=recipe)


def _request_of_rules(choices: RuleChoices, config: Path | None) -> Request:
    selection = Selection(
        _names(choices.get("select", ())),
        _names(choices.get("extend_select", ())),
        _names(choices.get("ignore", ())),
    )
    for name in (*selection.select, *selection.extend, *selection.ignore):
        check_rule_name(name)
    return Request(selection=selection, config=None if config is None else os.fspath(config))


def _names(given: Names) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given)


def _existing(given: Path | Iterable[Path]) -> tuple[str, ...]:
    listed = [given] if isinstance(given, str | os.PathLike) else given
    paths = tuple(os.fspath(path) for path in listed)
    for path in paths:
        if not os.path.exists(path):
            raise missing(path)
    return paths


def _sizes(given: Sizes | None) -> tuple[int, ...] | None:
    if given is None:
        return None
    return parse_sizes(",".join(map(str, given)) if isinstance(given, Iterable) else str(given))
