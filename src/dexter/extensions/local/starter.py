"""The starter model, built from its makers' checkpoint with a chat template that knows tools."""

import os
import shutil
import zlib
from pathlib import Path

from dexter.extensions.local import convert, hub
from dexter.system.errors import DexterError
from dexter.system.files import open_private
from dexter.system.locks import try_lock
from dexter.system.paths import Place

REPO = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
REVISION = "31b70e2e869a7173562077fd711b654946d38674"
TEMPLATE = Path(__file__).with_name("starter.jinja")
_ROOM_FACTOR = 1.6  # the 16-bit checkpoint and its 8-bit copy, side by side


def path() -> Path:
    """Named after what it is built from, so that a release which changes that builds it anew."""
    recipe = zlib.crc32(REVISION.encode() + TEMPLATE.read_bytes())
    return Place.LOCAL_MODELS.path / f"starter-{recipe:08x}.gguf"


def fetch(say: hub.Say) -> Path:
    """The model's file, which is whole if it exists."""
    if path().exists():
        return path()
    with open(open_private(Place.LOCKS.path / "starter", os.O_RDWR), "rb") as lock:
        if not try_lock(lock.fileno()):
            raise DexterError("Another Dexter is building the starter model; wait for it.")
        _build(say)
    return path()


def _build(say: hub.Say) -> None:
    folder = Place.LOCAL_MODELS.path / "building"
    shutil.rmtree(folder, ignore_errors=True)  # what a killed build left
    try:
        hub.download(REPO, convert.CHECKPOINT_FILES, REVISION, say, folder, _ROOM_FACTOR)
        say("Converting it to 8 bits…")
        built = folder / path().name
        convert.convert(folder, built, REPO.partition("/")[2], TEMPLATE.read_text("utf-8"))
        with built.open("rb") as file:
            os.fsync(file.fileno())
        for earlier in path().parent.glob("starter-*.gguf"):
            earlier.unlink()
        built.replace(path())
    finally:
        shutil.rmtree(folder, ignore_errors=True)
