"""What a PE or ELF file needs and offers, read without running it."""

import os
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, BinaryIO, NamedTuple

from clcheck.doctor.api import is_opencl_function
from clcheck.errors import ClcheckError

_PE_MACHINES = {0x14C: "x86", 0x8664: "x86-64", 0x1C4: "Arm", 0xAA64: "Arm"}
_ELF_MACHINES = {"EM_386": "x86", "EM_X86_64": "x86-64", "EM_ARM": "Arm", "EM_AARCH64": "Arm"}
_MACH_O = (b"\xcf\xfa\xed\xfe", b"\xce\xfa\xed\xfe", b"\xca\xfe\xba\xbe")


class Import(NamedTuple):
    name: str  # "#12" for an import by number
    version: str | None = None  # of an ELF symbol: OPENCL_2.0
    binding: str = "start"  # start; delayed, bound at the first call; or weak, and so optional


@dataclass
class Executable:
    path: str
    format: str  # PE or ELF
    bits: int
    machine: str
    needed: list[str] = field(default_factory=list)
    delayed: list[str] = field(default_factory=list)
    rpath: list[str] = field(default_factory=list)
    runpath: list[str] = field(default_factory=list)
    imports: list[Import] = field(default_factory=list)  # of OpenCL only
    exports: dict[str, set[str]] = field(default_factory=dict)  # each with its symbol versions
    versions: set[str] = field(default_factory=set)  # the symbol versions that it defines
    file_version: str | None = None

    @property
    def architecture(self) -> str:
        return f"{self.bits}-bit {self.machine}"

    def can_load(self, library: "Executable") -> bool:
        # System libraries of Windows on Arm hold code for x86-64 programs too.
        hybrid = self.format == "PE" and (self.machine, library.machine) == ("x86-64", "Arm")
        same = (self.format, self.bits) == (library.format, library.bits)
        return same and (self.machine == library.machine or hybrid)


def is_loader_name(name: str) -> bool:
    """Wheels rename the libraries that they bundle, adding a hash."""
    pattern = r"(lib)?opencl(-[0-9a-f]{8,})?\.(dll|so[.\d]*)"
    return bool(re.fullmatch(pattern, os.path.basename(name), re.IGNORECASE))


def read_executable(path: str, *, exports: bool = False) -> Executable:
    """The exports and the version of a PE file are read only on request."""
    if os.path.exists(path) and not os.path.isfile(path):
        raise ClcheckError(f"{path} is not a regular file")
    try:
        with open(path, "rb") as file:
            magic = file.read(4)
            try:
                if magic == b"\x7fELF":
                    return _read_elf(path, file)
                if magic[:2] == b"MZ":
                    return _read_pe(path, exports)
            except Exception as error:  # on a damaged file, both libraries raise all kinds
                raise ClcheckError(f"{path} is damaged: {error}") from error
    except OSError as error:
        raise ClcheckError(f"cannot read {path}: {error.strerror}") from error
    if magic in _MACH_O:
        raise ClcheckError(f"{path} is a macOS file; only PE and ELF files can be read")
    if magic[:2] == b"#!":
        raise ClcheckError(f"{path} is a script; name the program that it starts")
    raise ClcheckError(f"{path} is neither a PE (Windows) nor an ELF (Linux) file")


def try_executable(path: str | None, *, exports: bool = False) -> Executable | None:
    try:
        return read_executable(path, exports=exports) if path else None
    except ClcheckError:
        return None


