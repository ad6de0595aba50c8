"""From a native call stack to the line of the host's source, through DWARF debug information."""

import os
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from typing import Any

from clcheck.doctor.executables import is_loader_name
from clcheck.findings import Span

# A call in one of these stands for the call of the wrapper.
_WRAPPERS = re.compile(
    r"^/usr/(local/)?(include|lib)/|/(CL|OpenCL|boost/compute|include/c\+\+)/"
    r"|/(opencl|cl2?)\.hpp$|/\.cargo/registry/|^/rustc/"
)
_INTERPRETER = re.compile(r"(lib)?python\d|_cl\.")


def source_line(frames: Iterable[tuple[str, int]]) -> Span | None:
    """Of the innermost frame, each a file and a return address, that is the application's own."""
    for file, address in frames:
        name = os.path.basename(file)
        if _INTERPRETER.match(name):
            break
        if file and not is_loader_name(name) and not name.startswith("_layer."):
            if found := _own_line(file, address - 1):  # the call is just before where it returns to
                return found
    return None


@cache
def _own_line(file: str, address: int) -> Span | None:
    try:
        for path, line in _Module.at(file).lines(address):
            if line and not _WRAPPERS.search(path) and os.path.isfile(path):
                return Span(path, line, 1, line, 1)
    except Exception:  # pyelftools raises anything on DWARF that it cannot read; a line is optional
        return None
    return None


class _Module:
    """An executable or a library."""

    def __init__(self, path: str) -> None:
        self._dwarf: Any = None
        self._units: dict[int, _Unit] = {}
        with open(path, "rb") as file:
            from elftools.elf.elffile import ELFFile

            elf = ELFFile(file)
            if elf.get_section_by_name(".debug_info"):
                self._dwarf = elf.get_dwarf_info(relocate_dwarf_sections=False, follow_links=False)

    @staticmethod
    @cache
    def at(path: str) -> "_Module":
        return _Module(path)

    def lines(self, address: int) -> Iterator[tuple[str, int]]:
        """The line at an address, and then the calls that it is inlined into, innermost first."""
        offset = self._unit_at(address) if self._dwarf else None
        if offset is not None:
            if offset not in self._units:
                self._units[offset] = _Unit(self._dwarf, self._dwarf.get_CU_at(offset))
            yield from self._units[offset].lines(address)

    def _unit_at(self, address: int) -> int | None:
        table = self._address_table
        found: int | None = table.cu_offset_at_addr(address) if table and table.entries else None
        if found is not None:
            return found
        return next((offset for offset, spans in self._extents if _covers(spans, address)), None)

    @cached_property
    def _address_table(self) -> Any:
        return self._dwarf.get_aranges()

    @cached_property
    def _extents(self) -> list[tuple[int, list[range]]]:
        """clang writes no table of addresses, so each unit is asked."""
        return [(unit.cu_offset, _extent(unit.get_top_DIE())) for unit in self._dwarf.iter_CUs()]


class _Unit:
    """One compilation unit."""

    def __init__(self, dwarf: Any, unit: Any) -> None:
        self._top = unit.get_top_DIE()
        self._program = dwarf.line_program_for_CU(unit)
        states = [entry.state for entry in self._program.get_entries() if entry.state]
        # Where one sequence ends and another starts, the start must come last.
        self._rows = sorted(states, key=lambda state: (state.address, not state.end_sequence))

    def lines(self, address: int) -> Iterator[tuple[str, int]]:
        at = bisect_right(self._rows, address, key=lambda state: state.address)
        if at and not (row := self._rows[at - 1]).end_sequence:
            yield self._path(row.file), row.line
        calls = [
            (
                self._path(die.attributes["DW_AT_call_file"].value),
                die.attributes["DW_AT_call_line"].value,
            )
            for die in self._scopes(address)
            if "DW_AT_call_file" in die.attributes
        ]
        yield from reversed(calls)

    def _scopes(self, address: int) -> Iterator[Any]:
        """The function at an address, and the blocks and inlined calls in it, outermost first."""
        scope = next((die for die, spans in self._functions if _covers(spans, address)), None)
        while scope:
            yield scope
            scope = next((d for d in scope.iter_children() if _covers(_extent(d), address)), None)

    @cached_property
    def _functions(self) -> list[tuple[Any, list[range]]]:
        return [(die, spans) for die in _definitions(self._top) if (spans := _extent(die))]

    def _path(self, number: int) -> str:
        header = self._program.header
        first = int(header.version < 5)  # older tables count from 1; folder 0 is then the unit's
        entry = header.file_entry[number - first]
        folder = (
            header.include_directory[entry.dir_index - first] if entry.dir_index >= first else b""
        )
        start = self._top.attributes.get("DW_AT_comp_dir")
        return os.path.normpath(
            os.fsdecode(os.path.join(start.value if start else b"", folder, entry.name))
        )


def _definitions(scope: Any) -> Iterator[Any]:
    for die in scope.iter_children():
        if die.tag == "DW_TAG_subprogram":
            yield die
        elif die.tag == "DW_TAG_namespace":
            name = die.attributes.get("DW_AT_name")
            if not name or name.value not in (b"std", b"__gnu_cxx"):  # large, and never the host's
                yield from _definitions(die)


def _covers(spans: list[range], address: int) -> bool:
    return any(address in span for span in spans)


def _extent(die: Any) -> list[range]:
    """The addresses of a unit, a function or a block."""
    low, high, ranges = map(die.attributes.get, ("DW_AT_low_pc", "DW_AT_high_pc", "DW_AT_ranges"))
    if low and high:
        is_address = high.form.startswith("DW_FORM_addr")
        return [range(low.value, high.value if is_address else low.value + high.value)]
    if not ranges:
        return []
    start = die.cu.get_top_DIE().attributes.get("DW_AT_low_pc")
    base, spans = start.value if start else 0, []
    for entry in die.dwarfinfo.range_lists().get_range_list_at_offset(ranges.value, die.cu):
        if hasattr(entry, "base_address"):
            base = entry.base_address
        else:
            origin = 0 if entry.is_absolute else base
            spans.append(range(origin + entry.begin_offset, origin + entry.end_offset))
    return spans
