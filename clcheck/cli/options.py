"""The options that `lint`, `build`, `verify` and `layout` share, and what they amount to.

@click.command()
@shared_options
@format_option()
def verify(format: str, **shared: Any) -> None:
    plan = load_plan(shared)
    result = check(plan.programs, jobs=shared["jobs"], cache=shared["cache"])
    emit(plan.finish(result), format)
    exit_with(result, shared)
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn, TypeVar

import click

from clcheck.catalogue import FAMILIES, Selection, check_rule_name, rule_names
from clcheck.destinations import REPORT, OutputKind, check_destination
from clcheck.engine.plan import Plan
from clcheck.engine.planner import make_plan
from clcheck.errors import ClcheckError
from clcheck.files import decode
from clcheck.project.dialect import VERSIONS
from clcheck.project.launches import Launch
from clcheck.project.options import (
    combine,
    parse_define,
    parse_options,
    parse_sizes,
    parse_sub_group_size,
    parse_undefine,
    parse_version,
)
from clcheck.project.paths import STDIN, shown
from clcheck.project.program import Options
from clcheck.project.settings import Recipe, Request
from clcheck.result import Result

F = TypeVar("F", bound=Callable[..., Any])


def _complete(choices: Callable[[], Sequence[str]]) -> Callable[..., list[str]]:
    """Shell completion for the last item of a comma-separated list."""

    def complete(ctx: click.Context, param: click.Parameter, typed: str) -> list[str]:
        before, comma, last = typed.rpartition(",")
        return [before + comma + choice for choice in choices() if choice.startswith(last)]

    return complete


def _target_names() -> list[str]:
    from clcheck.project.targets import target_names

    return target_names()


def _rules_option(name: str, help: str) -> Callable[[F], F]:
    choices = _complete(lambda: (*rule_names(), *FAMILIES, "all"))
    return click.option(name, multiple=True, metavar="RULES", shell_complete=choices, help=help)


def shared_options(command: F) -> F:
    """Add PATH... and the shared options; the command takes them as `**shared`."""
    option = click.option
    decorators: list[Callable[[F], F]] = [
        click.argument("paths", nargs=-1, metavar="[PATH]...", type=click.Path(readable=False)),
        option("-D", "defines", multiple=True, metavar="NAME[=VALUE]", help="Define a macro."),
        option("-U", "undefines", multiple=True, metavar="NAME", help="Undefine a macro."),
        option(
            "-I",
            "include_dirs",
            multiple=True,
            type=click.Path(file_okay=False, exists=True),
            help="Search a folder for includes.",
        ),
        option(
            "--std",
            metavar="VERSION",
            shell_complete=_complete(lambda: tuple(VERSIONS)),
            help="The OpenCL C version, CL1.0 to CL3.1.  [default: CL1.2]",
        ),
        option(
            "--options", multiple=True, metavar="STRING", help="A clBuildProgram option string."
        ),
        option(
            "--target",
            "targets",
            multiple=True,
            metavar="NAME|FILE",
            shell_complete=_complete(_target_names),
            help="Check for a kind of device, or for a saved profile.  [default: portable]",
        ),
        option("--local-size", metavar="X[,Y[,Z]]", help="The size of a work-group."),
        option("--num-groups", metavar="X[,Y[,Z]]", help="The number of work-groups."),
        option("--sub-group-size", metavar="N", help="The size of a sub-group."),
        _rules_option("--select", "Run only these rules or families, comma-separated."),
        _rules_option("--extend-select", "Run these rules or families too."),
        _rules_option("--ignore", "Do not run these rules or families."),
        option(
            "--config",
            type=click.Path(dir_okay=False, readable=False),
            help="Use this configuration file in place of the nearest.",
        ),
        option("--isolated", is_flag=True, help="Use no configuration file."),
        option("--variant", multiple=True, metavar="NAME", help="Check only this variant."),
        option("--exclude", multiple=True, metavar="PATTERN", help="Leave out these paths."),
        option("--force-exclude", is_flag=True, help="Leave out excluded files even when named."),
        option(
            "--changed",
            is_flag=True,
            help="Take the paths as changed files, and check every program that they are part of.",
        ),
        option(
            "--baseline",
            type=click.Path(dir_okay=False, readable=False),
            help="Hide the findings that this file has accepted.",
        ),
        option("--no-baseline", is_flag=True, help="Show those findings too."),
        option("--no-hosts", is_flag=True, help="Do not look for host code, or read its calls."),
        option(
            "--recording",
            "recordings",
            multiple=True,
            type=click.Path(dir_okay=False, readable=False),
            help="Use the options and launches that `run --save` kept in this file.",
        ),
        option("--stdin-filename", metavar="PATH", help="The path that standard input stands for."),
        option("--shard", metavar="K/N", help="Check only the Kth of N equal shares of programs."),
        option("--exit-zero", is_flag=True, help="Exit with 0 despite findings; 2 stays 2."),
        option("--no-cache", "cache", flag_value=False, default=True, help="Use no cache."),
        option("-j", "--jobs", type=click.IntRange(1), metavar="N", help="Use up to N processes."),
    ]
    for decorator in reversed(decorators):
        command = decorator(command)
    return command


def checking_options(command: F) -> F:
    """Those of the shared options that choose rules, for a command that has its own programs."""
    wanted = {"select", "extend_select", "ignore", "config", "isolated", "baseline", "no_baseline"}
    wanted |= {"exit_zero", "cache", "jobs"}
    every = click.command("all")(shared_options(lambda: None)).params
    own = vars(command).setdefault("__click_params__", [])
    own += reversed([option for option in every if option.name in wanted])
    return command


def format_option(formats: Sequence[str] = ()) -> Callable[[F], F]:
    """`--format`, with every format of `clcheck.output` unless a command has fewer."""
    if not formats:
        from clcheck.output import FORMATS

        formats = tuple(FORMATS)
    return click.option(
        "--format",
        type=click.Choice(formats),
        default=formats[0],
        show_default=True,
        help="How to print the results.",
    )


def html_option(command: F) -> F:
    return output_option("--html", REPORT, "Write an HTML report too.")(command)


def output_option(name: str, kind: OutputKind, help: str) -> Callable[[F], F]:
    """An option that names a file to write, which `write_output` is then to do."""

    def check(ctx: click.Context, param: click.Parameter, path: str | None) -> str | None:
        if path and not ctx.resilient_parsing:
            check_destination(path, kind)
        return path

    path = click.Path(dir_okay=False, readable=False)
    return click.option(name, type=path, callback=check, help=help)


def load_plan(shared: dict[str, Any]) -> Plan:
    """The programs, the selection of rules and the settings that the shared options ask for."""
    return make_plan(*read_shared(shared))


def read_request(given: dict[str, Any]) -> Request:
    """What the `checking_options` ask for."""
    if given["config"] and given["isolated"]:
        raise ClcheckError("give --config or --isolated, not both")
    select, extend, ignore = (_rules(given[key]) for key in ("select", "extend_select", "ignore"))
    return Request(
        selection=Selection(select, extend, ignore),
        config=given["config"],
        isolated=given["isolated"],
        baseline=given["baseline"],
        use_baseline=not given["no_baseline"],
        cache=bool(given["cache"]),
        jobs=given["jobs"],
    )


def read_shared(shared: dict[str, Any]) -> tuple[list[str], Request, dict[str, str]]:
    """The paths, what is asked of them, and the text of standard input if it is one of them."""
    request = read_request(shared)._replace(
        recipe=_recipe(shared),
        variants=_items(shared["variant"]),
        excludes=shared["exclude"],
        force_exclude=shared["force_exclude"],
        changed=shared["changed"],
        shard=_shard(shared["shard"] or "1/1"),
        read_hosts=not shared["no_hosts"],
        recordings=shared["recordings"],
    )
    stdin_path = shared["stdin_filename"]
    paths = list(shared["paths"])
    # An empty list of changed files must not mean all of them.
    if not paths and (stdin_path or not request.changed):
        paths = ["-" if stdin_path else "."]
    texts = {}
    if "-" in paths:
        if sys.stdin is None:
            raise ClcheckError("standard input is closed")
        stdin_path = shown(stdin_path or STDIN)
        texts[stdin_path] = decode(sys.stdin.buffer.read(), "standard input")
        paths = [stdin_path if path == "-" else path for path in paths]
    elif stdin_path:
        raise ClcheckError("--stdin-filename names standard input, so give `-` or no path at all")
    return paths, request, texts


def exit_with(result: Result, shared: dict[str, Any]) -> NoReturn:
    status = result.exit_status
    sys.exit(0 if status == 1 and shared["exit_zero"] else status)


def _recipe(shared: dict[str, Any]) -> Recipe:
    own = Options(
        _defines(shared["defines"], shared["undefines"]),
        shared["include_dirs"],
        shared["std"] and parse_version(shared["std"]),
    )
    sizes = (shared[key] for key in ("local_size", "num_groups"))
    local_size, num_groups = (None if text is None else parse_sizes(text) for text in sizes)
    lanes = shared["sub_group_size"]
    sub_group_size = None if lanes is None else parse_sub_group_size(lanes)
    launch = Launch(local_size, num_groups, sub_group_size=sub_group_size)
    return Recipe(
        combine(parse_options(" ".join(shared["options"])), own),
        _items(shared["targets"]),
        launches=(("*", launch),) if launch != Launch() else (),
    )


def _defines(
    defines: Sequence[str], undefines: Sequence[str]
) -> tuple[tuple[str, str | None], ...]:
    """`-D` and `-U` in the order given, since the later of two for one macro wins."""
    queues: dict[str, Iterator[tuple[str, str | None]]]
    queues = {"defines": map(parse_define, defines), "undefines": map(parse_undefine, undefines)}
    order = ["defines"] * len(defines) + ["undefines"] * len(undefines)
    ctx = click.get_current_context()
    if defines and undefines and "arguments" in ctx.meta:
        # click hands over each option's values apart; only its parser knows how they interleave.
        _, _, seen = ctx.command.make_parser(ctx).parse_args(list(ctx.meta["arguments"]))
        order = [param.name for param in seen if param.name in queues]
    return tuple(next(queues[name]) for name in order)


def _items(lists: Sequence[str]) -> tuple[str, ...]:
    items = (item.strip() for text in lists for item in text.split(","))
    return tuple(dict.fromkeys(item for item in items if item))


def _rules(lists: Sequence[str]) -> tuple[str, ...]:
    names = _items(lists)
    if lists and not names:
        raise ClcheckError("the list of rules names no rule; `clcheck rules` lists them")
    for name in names:
        check_rule_name(name)
    return names


def _shard(text: str) -> tuple[int, int]:
    index, _, count = text.partition("/")
    if not (index.isdecimal() and count.isdecimal() and 1 <= int(index) <= int(count)):
        raise ClcheckError(f"`{text}` is not a shard: write K/N, with K from 1 to N")
    return int(index), int(count)