def _read_pe(path: str, exports: bool) -> Executable:
    import pefile

    # At its own limit, which a large program reaches, pefile drops the other imports silently.
    pefile.MAX_IMPORT_SYMBOLS = 1 << 20
    with pefile.PE(path, fast_load=True, max_symbol_exports=1 << 16) as pe:
        ends = [s.PointerToRawData + s.SizeOfRawData for s in pe.sections if s.SizeOfRawData]
        complete = len(pe.sections) == pe.FILE_HEADER.NumberOfSections
        # The padding of the last section is optional.
        if not complete or max(ends, default=0) - os.path.getsize(path) >= 512:
            raise ValueError("it is cut short")
        # A large program's exports and resources take seconds, and only a loader's matter.
        tables = ["IMPORT", "DELAY_IMPORT", *(["EXPORT", "RESOURCE"] if exports else [])]
        pe.parse_data_directories(
            [pefile.DIRECTORY_ENTRY[f"IMAGE_DIRECTORY_ENTRY_{table}"] for table in tables]
        )
        machine = pe.FILE_HEADER.Machine
        bits = 64 if pe.PE_TYPE == pefile.OPTIONAL_HEADER_MAGIC_PE_PLUS else 32
        found = Executable(path, "PE", bits, _PE_MACHINES.get(machine, hex(machine)))
        for table, libraries, binding in (
            ("IMPORT", found.needed, "start"),
            ("DELAY_IMPORT", found.delayed, "delayed"),
        ):
            for entry in getattr(pe, f"DIRECTORY_ENTRY_{table}", ()):
                libraries.append(entry.dll.decode("latin-1"))
                if is_loader_name(libraries[-1]):
                    found.imports += [Import(_pe_name(i), None, binding) for i in entry.imports]
        if hasattr(pe, "DIRECTORY_ENTRY_EXPORT"):
            for symbol in pe.DIRECTORY_ENTRY_EXPORT.symbols:
                found.exports |= {_pe_name(symbol): set(), f"#{symbol.ordinal}": set()}
        for info in getattr(pe, "VS_FIXEDFILEINFO", ()):
            parts = (*divmod(info.FileVersionMS, 1 << 16), *divmod(info.FileVersionLS, 1 << 16))
            found.file_version = ".".join(map(str, parts))
        return found


def _pe_name(symbol: Any) -> str:
    return str(symbol.name.decode("latin-1")) if symbol.name else f"#{symbol.ordinal}"


def _read_elf(path: str, file: BinaryIO) -> Executable:
    from elftools.elf.elffile import ELFFile

    elf: Any = ELFFile(file)
    machine = str(elf["e_machine"])
    found = Executable(path, "ELF", elf.elfclass, _ELF_MACHINES.get(machine, machine))
    if elf["e_type"] not in ("ET_EXEC", "ET_DYN"):
        raise ValueError("it is not a linked program or library")
    for segment in elf.iter_segments("PT_DYNAMIC"):
        for tag in segment.iter_tags():
            if tag["d_tag"] == "DT_NEEDED":
                found.needed.append(tag.needed)
            elif tag["d_tag"] == "DT_RPATH":
                found.rpath += tag.rpath.split(":")
            elif tag["d_tag"] == "DT_RUNPATH":
                found.runpath += tag.runpath.split(":")
        _read_elf_symbols(elf, segment, found)
    return found


def _read_elf_symbols(elf: Any, segment: Any, found: Executable) -> None:
    version_names: dict[int, str] = {}
    for section in elf.iter_sections("SHT_GNU_verneed"):
        for entry, needs in section.iter_versions():
            version_names |= {need["vna_other"]: need.name for need in needs}
            if not entry["vn_next"]:  # as the linker does: a damaged count would never end
                break
    for section in elf.iter_sections("SHT_GNU_verdef"):
        for definition, names in section.iter_versions():
            if definition["vd_ndx"] > 1:  # the first is the file's own name
                version_names[definition["vd_ndx"]] = name = next(names).name
                found.versions.add(name)
            if not definition["vd_next"]:
                break
    versions = next(elf.iter_sections("SHT_GNU_versym"), None)
    for index, symbol in _cl_symbols(elf, segment):
        if not re.match("cl[A-Z]", symbol.name):
            continue
        number = versions.get_symbol(index)["ndx"] if versions else None
        version = version_names.get(number & 0x7FFF) if isinstance(number, int) else None
        if symbol["st_shndx"] != "SHN_UNDEF":
            found.exports.setdefault(symbol.name, set()).update([version] if version else [])
        elif is_opencl_function(symbol.name) or (version or "").startswith("OPENCL_"):
            weak = symbol["st_info"]["bind"] == "STB_WEAK"
            found.imports.append(Import(symbol.name, version, "weak" if weak else "start"))


def _cl_symbols(elf: Any, segment: Any) -> Iterator[tuple[int, Any]]:
    table = next(elf.iter_sections("SHT_DYNSYM"), None)
    if table is None:  # stripped of its section headers
        yield from enumerate(segment.iter_symbols())
        return
    # Decoding every symbol of a large program takes seconds, so look at the names first.
    names = table.stringtable.data()
    layout = f"{'<' if elf.little_endian else '>'}I{table['sh_entsize'] - 4}x"
    for index, (offset,) in enumerate(struct.iter_unpack(layout, table.data())):
        if names.startswith(b"cl", offset):
            yield index, table.get_symbol(index)
