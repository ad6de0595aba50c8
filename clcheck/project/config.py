"""Reading `clcheck.toml`, or `[tool.clcheck]` in `pyproject.toml`."""

import os
from collections.abc import Callable
from functools import partial

from clcheck.catalogue import Selection, check_rule_name
from clcheck.errors import ClcheckError
from clcheck.findings import SEVERITIES
from clcheck.project.launches import Launch
from clcheck.project.options import (
    combine,
    parse_define,
    parse_options,
    parse_requirement,
    parse_sizes,
    parse_sub_group_size,
    parse_undefine,
    parse_version,
)
from clcheck.project.paths import KERNEL_SUFFIXES, absolute, missing, shown
from clcheck.project.patterns import Glob, Ignores, any_case, expand_braces, ignore_lines
from clcheck.project.program import PLACEHOLDER, Options
from clcheck.project.settings import Entries, Entry, Recipe, Settings, Variants, override
from clcheck.project.tables import TomlTable, choose, kind_of
from clcheck.project.targets import target_names

LAUNCH_KEYS = ("local-size", "num-groups", "sub-group-size", "assume")
RECIPE_KEYS = (
    "std",
    "defines",
    "undefines",
    "host-macros",
    "optional-macros",
    "switches",
    "include-dirs",
    "options",
    "targets",
    "requires",
    "prepend",
    "strip-includes",
    "placeholders",
    "host-headers",
    "host-cflags",
    "kernels",
    *LAUNCH_KEYS,
)
ENTRY_KEYS = ("files", "sources", "name", "variants")
TOP_KEYS = (
    "extend",
    "select",
    "extend-select",
    "ignore",
    "severity",
    "per-file-ignores",
    "exclude",
    "respect-gitignore",
    "read-hosts",
    "baseline",
    "recordings",
    "variants",
    "programs",
)


def load_settings(path: str, extending: tuple[str, ...] = ()) -> Settings | None:
    """The settings in a file, or None for a `pyproject.toml` that has none."""
    path = os.path.abspath(path)
    table = TomlTable.load(path)
    if os.path.basename(path) == "pyproject.toml" or list(table.data) == ["tool"]:
        if "clcheck" not in table.table("tool").data:
            return None
        table = table.table("tool").table("clcheck")
    return read_settings(table, extending)


def read_settings(table: TomlTable, extending: tuple[str, ...] = ()) -> Settings:
    path = table.file
    table.allow(TOP_KEYS + RECIPE_KEYS)
    base = _extended(table, (*extending, os.path.realpath(path)))
    variants = tuple(dict(base.variants + _variants(table.table("variants"))).items())
    select, extend, ignore = (table.each(k, _rule) for k in ("select", "extend-select", "ignore"))
    selection = Selection(select, extend, ignore)
    severity, per_file = table.table("severity"), table.table("per-file-ignores")
    gitignore, baseline = table.get("respect-gitignore", bool), _one(table, "baseline")
    hosts = table.get("read-hosts", bool)
    return Settings(
        path,
        override(base.selection, selection),
        base.recipe.under(_recipe(table)),
        variants,
        Entries((*base.entries, *(_entry(entry, variants) for entry in table.tables("programs")))),
        base.severities + tuple(_severity(severity, rule) for rule in severity.data),
        base.per_file_ignores
        + tuple(
            (_ignores(per_file, key, [key]), per_file.each(key, _rule)) for key in per_file.data
        ),
        (*base.excludes, _ignores(table, "exclude", table.strings("exclude"))),
        base.respect_gitignore if gitignore is None else gitignore,
        _absolute(table, baseline) if baseline else base.baseline,
        (base.path, *base.extended) if base.path else (),
        read_hosts=base.read_hosts if hosts is None else hosts,
        recordings=(*base.recordings, *(_absolute(table, n) for n in table.strings("recordings"))),
    )


def require_settings(path: str, extending: tuple[str, ...] = ()) -> Settings:
    if not os.path.exists(path):
        raise missing(path, "file")
    settings = load_settings(path, extending)
    if settings is None:
        raise ClcheckError(f"{shown(path)} has no [tool.clcheck] table")
    return settings


