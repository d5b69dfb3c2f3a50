"""A manifest or a parcel's contents as compressed JSON, and as the one file of a commit."""

import json
import zlib
from typing import TypeVar

from msgspec.structs import replace

from dexter.system import trees
from dexter.system.channel import as_plain, from_plain
from dexter.system.errors import DexterError
from dexter.system.git_command import OWN_IDENTITY, Git
from dexter.system.text import one_line

T = TypeVar("T")
MAX_CONTENT_BYTES = 256 << 20
"""Before compression."""
_FILE = "content.json.z"


class TooLarge(DexterError):
    def __init__(self) -> None:
        super().__init__(f"It is larger than {MAX_CONTENT_BYTES >> 20} MB")


def compressed(content: object) -> bytes:
    """The standard library spells the JSON, since paths and text need not be UTF-8."""
    if len(data := json.dumps(as_plain(content)).encode()) > MAX_CONTENT_BYTES:
        raise TooLarge
    return zlib.compress(data)


def expanded(data: bytes, shape: type[T]) -> T:
    try:
        plain = zlib.decompressobj().decompress(data, MAX_CONTENT_BYTES + 1)
        if len(plain) > MAX_CONTENT_BYTES:
            raise TooLarge
        content: T = from_plain(json.loads(plain), shape)
    except (zlib.error, ValueError, RecursionError) as error:
        raise DexterError(
            f"What came is damaged, or from another version ({one_line(str(error))}); "
            "run the same Dexter on the client and on every worker."
        ) from None
    return content


async def wrap(git: Git, data: bytes, parent: str | None) -> str:
    """A commit, which takes the code of `parent` along."""
    mode, blob = (await trees.file_entry(git, data)).split()
    tree = await git.text("mktree", given=f"{mode} blob {blob}\t{_FILE}\n".encode())
    ours = replace(git, options=[*git.options, *OWN_IDENTITY])
    return await trees.commit(ours, tree, b"Carry a part of a run\n", parent)


async def unwrap(git: Git, commit: str) -> bytes:
    if int(await git.text("cat-file", "-s", f"{commit}:{_FILE}")) > MAX_CONTENT_BYTES:
        raise TooLarge
    return await git.run("cat-file", "blob", f"{commit}:{_FILE}")
