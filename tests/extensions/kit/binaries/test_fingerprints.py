"""Go, Rust and .NET in real files. The others' marks are put into a real C library."""

import re
import struct
from pathlib import Path

import pytest

from tests.support.binaries import FILES, real, view

FUSES = b"dL7pKGdnNz796PbbjQWNKmHXBZaB9tsX"
COOKIE = b"MEI\x0c\x0b\n\x0b\x0e"
BUN = b"\n---- Bun! ----\n"
HOST = bytes.fromhex("8b1202b96a612038727b930214d7a03213f5b9e6efae3318ee3b2dce24b36aae")


def claims(path):
    listed = re.findall(r"^Fingerprints:\n((?:- .*\n)+)", view(path).text, re.M)
    return dict(re.findall(r"- (\S+): (.*)", "".join(listed)))


def with_tail(tail):
    Path("a").write_bytes(real("c-elf").read_bytes() + tail)
    return "a"


@pytest.mark.parametrize("name", FILES)
def test_a_real_file_gets_its_own_fingerprint_and_no_other(name):
    expected = {"c": [], "rust": ["Rust"], "go": ["Go"], "dotnet": [".NET"]}[name.split("-")[0]]
    assert list(claims(real(name))) == expected


def test_the_evidence_has_the_version():
    assert claims(real("go-pe"))["Go"] == "build information in .data for go1.27.2"
    assert claims(real("rust-elf"))["Rust"].startswith("rustc 1.89.0 in .comment; ")
    assert claims(real("dotnet-pe"))[".NET"] == "a CLR header and metadata for v4.0.30319"


@pytest.mark.parametrize(
    ("tail", "name", "evidence"),
    [
        (FUSES + b"\x01\x03101", "Electron", "its table of fuses"),
        (BUN + bytes(8), "Bun", "the trailer of a compiled program"),
        (bytes(8) + HOST, ".NET", "the bundle mark"),
        (
            COOKIE + struct.pack(">4I64s", 900, 700, 112, 312, b"libpython3.12.so"),
            "PyInstaller",
            "an archive of 900 bytes for Python 3.12",
        ),
    ],
    ids=range(4),
)
def test_a_mark_in_its_structure_is_claimed(tail, name, evidence):
    found = claims(with_tail(tail))
    assert list(found) == [name]
    assert found[name].startswith(evidence)


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda b: b.add_library("libnode.so.127"), {"Node": "it links libnode.so.127"}),
        (
            lambda b: b.add_exported_function(0x1100, "napi_register_module_v1"),
            {"Node": "an addon, which exports napi_register_module_v1"},
        ),
        (lambda b: setattr(b.get_section(".comment"), "name", ".bun"), {"Bun": "the section .bun"}),
        (lambda b: b.add_library("libnodes.so"), {}),
    ],
)
def test_a_library_an_export_or_a_section_is_evidence(change, expected):
    import lief  # loaded before the collector is frozen, it reports leaks at exit

    binary = lief.ELF.parse(real("c-elf"))
    change(binary)
    binary.write("a")
    assert claims("a") == expected


def test_a_mention_is_no_evidence():
    """As a scanner for these frameworks would hold them."""
    mentions = [FUSES, COOKIE, BUN, b"\xff Go buildinf:", b"Go build ID:", b"go1.24", b"BSJB"]
    mentions += [b"rustc version 1.80", b"library/core/src/fmt/mod.rs", b"mscoree.dll", b".bun"]
    mentions += [b"napi_register_module_v1", b"Electron Framework", b"PyInstaller", b"python"]
    assert claims(with_tail(b"\0".join([*mentions, bytes(99)]))) == {}