def _extended(table: TomlTable, extending: tuple[str, ...]) -> Settings:
    name = _one(table, "extend")
    if name is None:
        return Settings()
    path = table.parse("extend", _existing(table, "file"), name)
    if os.path.realpath(path) in extending:
        raise table.error("extend", f"{path} would extend itself")
    return require_settings(path, extending)


def _one(table: TomlTable, key: str) -> str | None:
    return None if table.get(key, str) is None else table.strings(key)[0]


def _rule(name: str) -> str:
    check_rule_name(name)
    return name


def _severity(table: TomlTable, rule: str) -> tuple[str, str]:
    table.parse(rule, _rule, rule)
    level = table.get(rule, str) or ""
    if level in ("off", "ignore"):
        raise table.error(rule, "to turn a rule off, list it in `ignore`")
    return rule, table.parse(rule, lambda word: choose(word, SEVERITIES, "severity"), level)


def _ignores(table: TomlTable, key: str, patterns: list[str]) -> Ignores:
    lines = [line for pattern in patterns for line in table.parse(key, ignore_lines, pattern)]
    return Ignores(table.folder, lines)


def _entry(table: TomlTable, shared: Variants) -> Entry:
    table.allow(ENTRY_KEYS + RECIPE_KEYS, TOP_KEYS)
    files = [glob for globs in table.each("files", _globs(table)) for glob in globs]
    sources = tuple(map(os.path.abspath, _files(table, "sources")))
    if bool(files) == bool(sources):
        raise table.error(
            "", "give either `files` (each is a program) or `sources` (joined into one program)"
        )
    if files and "name" in table.data:
        raise table.error("name", "only `sources` take a name; each of `files` goes by its path")
    variants = None
    if isinstance(table.data.get("variants"), dict):
        variants = _variants(table.table("variants"))
    elif "variants" in table.data:
        known = dict(shared)
        names = table.each("variants", lambda name: choose(name, known, "variant"))
        variants = tuple((name, known[name]) for name in dict.fromkeys(names))
    listed = frozenset(glob.base for glob in files if not glob.rest)
    globs = tuple(glob for glob in files if glob.rest)
    name = _one(table, "name")
    return Entry(table.where(), listed, globs, sources, name, _recipe(table), variants)


def _variants(table: TomlTable) -> Variants:
    variants = []
    for name in table.data:
        variant = table.table(name)
        variant.allow(RECIPE_KEYS, TOP_KEYS)
        variants.append((name, _recipe(variant)))
    return tuple(variants)


def _recipe(table: TomlTable) -> Recipe:
    kernels, placeholders = table.table("kernels"), table.table("placeholders")
    launches = [("*", _launch(table))]
    for name in kernels.data:
        kernels.table(name).allow(LAUNCH_KEYS, TOP_KEYS)
        launches.append((name, _launch(kernels.table(name))))
    return Recipe(
        _options(table),
        table.each("targets", lambda name: _target(table, name)),
        table.each("requires", parse_requirement),
        tuple((name, launch) for name, launch in launches if launch != Launch()),
        _files(table, "host-headers"),
        _files(table, "prepend"),
        tuple((name, _scalar(placeholders, name)) for name in placeholders.data),
        table.get("strip-includes", bool),
        host_cflags=_written_options(table, "host-cflags"),
    )


def _written_options(table: TomlTable, key: str) -> Options:
    written = table.parse(key, parse_options, " ".join(table.strings(key)))
    folder = _existing(table, "folder")
    folders = tuple(table.parse(key, folder, name) for name in written.include_dirs)
    return written._replace(include_dirs=folders)


def _options(table: TomlTable) -> Options:
    written = _written_options(table, "options")
    folder = _existing(table, "folder")
    unknown = [(name, PLACEHOLDER + name) for name, _ in table.each("host-macros", parse_undefine)]
    std = _scalar(table, "std") if "std" in table.data else None
    own = Options(
        (*unknown, *_defines(table), *table.each("undefines", parse_undefine)),
        table.each("include-dirs", folder),
        None if std is None else table.parse("std", parse_version, std),
        optional=tuple(name for name, _ in table.each("optional-macros", parse_undefine)),
        switches=tuple(name for name, _ in table.each("switches", parse_undefine)),
    )
    return combine(written, own)


