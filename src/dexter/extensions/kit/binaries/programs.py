"""What LIEF finds in each format, in one shape."""

from collections.abc import Iterable, Iterator
from typing import Any

import lief
from msgspec import Struct

from dexter.extensions.kit.binaries.layout import Format
from dexter.system.errors import InputError

_ARCHITECTURES = {"amd64": "x86_64", "i386": "x86", "aarch64": "arm64"}
_PE_MACHINES = {0x14C: "x86", 0x1C4: "armnt", 0x8664: "x86_64", 0xAA64: "arm64"}
_DOTNET_SYSTEMS = {"Linux": 0x7B79, "macOS": 0x4644}
"""Precompiled .NET code for another system has its machine's number XORed with one of these."""
_FOREIGN = {
    str(machine ^ mask): f"{name} ({system})"
    for machine, name in _PE_MACHINES.items()
    for system, mask in _DOTNET_SYSTEMS.items()
}
_ARM64E, _X86_64H = 2, 8
_SUBTYPES = {("arm64", _ARM64E): "arm64e", ("x86_64", _X86_64H): "x86_64h"}
_ELF_KINDS = {"exec": "executable", "dyn": "shared library", "rel": "object file"}
_MACH_O_KINDS = {"execute": "executable", "dylib": "shared library", "object": "object file"}
_ZEROFILL = ("zerofill", "gb_zerofill", "thread_local_zerofill")


class Section(Struct, frozen=True):
    name: str
    start: int
    size: int
    """In the file, so 0 for one that is only made in memory."""
    entropy: float


class Program(Struct, frozen=True):
    architecture: str
    facts: list[str]
    sections: list[Section]
    libraries: list[str]
    imports: list[str]
    exports: list[str]
    managed: bool = False
    """It has a header for .NET's runtime."""


def programs(path: bytes, kind: Format) -> list[Program]:
    """One for each architecture, in the file's order."""
    lief.logging.disable()
    with open(path, "rb") as file:
        name = f"/dev/fd/{file.fileno()}"  # LIEF takes no name that is not UTF-8
        match kind:
            case "ELF":
                config = lief.ELF.ParserConfig()
                config.parse_relocations = config.parse_overlay = False
                return [_elf(_parsed(lief.ELF.parse(name, config)))]
            case "Mach-O":
                parsed = lief.MachO.parse(name, lief.MachO.ParserConfig.quick)
                return list(map(_mach_o, _parsed(parsed)))
            case "PE":
                return [_pe(_parsed(lief.PE.parse(name)))]


def _parsed(binary: object) -> Any:
    if binary is None:
        raise InputError("its headers are damaged")
    return binary


def _elf(binary: Any) -> Program:
    header = binary.header
    kind, architecture = _word(header.file_type), _architecture(header.machine_type)
    flags = binary.get(lief.ELF.DynamicEntry.TAG.FLAGS_1)
    pie = flags is not None and flags.has(lief.ELF.DynamicEntryFlags.FLAG.PIE)
    # Old linkers set no flag, and the C library can be run too.
    pie = pie or (binary.is_pie and not binary.has(lief.ELF.DynamicEntry.TAG.SONAME))
    facts = [
        "executable" if pie else _ELF_KINDS.get(kind, kind),
        f"{_word(header.identity_class).removeprefix('elf')}-bit",
        "big-endian" if _word(header.identity_data) == "msb" else "little-endian",
        "with a symbol table" if binary.has_section(".symtab") else "stripped",
        *([f"loaded by {_text(binary.interpreter)}"] if binary.has_interpreter else []),
    ]
    symbols = list(binary.symtab_symbols if kind == "rel" else binary.dynamic_symbols)
    if (table := binary.get_section(".dynsym")) and table.entry_size:
        del symbols[table.size // table.entry_size :]  # LIEF reads past its end on s390x
    shared = [symbol for symbol in symbols if _word(symbol.binding) != "local"]
    return Program(
        "s390x" if architecture == "s390" and "64-bit" in facts else architecture,
        facts,
        [
            _section(s, s.name, s.size * (_word(s.type) != "nobits"))
            for s in binary.sections
            if s.name
        ],
        _names(binary.libraries),
        _names(symbol.name for symbol in shared if not symbol.shndx),
        _names(symbol.name for symbol in shared if symbol.shndx),
    )


def _mach_o(binary: Any) -> Program:
    header = binary.header
    kind, architecture = _word(header.file_type), _architecture(header.cpu_type)
    facts = [_MACH_O_KINDS.get(kind, kind), "32-bit" if header.is_32bit else "64-bit"]
    sections = [
        _section(
            s, f"{_text(s.segment_name)},{_text(s.name)}", s.size * (_word(s.type) not in _ZEROFILL)
        )
        for s in binary.sections
    ]
    # As in `nlist`: the low bit marks an external name, and the next three are 0 if undefined.
    shared = [(s.raw_type & 0x0E, s.name) for s in binary.symbols if s.raw_type & 0xF1 == 1]
    return Program(
        _SUBTYPES.get((architecture, header.cpu_subtype & 0xFF), architecture),
        facts + ["with a code signature"] * binary.has_code_signature,
        sections,
        _names(one.name for one in binary.libraries if _word(one.command) != "id_dylib"),
        _names(name for defined, name in shared if not defined),
        _names(name for defined, name in shared if defined),
    )


def _pe(binary: Any) -> Program:
    library = binary.header.has_characteristic(lief.PE.Header.CHARACTERISTICS.DLL)
    facts = [
        "shared library" if library else "executable",
        "64-bit" if _word(binary.optional_header.magic) == "pe32_plus" else "32-bit",
        f"subsystem {_word(binary.optional_header.subsystem)}",
        *["with a code signature"] * binary.has_signatures,
        *([f"{extra} bytes after its sections"] if (extra := len(binary.overlay)) else []),
    ]
    libraries = [*binary.imports, *binary.delay_imports]
    runtime = binary.data_directory(lief.PE.DataDirectory.TYPES.CLR_RUNTIME_HEADER)
    return Program(
        _FOREIGN.get(machine := _architecture(binary.header.machine), machine),
        facts,
        [_section(s, _pe_name(s), min(s.size, s.virtual_size or s.size)) for s in binary.sections],
        _names(one.name for one in libraries),
        _names(f"{_text(one.name)}!{name}" for one in libraries for name in _entries(one)),
        _names(_entries(binary.get_export()) if binary.has_exports else ()),
        runtime is not None and runtime.rva > 0,
    )


def _pe_name(section: Any) -> str | bytes:
    name: str | bytes = (section.coff_string and section.coff_string.string) or section.name
    return name


def _entries(table: Any) -> Iterator[str]:
    return (_text(entry.name) or f"#{entry.ordinal}" for entry in table.entries)


def _section(section: Any, name: str | bytes, size: int) -> Section:
    return Section(_text(name), section.offset, size, abs(section.entropy) if size else 0)


def _architecture(machine: object) -> str:
    return _ARCHITECTURES.get(_word(machine), _word(machine))


def _word(constant: object) -> str:
    """LIEF gives a number for a constant that it does not know."""
    return str(getattr(constant, "name", constant)).lower()


def _names(names: Iterable[str | bytes]) -> list[str]:
    return list(dict.fromkeys(filter(None, map(_text, names))))


def _text(name: str | bytes) -> str:
    """LIEF gives bytes for a name that is not UTF-8. No name may start a line of its own."""
    text = name.decode(errors="replace") if isinstance(name, bytes) else name
    return text if text.isprintable() else ascii(text)
