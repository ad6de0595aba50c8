"""The devices and programs of a recorded process."""

import os
import re
import struct
from collections import defaultdict
from typing import NamedTuple

from clcheck.findings import Span
from clcheck.project.launches import DeviceLimits
from clcheck.recorder.constants import error_name
from clcheck.recorder.hook.records import DEVICE_FACTS, PLATFORM_NAME
from clcheck.recording.model import Device, OpaqueProgram

_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*["<]([^">\n]*)[">].*\n?', re.MULTILINE)
_ONCE = re.compile(r"^[ \t]*#[ \t]*pragma[ \t]+once\b.*", re.MULTILINE)


class SubmittedBuild(NamedTuple):
    """What a driver was given. Equal builds are one program, whichever process made them."""

    text: str
    options: str
    folder: str  # the working folder
    device: Device | None
    linked: bool = False


class BuildLog(NamedTuple):
    text: str
    error: str | None
    device: Device


class BuildFacts:
    def __init__(self, span: Span | None) -> None:
        self.span = span
        self.logs: dict[BuildLog, None] = {}
        self.finished = False  # the driver came back from it


class Devices:
    def __init__(self) -> None:
        self._facts: dict[int, dict[str, bytes]] = defaultdict(dict)

    def note(self, device: int, query: int, answer: bytes) -> None:
        self._facts[device]["platform" if query == PLATFORM_NAME else DEVICE_FACTS[query]] = answer

    def _text(self, device: int, fact: str) -> str:
        return text_of(self._facts[device].get(fact, b"")).strip()

    def _number(self, device: int, fact: str) -> int | None:
        answer = self._facts[device].get(fact, b"")
        return (
            {4: struct.Struct("=I"), 8: struct.Struct("=Q")}[len(answer)].unpack(answer)[0]
            if len(answer) in (4, 8)
            else None
        )

    def device(self, handle: int) -> Device:
        names = ("name", "platform", "vendor", "version", "driver_version")
        name, platform, vendor, version, driver = (self._text(handle, fact) for fact in names)
        return Device(
            name,
            platform,
            vendor,
            version,
            driver,
            self._number(handle, "address_bits") or 64,
            tuple(sorted(self._text(handle, "extensions").split())),
            self._number(handle, "image_support") != 0,
            self._number(handle, "local_mem_size"),
            self._number(handle, "max_constant_buffer_size"),
            self._number(handle, "max_constant_args"),
            self._number(handle, "max_parameter_size"),
            self._number(handle, "max_work_group_size"),
        )

    def limits(self, handle: int) -> DeviceLimits:
        device = self.device(handle)
        sides = self._facts[handle].get("max_work_item_sizes", b"")
        sizes = tuple(size for (size,) in struct.iter_unpack("N", sides))[:3]
        return DeviceLimits(
            device.name, device.work_group_size, sizes, device.local_memory, device.constant_memory
        )


def text_of(data: bytes) -> str:
    """A driver reads no further than a NUL."""
    return data.partition(b"\0")[0].decode("utf-8-sig", "replace")


class ProgramObject:
    """A `cl_program`."""

    def __init__(self, opaque: OpaqueProgram | None = None) -> None:
        self.opaque = opaque
        self.text = ""
        self.inputs: list[SubmittedBuild | OpaqueProgram] = []  # of a link
        self._options, self._folder, self._compile_only = "", "", False
        self._span: Span | None = None
        self._headers: dict[str, str] = {}
        self._logs: list[BuildLog] = []
        self._built = False

    def begin_build(self, text: bytes, compile_only: bool, span: Span | None) -> None:
        options, _, folder = text.partition(b"\0")
        self._options, self._folder = text_of(options), os.fsdecode(folder)
        self._compile_only, self._span, self._built = compile_only, span, True
        self._headers, self._logs = {}, []

    def add_header(self, name: str, header: "ProgramObject") -> None:
        self._headers.setdefault(name, header.text)

    def add_log(self, log: bytes, error: int, device: Device) -> None:
        self._logs.append(BuildLog(text_of(log), error_name(error), device))

    def units(
        self, builds: dict[SubmittedBuild, BuildFacts]
    ) -> list[SubmittedBuild | OpaqueProgram]:
        """What was compiled for it. Each build is added to `builds`."""
        if self.opaque or not self._built:
            return [self.opaque] if self.opaque else self.inputs
        device = self._logs[0].device if self._logs else None
        text = _with_headers(self.text, self._headers, (), set()) if self._headers else self.text
        build = SubmittedBuild(text, self._options, self._folder, device, self._compile_only)
        facts = builds.setdefault(build, BuildFacts(self._span))
        facts.logs.update(dict.fromkeys(self._logs))
        facts.finished |= bool(self._logs)
        return [build]


def _with_headers(
    text: str, headers: dict[str, str], within: tuple[str, ...], once: set[str]
) -> str:
    """`clCompileProgram` takes headers that are in no file, so each is put where it is included."""

    def header(match: re.Match[str]) -> str:
        name = match[1]
        if name not in headers:
            return match[0]
        if name in within or name in once:
            return "\n"
        body, is_once = _ONCE.subn("", headers[name])
        once.update([name] * is_once)
        return _with_headers(body, headers, (*within, name), once) + "\n"

    return _INCLUDE.sub(header, text)


def unit_with(
    kernel: str, units: list[SubmittedBuild | OpaqueProgram]
) -> SubmittedBuild | OpaqueProgram:
    """Of the programs that were linked, the one that most likely defines a kernel."""

    def likelihood(unit: SubmittedBuild | OpaqueProgram) -> int:
        if isinstance(unit, OpaqueProgram):
            return 1
        defined = re.search(rf"\b{re.escape(kernel)}\s*\([^;{{]*\{{", unit.text)
        return 3 if defined else 2 * (kernel in unit.text + unit.options)

    return max(units, key=likelihood)