def _defines(table: TomlTable) -> list[tuple[str, str | None]]:
    """`["A", "B=2"]`, or `{A = true, B = 2}`, in which `false` undefines."""
    if not isinstance(table.data.get("defines"), dict):
        return list(table.each("defines", parse_define))
    defines = table.table("defines")
    return [
        defines.parse(name, parse_undefine, name)
        if value is False
        else defines.parse(name, parse_define, f"{name}={_scalar(defines, name)}")
        for name, value in defines.data.items()
    ]


def _scalar(table: TomlTable, key: str) -> str:
    value = table.data[key]
    return table.strings(key)[0] if isinstance(value, str) else _number(table, key, value)


def _number(table: TomlTable, key: str, value: object) -> str:
    if isinstance(value, float):
        return str(value)
    if not isinstance(value, int):
        raise table.error(key, f"it must be a string or a number, not {kind_of(value)}")
    if value.bit_length() > 64:
        raise table.error(key, "the number is too large")
    return str(int(value))


def _launch(table: TomlTable) -> Launch:
    def sizes(key: str) -> tuple[int, ...] | None:
        if key not in table.data:
            return None
        value = table.data[key]
        items = value if isinstance(value, list) else [value]
        text = ",".join(n if isinstance(n, str) else _number(table, key, n) for n in items)
        return table.parse(key, parse_sizes, text)

    key, sub_group_size = "sub-group-size", None
    if key in table.data:
        text = _number(table, key, table.data[key])
        sub_group_size = table.parse(key, parse_sub_group_size, text)
    launch = Launch(sizes("local-size"), sizes("num-groups"), sub_group_size=sub_group_size)
    return launch._replace(assumptions=tuple(" ".join(x.split()) for x in table.strings("assume")))


def _target(table: TomlTable, name: str) -> str:
    if name.endswith(".json") or os.path.isfile(_absolute(table, name)):
        return _existing(table, "file")(name)
    return choose(name.lower(), target_names(), "target")


def _absolute(table: TomlTable, name: str) -> str:
    return absolute(os.path.join(table.folder, name.replace("\\", "/")))


def _existing(table: TomlTable, what: str) -> Callable[[str], str]:
    def existing(name: str) -> str:
        path = _absolute(table, name)
        if not (os.path.isdir if what == "folder" else os.path.isfile)(path):
            raise missing(path, what)
        return shown(path)

    return existing


def _globs(table: TomlTable) -> Callable[[str], list[Glob]]:
    def globs(pattern: str) -> list[Glob]:
        found = []
        for text in expand_braces(pattern.replace("\\", "/")):
            path = _absolute(table, text)
            glob = (
                Glob(path, ())
                if os.path.exists(path)
                else Glob.parse(partial(_absolute, table), text)
            )
            if not os.path.exists(glob.base):
                raise missing(glob.base)
            if not glob.rest and os.path.isdir(glob.base):
                found += [Glob(glob.base, ("**", any_case(f"*{it}"))) for it in KERNEL_SUFFIXES]
            else:
                found.append(glob)
        return found

    return globs


def _files(table: TomlTable, key: str) -> tuple[str, ...]:
    """Files in the order written; those of one wildcard in the order of their names."""
    return tuple(
        path for paths in table.each(key, lambda text: _expand(table, text)) for path in paths
    )


def _expand(table: TomlTable, pattern: str) -> list[str]:
    found = []
    for text in expand_braces(pattern.replace("\\", "/")):
        if os.path.exists(_absolute(table, text)) or not set(text) & set("*?["):
            found.append(_existing(table, "file")(text))
            continue
        from glob import glob

        names = sorted(glob(text, root_dir=table.folder, recursive=True))
        paths = [path for name in names if os.path.isfile(path := _absolute(table, name))]
        if not paths:
            raise ClcheckError(f"no file matches `{text}`")
        found += map(shown, paths)
    return found
