"""The options that a program is checked with, from those of its hosts and those of the user."""

import os
import re
from collections.abc import Iterable

from clcheck.errors import ClcheckError
from clcheck.host.program_text import ProgramText
from clcheck.project.embedded.text import CLOSE, OPEN
from clcheck.project.options import STANDARD_FLAGS, combine, option_words, parse_options
from clcheck.project.paths import shown
from clcheck.project.program import PLACEHOLDER, Options

_HOLE = f"{OPEN}[^{CLOSE}]*{CLOSE}"


def read_options(text: str) -> tuple[Options, bool]:
    """An option string with holes in it, and whether each of its options is known by name."""
    try:
        words = list(option_words(re.sub(_HOLE, OPEN, text)))
    except ClcheckError:
        return Options(), False
    options, complete = Options(), True
    while words:
        word = words.pop(0)
        if word in ("-D", "-U", "-I") and words:
            word += words.pop(0)
        name, equals, value = word.partition("=")
        if word.startswith("-D") and equals and OPEN in value and OPEN not in name:
            word = f"{name}={PLACEHOLDER}{name[2:].partition('(')[0]}"
        if OPEN in word:
            complete = complete and word.startswith("-I")
            continue
        try:
            options = combine(options, parse_options(f"'{word}'" if "'" not in word else word))
        except ClcheckError:
            complete = False
    return options, complete


def is_symbol(value: str | None) -> bool:
    return value is not None and PLACEHOLDER in value


def _name(define: tuple[str, str | None]) -> str:
    return define[0].partition("(")[0]


def usable(options: Options, folders: Iterable[str]) -> Options:
    """Include folders are found from one of `folders`. Only standard flags suit every driver."""
    include_dirs = []
    for name in options.include_dirs:
        places = (os.path.join(folder, name) for folder in folders)
        include_dirs += [shown(place) for place in places if os.path.isdir(place)][:1]
    flags = tuple(flag for flag in options.flags if flag in STANDARD_FLAGS)
    return options._replace(include_dirs=tuple(include_dirs), flags=flags)


def that_matter(options: Options, text: ProgramText) -> Options:
    """Without the macros that a program does not name, so that like builds compare equal."""
    used = text.words.union(*(re.findall(r"\w+", value or "") for _, value in options.defines))
    defines = (define for define in options.defines if _name(define) in used)
    return Options(tuple(sorted(defines, key=_name)), std=options.std)


def common(builds: list[Options]) -> Options:
    """What all of several builds define. A macro with several values becomes a symbol."""
    first, *others = builds
    tables = [dict(other.defines) for other in others]
    defines = tuple(
        (name, value if all(t[name] == value for t in tables) else PLACEHOLDER + _name((name, "")))
        for name, value in first.defines
        if all(name in table for table in tables)
    )
    return first._replace(defines=defines)


def with_symbols(options: Options, mentioned: Iterable[str], text: ProgramText) -> Options:
    """A symbol for each macro that the host may pass, and whose value the program needs."""
    given = set(map(_name, options.defines))
    needed = (text.words - text.macros - text.switches) | text.defaults | text.demanded
    names = sorted(needed.intersection(mentioned) - given)
    return options._replace(defines=(*options.defines, *((n, PLACEHOLDER + n) for n in names)))


def under_users(host: Options, users: Options) -> Options:
    """The user's options win, but for `host-macros`, which only say that the host decides."""
    stated = set(map(_name, host.defines))
    defines = (d for d in users.defines if not (is_symbol(d[1]) and _name(d) in stated))
    return combine(host, users._replace(defines=tuple(defines)))


def contradict(host: Options, users: Options) -> bool:
    """Whether the user checks another build than the host makes."""
    stated = {name: value for name, value in host.defines if not is_symbol(value)}
    return any(not is_symbol(v) and stated.get(name, v) != v for name, v in users.defines)


def without_symbols(options: Options, names: set[str]) -> Options:
    defines = (d for d in options.defines if not (is_symbol(d[1]) and _name(d) in names))
    return options._replace(defines=tuple(defines))
