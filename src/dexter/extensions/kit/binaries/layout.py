"""Which format a file has, and whether all of it is there. LIEF reads a part without a word."""

import struct
from collections.abc import Iterator
from typing import Any, Literal

from dexter.system.errors import InputError

Format = Literal["ELF", "Mach-O", "PE"]
MAX_SLICES = 30
"""A Java class starts as a universal file does, and has its version, from 45, in this place."""
_MACH_O = {b"\xce\xfa\xed\xfe": "<", b"\xcf\xfa\xed\xfe": "<"}
_MACH_O |= {magic[::-1]: ">" for magic in _MACH_O}
_UNIVERSAL = {b"\xca\xfe\xba\xbe": ">8xII4x", b"\xca\xfe\xba\xbf": ">8xQQ8x"}
_OTHERS = {
    b"#!": "a script; use read",
    b"!<arch>": "a static library or a package; unpack it with `ar x`",
    b"PK\3\4": "a ZIP archive, such as a wheel or a JAR; unpack it",
    b"\0asm": "WebAssembly",
    b"\xca\xfe\xba\xbe": "a Java class",
}
_SHT_NOBITS, _LC_SYMTAB = 8, 2
_LC_SEGMENTS = {0x1: "32xII", 0x19: "40xQQ"}
_COFF_SYMBOL_BYTES = 18


def checked(data: bytes) -> tuple[Format, list[range]]:
    """The format, and the bytes of each architecture."""
    magic, whole = data[:4], [range(len(data))]
    if magic == b"\x7fELF":
        _require(data, _elf(data))
        return "ELF", whole
    if magic.startswith(b"MZ"):
        _require(data, _pe(data))
        return "PE", whole
    if magic in _UNIVERSAL and 0 < (count := _fields(data, ">I", 4)[0]) <= MAX_SLICES:
        row = _UNIVERSAL[magic]
        places = [_fields(data, row, 8 + n * struct.calcsize(row)) for n in range(count)]
        _require(data, iter(places))
        whole = [range(start, start + size) for start, size in places]
    elif magic not in _MACH_O:
        raise InputError(_other(data))
    for part in whole:
        if (one := data[part.start : part.stop])[:4] not in _MACH_O:
            raise InputError(_other(one))
        _require(one, _mach_o(one))
    return "Mach-O", whole


def _other(data: bytes) -> str:
    known = next((what for start, what in _OTHERS.items() if data.startswith(start)), None)
    what = f"is {known}" if known else f"starts with {data[:8]!r}" if data else "is empty"
    return f"it is no ELF, Mach-O or PE file. It {what}"


def _require(data: bytes, extents: Iterator[tuple[int, ...]]) -> None:
    for start, size in extents:
        if size and start + size > len(data):
            sizes = f"{len(data)} bytes, and its headers call for at least {start + size}"
            raise InputError(f"it is cut short or damaged: it has {sizes}")


def _fields(data: bytes, shape: str, at: int) -> tuple[Any, ...]:
    _require(data, iter([(at, struct.calcsize(shape))]))
    return struct.unpack_from(shape, data, at)


def _elf(data: bytes) -> Iterator[tuple[int, ...]]:
    bits, order = _fields(data, "BB", 4)
    end, wide = ">" if order == 2 else "<", bits == 2
    header = _fields(data, end + ("32xQQ6x5H" if wide else "28xII6x5H"), 0)
    segments, sections, segment_size, segment_count, section_size, section_count, _ = header
    section = end + ("4xI16xQQ" if wide else "4xI8xII")
    if sections and not section_count:  # too many for the header
        section_count = _fields(data, section, sections)[2]
    yield sections, section_count * section_size
    for n in range(section_count if section_size else 0):
        kind, start, size = _fields(data, section, sections + n * section_size)
        if kind != _SHT_NOBITS:
            yield start, size
    # A file of debugging data keeps the program's segments, but not their bytes.
    for n in range(0 if section_count else segment_count):
        yield _fields(data, end + ("8xQ16xQ" if wide else "4xI8xI"), segments + n * segment_size)


def _mach_o(data: bytes) -> Iterator[tuple[int, ...]]:
    end, wide = _MACH_O[data[:4]], 0xCF in data[:4]
    at, (count, size) = 32 if wide else 28, _fields(data, f"{end}II", 16)
    yield at, size
    for _ in range(min(count, size // 8)):
        command, length = _fields(data, f"{end}II", at)
        if command in _LC_SEGMENTS:
            yield _fields(data, end + _LC_SEGMENTS[command], at)
        elif command == _LC_SYMTAB:  # an object file has its names in no segment
            yield _fields(data, f"{end}16xII", at)
        at += length


def _pe(data: bytes) -> Iterator[tuple[int, ...]]:
    (at,) = _fields(data, "<I", 0x3C)
    mark, count, symbols, symbol_count, optional_size, magic = _fields(data, "<4s2xH4xIIH2xH", at)
    if mark != b"PE\0\0":
        raise InputError("it is no ELF, Mach-O or PE file. It starts as a DOS program does")
    optional = at + 24
    for n in range(count):
        yield _fields(data, "<16xII16x", optional + optional_size + 40 * n)[::-1]
    directories, *signature = _fields(data, "<I32xII", optional + (108 if magic == 0x20B else 92))
    if directories > 4:
        yield tuple(signature)
    if symbols and symbol_count:
        names = symbols + symbol_count * _COFF_SYMBOL_BYTES
        yield names, _fields(data, "<I", names)[0]
