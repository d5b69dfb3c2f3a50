"""Providers and their models: the catalog, then extensions, then the user's models.json."""

import os
import re
from typing import Literal, TypeVar, get_args
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct

from dexter.ai import catalog
from dexter.ai.compat import known_differences
from dexter.ai.model import Model
from dexter.system.documents import read_document
from dexter.system.errors import InputError
from dexter.system.jsontext import JsonObject
from dexter.system.paths import Place

T = TypeVar("T")
_BEATS_THE_CATALOG = ("api", "compat")


class Provider(Struct, frozen=True, kw_only=True, rename="camel"):
    """A provider in models.json. The catalog's rows have the same shape."""

    name: str = ""
    base_url: str = ""
    api: str = ""
    api_urls: dict[str, str] = {}
    """The address of each protocol that is not served under `base_url`."""
    api_key: str | None = None
    headers: dict[str, str] = {}
    auth_header: bool = False
    compat: JsonObject = {}
    models: tuple[JsonObject, ...] = ()
    media: tuple[JsonObject, ...] = ()
    """Those written among `models` that make images or classify. No field of models.json."""
    model_overrides: dict[str, JsonObject] = {}
    env: tuple[str, ...] = ()
    """Variables that may hold the key."""
    url_env: str = ""
    """A variable that may hold the address of a local server."""
    default_model: str = ""
    """By default, the first of `models`."""
    catalog: str = ""
    """The catalog file that lists its models."""
    local: bool = False
    """It needs no key and costs nothing."""
    opt_in: bool = False
    """Its variable serves other tools too, so that alone does not make it the default."""
    key_aliases: tuple[str, ...] = ()
    """Providers whose stored key also serves this one."""
    cloud: Literal["aws", "google"] | None = None
    """Whose library finds the credentials, if there is no key."""
    oauth: JsonObject = {}
    """How to sign in with a browser."""


class _ModelsFile(Struct):
    providers: dict[str, JsonObject] = {}


class Providers:
    def __init__(self, registered: dict[str, JsonObject]) -> None:
        path = Place.MODELS.path
        configured = read_document(path, _ModelsFile).providers
        rows = catalog.provider_rows()
        for row in rows.values():
            if address := os.environ.get(row.get("urlEnv", ""), "").strip():
                row["baseUrl"] = _local_url(address, row["baseUrl"])
        self._written: dict[str, JsonObject] = {}
        """What the user or an extension says of a provider, and so of its catalog's models."""
        for layer in (registered, configured):
            for name, written in layer.items():
                row = _media_apart(written)
                said = {field: row[field] for field in _BEATS_THE_CATALOG if field in row}
                self._written[name] = merged(self._written.get(name, {}), said)
                own = {"defaultModel": ""} if row.get("models") else {}
                if "baseUrl" in row:  # the key may be for that address alone
                    rows.get(name, {}).pop("apiUrls", None)
                if isinstance(row.get("oauth"), str):  # the name of a sign-in of pi's own
                    del row["oauth"]
                rows[name] = merged(rows.get(name, {}), own | row)
        self.configured = [
            name
            for name in {**configured, **registered}
            if rows[name].get("models") or not rows[name].get("media")
        ]
        """The ids that the user or an extension named for chat, in their order."""
        self.rows = {
            name: converted(row, Provider, f"The provider {name!r}") for name, row in rows.items()
        }

    def listed(self, name: str, holding: str = "") -> dict[str, JsonObject]:
        """A provider's models by id, as written, without asking its server. Those that do not
        hold the text may be left out, which is quicker."""
        provider = self.rows[name]
        shipped = catalog.model_rows(provider.catalog, holding) if provider.catalog else []
        shipped = [merged(row, self._written.get(name, {})) for row in shipped]
        if not all(row.get("id") and isinstance(row["id"], str) for row in provider.models):
            raise InputError(f"A model of {name!r} has no `id`; add one in {Place.MODELS.path}.")
        return {row["id"]: row for row in (*shipped, *provider.models)}

    def build(self, name: str, row: JsonObject) -> Model:
        provider = self.rows[name]
        shared: JsonObject = {"api": provider.api, "baseUrl": provider.base_url}
        if address := provider.api_urls.get(str(row.get("api", provider.api))):
            shared["baseUrl"] = address
        shared |= {"headers": provider.headers, "compat": provider.compat}
        if provider.local:
            shared["cost"] = {"input": 0, "output": 0}
        row = merged(merged(shared, row), provider.model_overrides.get(row["id"], {}))
        what = f"The model {name}/{row['id']}"
        model = converted({**row, "provider": name}, Model, what)
        if not model.api or not is_http(model.base_url):
            lacking = "an http(s) `baseUrl`" if model.api else "an `api`"
            raise InputError(f"{what} needs {lacking}; set it in {Place.MODELS.path}.")
        written = {field: value for field, value in row["compat"].items() if value != "auto"}
        compat = known_differences(name, model.base_url, model.id) | written
        return converted({**row, "provider": name, "compat": compat}, Model, what)


def merged(base: JsonObject, over: JsonObject) -> JsonObject:
    """Objects merge one level deep; everything else is replaced."""
    return base | {
        key: {**base[key], **value}
        if isinstance(value, dict) and isinstance(base.get(key), dict)
        else value
        for key, value in over.items()
    }


def _media_apart(row: JsonObject) -> JsonObject:
    row = {field: value for field, value in row.items() if field != "media"}
    models = row.get("models")
    if not isinstance(models, list | tuple):
        return row
    kinds = get_args(catalog.MediaKind)
    media = [model for model in models if isinstance(model, dict) and model.get("type") in kinds]
    return row | {"models": [m for m in models if m not in media], "media": media}


def converted(row: JsonObject, shape: type[T], what: str) -> T:
    """`what` is the subject of the error's sentence."""
    try:
        return msgspec.convert(row, shape, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(
            f"{what} has a wrong value ({error}); correct it in {Place.MODELS.path}."
        ) from error


def is_http(url: str) -> bool:
    try:
        parts = urlsplit(url)
        has_host = bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    return has_host and parts.scheme in ("http", "https") and not re.search(r"[\x00- ]", url)


def _local_url(address: str, default: str) -> str:
    """Ollama's variable may leave out the scheme, the host or the port."""
    if "://" not in address:
        host, colon, port = address.rstrip("/").rpartition(":")
        if not (colon and port.isdigit()):
            host, port = address.rstrip("/"), default.removesuffix("/v1").rpartition(":")[2]
        address = f"http://{'127.0.0.1' if host in ('', '0.0.0.0') else host}:{port}"
    return address.rstrip("/").removesuffix("/v1") + "/v1"
