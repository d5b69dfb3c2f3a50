"""The features of a build, in order."""

import hashlib
import re
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from dexter.system import jsontext
from dexter.system.documents import read_document
from dexter.system.errors import InputError

VERSION = 1
MAX_FEATURES = 200
_ID_CHARS = 40


class Feature(Struct, frozen=True, kw_only=True, rename="camel"):
    id: str = ""
    title: str = ""
    stories: tuple[str, ...] = ()
    criteria: tuple[str, ...] = ()
    depends_on: tuple[str, ...] = ()

    @property
    def digest(self) -> str:
        """Of what is to be built. A proof holds only for the words that it was made for."""
        return hashlib.sha256(jsontext.encode([self.stories, self.criteria])).hexdigest()[:12]


class Manifest(Struct, frozen=True, kw_only=True):
    version: int = VERSION
    features: tuple[Feature, ...]


def checked(manifest: Manifest) -> tuple[Feature, ...]:
    """With ids that fit a folder's and a branch's name. Raises `ValueError`."""
    if manifest.version != VERSION:
        raise ValueError(f"its version is {manifest.version}, and this Dexter reads {VERSION}")
    if not 0 < len(manifest.features) <= MAX_FEATURES:
        raise ValueError(f"it needs 1 to {MAX_FEATURES} features")
    known: dict[str, Feature] = {}
    for number, feature in enumerate(manifest.features, 1):
        id = _slug(feature.id) or _slug(feature.title) or f"feature-{number}"
        needs = tuple(map(_slug, feature.depends_on))
        if id in known:
            raise ValueError(f"two features have the id {id}")
        if not any(criterion.strip() for criterion in feature.criteria):
            raise ValueError(f"{id} has no criteria")
        if unknown := [name for name in needs if name not in known]:
            raise ValueError(f"{id} depends on {unknown[0]!r}, which is not an earlier feature")
        known[id] = replace(feature, id=id, title=feature.title or id, depends_on=needs)
    return tuple(known.values())


def read(path: Path) -> tuple[Feature, ...]:
    try:
        return checked(read_document(path, Manifest))
    except ValueError as error:
        raise InputError(f"{path} cannot be used, since {error}; correct it.") from None


def encode(features: tuple[Feature, ...]) -> bytes:
    return msgspec.json.format(jsontext.encode(Manifest(features=features)), indent=2) + b"\n"


def _slug(text: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", text.lower()))[:_ID_CHARS].strip("-")
