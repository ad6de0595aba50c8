"""Build options: from a `clBuildProgram` option string, or from their separate parts."""

import re
from collections.abc import Iterator

from clcheck.catalogue import did_you_mean
from clcheck.errors import ClcheckError
from clcheck.project.dialect import VERSIONS
from clcheck.project.program import Options

# The specification's own. Vendors add more, so only a near miss of these is refused.
STANDARD_FLAGS = (
    "-cl-denorms-are-zero",
    "-cl-fast-relaxed-math",
    "-cl-finite-math-only",
    "-cl-fp32-correctly-rounded-divide-sqrt",
    "-cl-kernel-arg-info",
    "-cl-mad-enable",
    "-cl-no-signed-zeroes",  # as the specification long spelt it
    "-cl-no-signed-zeros",
    "-cl-no-subgroup-ifp",
    "-cl-opt-disable",
    "-cl-single-precision-constant",
    "-cl-strict-aliasing",
    "-cl-uniform-work-group-size",
    "-cl-unsafe-math-optimizations",
)


def parse_options(text: str) -> Options:
    """Take apart an option string. `-D`, `-U` and `-I` may be joined to their value or not."""
    defines: list[tuple[str, str | None]] = []
    include_dirs, flags, std = [], [], None
    words = option_words(text)
    for word in words:
        if word[:2] in ("-D", "-U", "-I"):
            value = word[2:] or next(words, "")
            if not value:
                raise ClcheckError(f"the build option `{word}` needs a value")
            if word[1] == "I":
                include_dirs.append(value)
            else:
                defines.append(parse_define(value) if word[1] == "D" else parse_undefine(value))
        elif word.startswith("-cl-std="):
            std = parse_version(word.partition("=")[2])
        elif word.startswith("-"):
            _refuse_typo(word)
            flags.append(word)
        elif flags:
            flags.append(word)  # the value of a vendor's option, as in `-mllvm VALUE`
        else:
            raise ClcheckError(f"`{word}` is not a build option; they start with `-`")
    return Options(tuple(defines), tuple(include_dirs), std, tuple(flags))


def option_words(text: str) -> Iterator[str]:
    """Split as drivers do. Unlike in a shell, `C:\\dir`, `#x` and `'a'` stay as they are."""
    if not text:
        return
    for word in re.findall(r"""'[^']*'(?!\S)|(?:\\"|"(?:\\"|[^"])*"|\S)+""", text):
        if len(word) > 1 and word[0] == word[-1] == "'":
            yield word[1:-1]
            continue
        pieces = word.split('\\"')
        if sum(piece.count('"') for piece in pieces) % 2:
            raise ClcheckError(f"the build option `{word}` has a quote that is not closed")
        yield '"'.join(piece.replace('"', "") for piece in pieces)


def _refuse_typo(flag: str) -> None:
    if flag in STANDARD_FLAGS or not flag.startswith("-cl-"):
        return
    from difflib import get_close_matches

    if near := get_close_matches(flag, STANDARD_FLAGS, n=1, cutoff=0.9):
        raise ClcheckError(f"there is no build option `{flag}`; did you mean `{near[0]}`?")


def parse_define(text: str) -> tuple[str, str]:
    """`N`, `N=4` or `F(x)=x+1`, as a name and a value."""
    name, equals, value = text.partition("=")
    plain, bracket, parameters = name.partition("(")
    if not _is_name(plain) or (bracket and not parameters.endswith(")")):
        raise ClcheckError(f"cannot define `{text}`: write NAME, NAME=VALUE or NAME(x)=VALUE")
    return name, value if equals else "1"


def parse_undefine(name: str) -> tuple[str, None]:
    if not _is_name(name):
        raise ClcheckError(f"cannot undefine `{name}`: it is not a macro's name")
    return name, None


def _is_name(text: str) -> bool:
    return text.replace("$", "_").isidentifier()


def parse_version(text: str) -> str:
    """`CL1.2`, `cl1.2` or `1.2`, as `CL1.2`."""
    version = "CL" + text.upper().removeprefix("CL")
    if version in VERSIONS:
        return version
    if "++" in version:
        raise ClcheckError(f"`{text}` is C++ for OpenCL, and clcheck reads only OpenCL C")
    raise ClcheckError(f"there is no OpenCL C version `{text}`; choose from {', '.join(VERSIONS)}")


def parse_sizes(text: str) -> tuple[int, ...]:
    """`X[,Y[,Z]]`, as a launch's sizes."""
    parts = [part.strip() for part in text.split(",")]
    if len(parts) > 3 or not all(p.isdecimal() and len(p) < 19 and int(p) for p in parts):
        raise ClcheckError(f"`{text}` is not a size: write one to three positive numbers, X,Y,Z")
    return tuple(map(int, parts))


def parse_sub_group_size(text: str) -> int:
    if not (text.isdecimal() and len(text) < 5 and 0 < int(text) <= 1024):
        raise ClcheckError(f"`{text}` is not a sub-group size: write one number from 1 to 1024")
    return int(text)


def parse_requirement(name: str) -> str:
    """Vendors have too many extensions to know them all, so theirs are taken on trust."""
    from clcheck.project import extensions

    known = tuple(extensions.known())
    if name.startswith("cl_") and not name.startswith("cl_khr_"):
        return name
    short = (full.removeprefix("cl_khr_").removeprefix(extensions.FEATURE) for full in known)
    names = (*known, *short)
    if name not in names:
        hint = did_you_mean(name, names) or "give a name such as `fp64` or `cl_khr_subgroups`"
        raise ClcheckError(f"there is no extension or feature `{name}`; {hint}")
    return name


def combine(base: Options, over: Options) -> Options:
    """Both sets of options. Where they disagree `over` wins, and its folders are searched first."""
    if not any(over):
        return base
    overridden = {name.partition("(")[0] for name, _ in over.defines}
    kept = tuple(item for item in base.defines if item[0].partition("(")[0] not in overridden)
    return Options(
        kept + over.defines,
        tuple(dict.fromkeys(over.include_dirs + base.include_dirs)),
        over.std or base.std,
        base.flags if base.flags == over.flags else base.flags + over.flags,
        tuple(dict.fromkeys(base.optional + over.optional)),
        tuple(dict.fromkeys(base.switches + over.switches)),
    )
