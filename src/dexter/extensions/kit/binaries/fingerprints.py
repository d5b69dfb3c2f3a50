"""What built a program. Each claim rests on a structure, since any file may mention a name."""

import re
import struct
from collections.abc import Iterator
from itertools import islice

from dexter.extensions.kit.binaries.programs import Program

MIN_RUST_PATHS = 3
MAX_HITS = 200
"""Of one mark, to be looked at."""
_GO_INFO = re.compile(
    rb"\xff Go buildinf:[\x04\x08](?:[\x02\x03].{16}(.)(?=go1|devel)|[\0\x01])", re.S
)
_GO_DATA = (".go.buildinfo", "__DATA,__go_buildinfo", ".data")
_RUST_PATH = re.compile(rb"library[/\\](?:core|std|alloc)[/\\]src[/\\][\w/\\]{1,80}\.rs")
_RUST_VERSION = re.compile(rb"rustc version (1\.[0-9.]+)")
_DOTNET_METADATA = re.compile(rb"BSJB\x01\0\x01\0\0{4}.\0{3}(v[0-9.]+)\0", re.S)
_DOTNET_BUNDLE = bytes.fromhex("8b1202b96a612038727b930214d7a03213f5b9e6efae3318ee3b2dce24b36aae")
_BUN_END = b"\n---- Bun! ----\n"
_NODE_START = re.compile(r"_?_ZN4node5StartEiPPc|\?Start@node@@.*")
_NODE_ADDON = re.compile(r"_?(napi|node)_register_module_v[0-9]+")
_NODE_CALL = re.compile(r"(.*!)?_?(napi|node)_module_register")
_ELECTRON_FUSES = re.compile(rb"dL7pKGdnNz796PbbjQWNKmHXBZaB9tsX\x01[\x01-\x40][01r]")
_PYINSTALLER = re.compile(rb"MEI\x0c\x0b\n\x0b\x0e(.{16})[ -~]*[Pp]ython", re.S)


def fingerprints(program: Program, data: bytes) -> Iterator[str]:
    """A line for each framework, with its evidence. `data` is this architecture's bytes."""
    for name, find in _FRAMEWORKS.items():
        if evidence := list(find(program, data)):
            yield f"{name}: {'; '.join(evidence)}"


def _go(program: Program, data: bytes) -> Iterator[str]:
    yield from _sections(program, ".gopclntab", "__gopclntab", ".note.go.buildid")
    for section in (one for one in program.sections if one.name in _GO_DATA):
        found = _GO_INFO.search(data, section.start, section.start + section.size)
        if found and (found.start() - section.start) % 16 == 0:
            version = data[found.end() : found.end() + ord(found[1] or b"\0")]
            yield f"build information in {section.name}" + f" for {_text(version)}" * bool(version)


def _rust(program: Program, data: bytes) -> Iterator[str]:
    for section in (one for one in program.sections if one.name == ".comment"):
        if found := _RUST_VERSION.search(data, section.start, section.start + section.size):
            yield f"rustc {_text(found[1])} in .comment"
    paths = list(dict.fromkeys(hit[0] for hit in islice(_RUST_PATH.finditer(data), MAX_HITS)))
    if len(paths) >= MIN_RUST_PATHS:
        yield f"paths of its standard library, such as {_text(paths[0])} (it may be only a part)"


def _dotnet(program: Program, data: bytes) -> Iterator[str]:
    if program.managed:
        found = _DOTNET_METADATA.search(data)
        yield "a CLR header" + (f" and metadata for {_text(found[1])}" if found else "")
    elif (at := data.find(_DOTNET_BUNDLE)) >= 0:
        yield f"the bundle mark of its application host, {_at(at)}"


def _bun(program: Program, data: bytes) -> Iterator[str]:
    yield from _sections(program, ".bun", ".bunid", "__bun")
    if data.endswith(_BUN_END, 0, -8):  # the length follows it
        yield "the trailer of a compiled program, at the file's end"


def _node(program: Program, data: bytes) -> Iterator[str]:
    if any(map(_NODE_START.fullmatch, program.exports)):
        yield "the runtime, which exports node::Start"
    yield from _libraries(program, r"libnode\..*|node\.(exe|dll)")
    yield from (f"an addon, which exports {n}" for n in program.exports if _NODE_ADDON.fullmatch(n))
    yield from (f"an addon, which imports {n}" for n in program.imports if _NODE_CALL.fullmatch(n))


def _electron(program: Program, data: bytes) -> Iterator[str]:
    yield from _libraries(program, "Electron Framework")
    if found := _ELECTRON_FUSES.search(data):
        yield f"its table of fuses, {_at(found.start())}"


def _pyinstaller(program: Program, data: bytes) -> Iterator[str]:
    for found in islice(_PYINSTALLER.finditer(data), MAX_HITS):
        size, contents, contents_size, version = struct.unpack(">4I", found[1])
        if 0 < contents + contents_size <= size <= len(data):
            python = "{}.{}".format(*divmod(version, 100 if version >= 100 else 10))
            yield f"an archive of {size} bytes for Python {python}, ending {_at(found.start())}"


def _sections(program: Program, *names: str) -> Iterator[str]:
    return (f"the section {s.name}" for s in program.sections if s.name.split(",")[-1] in names)


def _libraries(program: Program, pattern: str) -> Iterator[str]:
    named = re.compile(pattern, re.IGNORECASE)
    return (f"it links {one}" for one in program.libraries if named.fullmatch(one.split("/")[-1]))


def _at(offset: int) -> str:
    return f"at {offset:#x}"


def _text(data: bytes) -> str:
    return repr(data)[2:-1].replace("\\\\", "\\")


_FRAMEWORKS = {
    "Go": _go,
    "Rust": _rust,
    ".NET": _dotnet,
    "Bun": _bun,
    "Node": _node,
    "Electron": _electron,
    "PyInstaller": _pyinstaller,
}
