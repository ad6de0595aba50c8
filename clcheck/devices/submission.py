"""A program as a driver is given it: one text, one option string and a working folder."""

import contextlib
import hashlib
import os
import re
from collections.abc import Iterator
from importlib.util import find_spec
from typing import NamedTuple

from clcheck.engine.optional_macros import BuildSearch
from clcheck.engine.session import Session
from clcheck.project.kernel_text import without_comments
from clcheck.project.paths import absolute
from clcheck.project.program import PLACEHOLDER, Program

# Drivers agree on how to split options only while these have no space, quote or backslash.
_PLAIN_DEFINE = re.compile(r"""[^\s"'\\]*""")
_PLAIN_PATH = re.compile(r"""[^\s"']*""")


class Submission(NamedTuple):
    program: Program
    prelude: str  # macros that an option cannot carry to every driver
    texts: tuple[str, ...]  # of the sources, each ending in a line break
    options: tuple[str, ...]
    folder: str
    include_dirs: dict[str, str]  # from the driver's name for a folder to the user's
    unknown: str = ""  # why it cannot be built without its host

    @property
    def text(self) -> str:
        return self.prelude + "".join(self.texts)

    @property
    def source_hash(self) -> str:
        return hashlib.sha256(self.text.encode("utf-8", "surrogateescape")).hexdigest()


def prepare(program: Program, scratch: str, session: Session | None = None) -> Submission:
    texts = tuple(_end_line(source.read()) for source in program.sources)
    options = [f"-cl-std={program.options.std}"] if program.options.std else []
    prelude, host_macros = "", []
    # The last word on a macro holds. `-U` is no OpenCL option: PoCL refuses it, and Mesa may crash.
    macros = {name.partition("(")[0]: (name, value) for name, value in program.options.defines}
    for name, value in macros.values():
        if value is None:
            prelude += f"#undef {name}\n"
        elif PLACEHOLDER in value:
            host_macros.append(name)
        elif _PLAIN_DEFINE.fullmatch(name + value):
            options.append(f"-D{name}={value}")
        else:
            prelude += f"#define {name} {' '.join(value.splitlines())}\n"

    own = [os.path.dirname(source.path) for source in program.sources]
    include_dirs: dict[str, str] = {}
    for folder in _searched(program, own, texts):
        if os.path.isdir(folder or "."):
            include_dirs.setdefault(_plain_name(absolute(folder), scratch), folder)
    options += [f"-I {d}" if _PLAIN_PATH.fullmatch(d) else f'-I "{d}"' for d in include_dirs]
    options += program.options.flags
    folder = os.path.abspath(own[0] if os.path.isdir(own[0]) else ".")
    unknown = _left_to_the_host(program, [prelude, *options, *texts], host_macros, session)
    return Submission(program, prelude, texts, tuple(options), folder, include_dirs, unknown)


def _left_to_the_host(
    program: Program, texts: list[str], host_macros: list[str], session: Session | None
) -> str:
    if any(PLACEHOLDER in text for text in texts):
        return "the source is a template, whose values only the host knows"
    if program.options.optional and not program.host.recorded:
        needed = BuildSearch(session or Session(), program).first().values
        host_macros = list(dict.fromkeys([*host_macros, *needed]))
    if not host_macros:
        return ""
    # The project's `host-macros` hold for all of its programs, and each uses only some.
    files = (session or Session()).parse(program).stream.files
    headers = (file.text for file in files.values())
    words = {
        word for text in (*texts, *headers) for word in re.findall(r"\w+", without_comments(text))
    }
    used = ", ".join(f"`{name}`" for name in host_macros if name in words)
    return used and f"only the host knows the value of {used}; give it with -D or in `defines`"


def _searched(program: Program, own: list[str], texts: tuple[str, ...]) -> Iterator[str]:
    """The folders in which `lint` looks for an include. A driver must be told of each."""
    includes = any("include" in text for text in texts)
    yield from own if includes else ()
    yield from program.options.include_dirs
    if includes:
        yield ""
    if any("pyopencl-" in text for text in texts) and (spec := find_spec("pyopencl")):
        yield os.path.join(os.path.dirname(spec.origin or ""), "cl")


def _end_line(text: str) -> str:
    return text if text.endswith("\n") else text + "\n"


def _plain_name(folder: str, scratch: str) -> str:
    """A name for the folder that needs no quotes, which PoCL 3 cannot read."""
    if _PLAIN_PATH.fullmatch(folder):
        return folder
    link = os.path.join(scratch, hashlib.sha256(os.fsencode(folder)).hexdigest()[:12])
    with contextlib.suppress(OSError):  # it is there already, or Windows allows this user no links
        os.symlink(folder, link, target_is_directory=True)
    return link if os.path.islink(link) else folder
