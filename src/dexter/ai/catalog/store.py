"""Writing a catalog: the one that ships, or a user's update of it."""

import shutil
from pathlib import Path

import msgspec

from dexter.ai import catalog
from dexter.ai.catalog import PIN, Pin
from dexter.system.files import replace_file
from dexter.system.jsontext import JsonObject
from dexter.system.locks import locked_path
from dexter.system.paths import Place

Lists = dict[str, list[JsonObject]]
"""Chat models, by the name of their list."""
_READABLE_BY_ALL = 0o644


def shipped_lists() -> Lists:
    files = sorted(catalog.SHIPPED.glob(catalog.list_file("*")))
    return {file.stem: catalog.rows_in(file.read_bytes()) for file in files}


def encoded(rows: list[JsonObject]) -> bytes:
    """A model a line, so that a diff shows which ones changed."""
    return b'{"version":1,"models":[\n%b\n]}\n' % b",\n".join(map(msgspec.json.encode, rows))


def files_of(lists: Lists) -> dict[str, bytes]:
    return {catalog.list_file(name): encoded(rows) for name, rows in lists.items()}


def pin_of(files: dict[str, bytes], date: str, base: str = "") -> Pin:
    digests = {name: catalog.digest(files[name]) for name in sorted(files)}
    return Pin(1, f"sha256-{catalog.digest(msgspec.json.encode(digests))}", date, digests, base)


def pinned_files(folder: Path) -> dict[str, bytes]:
    """All that is generated. The providers' rows are source code, and no download changes them."""
    media = catalog.media_file("image"), catalog.media_file("classifier")
    paths = [*folder.glob(catalog.list_file("*")), *(folder / name for name in media)]
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


def ship(files: dict[str, bytes], date: str, folder: Path = catalog.SHIPPED) -> Pin:
    """Replace these files of the source tree, and pin the result."""
    for name, data in files.items():
        replace_file(folder / name, data, _READABLE_BY_ALL)
    pin = pin_of(pinned_files(folder), date)
    replace_file(folder / PIN, _written(pin), _READABLE_BY_ALL)
    return pin


def install(lists: Lists, date: str) -> Pin:
    """Files are named by their content, so only the last write, of the pin, changes anything."""
    folder, files = Place.CATALOG.path, files_of(lists)
    pin = pin_of(files, date, catalog.shipped_pin().revision)
    contents = {f"{pin.lists[name]}.json": data for name, data in files.items()}
    contents[PIN] = _written(pin)
    with locked_path(folder):
        for name, data in contents.items():
            replace_file(folder / name, data)
        for path in folder.glob("*.json"):
            if path.name not in contents:
                path.unlink()
    return pin


def remove_update() -> None:
    with locked_path(folder := Place.CATALOG.path):
        if folder.exists():
            (folder / PIN).unlink(missing_ok=True)
            shutil.rmtree(folder)


def _written(pin: Pin) -> bytes:
    return msgspec.json.format(msgspec.json.encode(pin)) + b"\n"
