"""Real files, beside what readelf and llvm-objdump make of them."""

import math
import os
import random
import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from dexter.extensions.kit.binaries import layout
from dexter.system.errors import InputError
from tests.support.binaries import FILES, lines, real, refusal, view
from tests.support.peers import program

ELF, MACH_O, PE = ([name for name in FILES if kind in name] for kind in ("elf", "macho", "-pe"))


def said(reader, pattern, *words):
    return re.findall(pattern, subprocess.check_output([program(reader), *words], text=True), re.M)


def sections(path, **choice):
    text = view(path, view="sections", **choice).text
    return [
        (n, int(size or 0)) for n, size in re.findall(r"^(.+?): (?:(\d+)|no) bytes", text, re.M)
    ]


def libraries(path, **choice):
    return re.findall(r"^Libraries \(\d+\): (.*)", view(path, **choice).text, re.M)[0]


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("c-elf", "x86_64, shared library, 64-bit, little-endian, with a symbol table"),
        ("c-elf32", "x86, shared library, 32-bit, little-endian"),
        ("rust-elf", "s390x, shared library, 64-bit, big-endian"),
        ("go-elf", "arm64, executable, 64-bit, little-endian, stripped"),
        ("rust-macho", "arm64, shared library, 64-bit, with a code signature"),
        ("c-pe32", "x86, shared library, 32-bit"),
        ("rust-pe", "x86_64, shared library, 64-bit"),
    ],
)
def test_the_architecture_is_that_of_the_wheel(name, start):
    assert lines(real(name))[3].startswith(f"## {start}")


@pytest.mark.filterwarnings("error::RuntimeWarning")  # LIEF's, at what is no symbol
@pytest.mark.parametrize("name", ELF)
def test_elf_agrees_with_readelf(name):
    path = real(name)
    rows = said("readelf", r"^ +\[ *[1-9]\d*\] (\S+) +(\S+) +\w+ \w+ (\w+)", "-SW", path)
    assert sections(path) == [(n, int(size, 16) * (kind != "NOBITS")) for n, kind, size in rows]
    needed = said("readelf", r"NEEDED.*\[(.*)\]", "-d", path)
    assert libraries(path) == (", ".join(needed) or "none")
    symbols = said("readelf", r"(?:GLOBAL|WEAK) +\w+ +(\w+) ([^@\s]+)", "--dyn-syms", "-W", path)
    for kind, undefined in {"imports": True, "exports": False}.items():
        names = [symbol for where, symbol in symbols if (where == "UND") == undefined]
        assert lines(path, view=kind) == (names or ["(None.)"])


@pytest.mark.parametrize(("name", "part"), [("c-macho", "x86_64"), *((n, "arm64") for n in MACH_O)])
def test_mach_o_agrees_with_llvm(name, part):
    path = real(name)
    options = "--macho", f"--arch={part}", path
    rows = said("llvm-objdump", r"^ +\d+ (\S+) +(\w+) \w+ ?(\w*)", "-h", *options)
    found = [(name.split(",")[1], size) for name, size in sections(path, architecture=part)]
    assert found == [
        (name, int(size, 16) * (kind != "BSS" and "bss" not in name)) for name, size, kind in rows
    ]
    used = said("llvm-objdump", r"^\t(/usr\S+|/System\S+)", "--dylibs-used", *options)
    assert libraries(path, architecture=part) == ", ".join(used)
    undefined = said("llvm-objdump", r"^0+ [ w]+\*UND\* (\S+)", "--syms", *options)
    assert sorted(lines(path, view="imports", architecture=part)) == sorted(undefined)


@pytest.mark.parametrize("name", PE)
def test_pe_agrees_with_llvm(name):
    path = real(name)
    rows = said("llvm-objdump", r"^ +\d+ (\S+) +(\w+)", "-h", path)
    assert sections(path) == [(name, int(size, 16)) for name, size in rows]
    imports, library = [], ""
    for named, entry in said("llvm-objdump", r"DLL Name: (\S+)|^ +\d+  (\w+)$", "-p", path):
        library = named or library
        imports += [f"{library}!{entry}"] if entry else []
    assert lines(path, view="imports") == list(dict.fromkeys(imports))


