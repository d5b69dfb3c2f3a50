"""The features of a build, in order."""

import hashlib
import re
from collections.abc import Iterable
from pathlib import Path

import msgspec
from msgspec import Struct

from dexter.system import jsontext
from dexter.system.documents import read_document
from dexter.system.errors import InputError
from dexter.system.jsontext import JsonObject
from dexter.system.text import one_line, well_formed, wording

VERSION = 1
MAX_FEATURES = 200
_ID_CHARS = 40
_FIELDS = {
    name.lower(): name
    for name in ("version", "features", "id", "title", "stories", "criteria", "dependsOn")
}


class Feature(Struct, frozen=True, kw_only=True, rename="camel"):
    id: str = ""
    title: str = ""
    stories: tuple[str, ...] = ()
    criteria: tuple[str, ...] = ()
    depends_on: tuple[str, ...] = ()

    @property
    def digest(self) -> str:
        """Of what is to be built. A proof holds only for the words that it was made for."""
        words = [list(map(wording, texts)) for texts in (self.stories, self.criteria)]
        return hashlib.sha256(jsontext.encode(words)).hexdigest()[:12]


class Manifest(Struct, frozen=True, kw_only=True):
    version: int = VERSION
    features: tuple[Feature, ...]


def features_in(document: JsonObject) -> tuple[Feature, ...]:
    """With ids that fit a folder's and a branch's name. Raises `ValueError`."""
    fields = _respelt(document)
    if isinstance(entries := fields.get("features"), list):
        fields["features"] = [_respelt(e) if isinstance(e, dict) else e for e in entries]
    manifest = msgspec.convert(fields, Manifest, strict=False)
    if manifest.version != VERSION:
        raise ValueError(f"its version is {manifest.version}, and this Dexter reads {VERSION}")
    if not 0 < len(manifest.features) <= MAX_FEATURES:
        raise ValueError(f"it needs 1 to {MAX_FEATURES} features")
    known: dict[str, Feature] = {}
    ids: dict[str, str] = {}
    for number, feature in enumerate(manifest.features, 1):
        id = _slug(feature.id) or _slug(feature.title) or f"feature-{number}"
        criteria, needs = _tidy(feature.criteria), _tidy(feature.depends_on)
        if id in known:
            raise ValueError(f"two features have the id {id}")
        if not criteria:
            raise ValueError(f"{id} has no criteria")
        if unknown := [name for name in needs if _key(name) not in ids]:
            raise ValueError(f"{id} depends on {unknown[0]!r}, which is not an earlier feature")
        known[id] = Feature(
            id=id,
            title=one_line(feature.title) or id,
            stories=_tidy(feature.stories),
            criteria=criteria,
            depends_on=tuple(ids[_key(name)] for name in needs),
        )
        ids = {_key(feature.title): id} | ids | {_key(feature.id): id, _key(id): id}
    return tuple(known.values())


def read(path: Path) -> tuple[Feature, ...]:
    if not path.exists():
        raise InputError(f"{path} is missing; restore it from the branch's history.")
    try:
        return features_in(read_document(path, JsonObject))
    except ValueError as error:
        raise InputError(f"{path} cannot be used ({error}); correct it.") from None


def encode(features: tuple[Feature, ...]) -> bytes:
    return msgspec.json.format(jsontext.encode(Manifest(features=features)), indent=2) + b"\n"


def _respelt(fields: JsonObject) -> JsonObject:
    """A dependency that was lost to its spelling would go unnoticed."""
    return {_FIELDS.get(_key(name), name): value for name, value in fields.items()}


def _key(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


def _tidy(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(filter(None, (well_formed(text).strip() for text in texts)))


def _slug(text: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", text.lower()))[:_ID_CHARS].strip("-")