def test_a_universal_file_shows_each_architecture():
    path = real("c-macho")
    assert lines(path)[0].startswith("Mach-O, universal (x86_64, arm64), ")
    exports = lines(path, view="exports", filter="pyinit")
    assert exports == ["x86_64: _PyInit__speedups", "arm64: _PyInit__speedups"]
    assert refusal(path, architecture="ppc") == "it has no such architecture, only x86_64, arm64"


@pytest.mark.parametrize("name", ["c-elf", "rust-macho", "c-pe32"])
def test_entropy_is_shannons(name):
    data, text = real(name).read_bytes(), view(real(name), view="sections").text
    rows = re.findall(r"(\d+) bytes at (\w+), entropy ([\d.]+)", text)
    assert len(rows) > 3
    for size, start, entropy in rows:
        counts = Counter(data[int(start, 16) :][: int(size)]).values()
        expected = -sum(n / int(size) * math.log2(n / int(size)) for n in counts)
        assert float(entropy) == pytest.approx(expected, abs=0.006)


@pytest.mark.parametrize("name", FILES)
def test_a_file_cut_anywhere_says_so(name):
    data, chance = real(name).read_bytes(), random.Random(name)
    for size in [len(data) - 1, *range(4, 700, 7), *chance.sample(range(4, len(data)), 40)]:
        with pytest.raises(InputError, match="cut short"):
            layout.checked(data[:size])


def test_an_elf_file_without_a_section_table_is_held_to_its_segments():
    data = bytearray(real("c-elf").read_bytes())
    data[40:48], data[60:64] = bytes(8), bytes(4)
    Path("whole").write_bytes(data)
    assert "libc.so.6" in libraries("whole")
    Path("cut").write_bytes(data[:5000])
    assert "cut short" in refusal("cut")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "It is empty"),
        (b"#!/bin/sh\n", "It is a script"),
        (b"\xca\xfe\xba\xbe\0\0\0\x3d" + bytes(2000), "It is a Java class"),
        (b"MZ" + bytes(200), "It starts as a DOS program does"),
        (b"hello", "It starts with b'hello'"),
    ],
    ids=range(5),
)
def test_another_kind_of_file_is_named(data, cause):
    Path("a").write_bytes(data)
    assert cause in refusal("a")


def test_names_that_are_not_text_stay_on_their_line():
    path = Path(os.fsdecode(b"\xff.so"))
    path.write_bytes(real("c-elf").read_bytes().replace(b".rodata", b".r\n# \xff!"))
    assert lines(path, view="sections", filter="#")[0].startswith(r"'.r\n# \ufffd!': ")


def test_a_library_that_can_be_run_as_the_c_library_can_is_a_library():
    import lief  # loaded before the collector is frozen, it reports leaks at exit

    binary = lief.ELF.parse(real("c-elf"))
    binary.add(lief.ELF.DynamicSharedObject("liba.so"))
    binary.get(lief.ELF.Segment.TYPE.GNU_EH_FRAME).type = lief.ELF.Segment.TYPE.INTERP
    binary.write("a")
    assert lief.ELF.parse("a").is_pie
    assert ", shared library, " in lines("a")[3]


@pytest.mark.parametrize(("kind", "exported"), [("EXEC", False), ("REL", True)])
def test_without_dynamic_symbols_only_an_object_file_exports(kind, exported):
    import lief  # loaded before the collector is frozen, it reports leaks at exit

    binary = lief.ELF.parse(real("c-elf"))
    data = bytearray(real("c-elf").read_bytes())
    data[16] = getattr(lief.ELF.Header.FILE_TYPE, kind).value
    data[56] = 0  # the number of segments
    names = [section.name for section in binary.sections]
    for name in (".dynsym", ".dynamic"):
        at = binary.header.section_header_offset + 64 * names.index(name)
        data[at : at + 64] = bytes(64)
    Path("a").write_bytes(data)
    assert ("PyInit__speedups" in lines("a", view="exports")) == exported
