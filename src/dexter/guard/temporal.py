"""Where Temporal's own settings keep credentials. Whoever has them can give workers tasks."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

LABEL = "temporal-key"
VARIABLES = frozenset(
    {
        "TEMPORAL_API_KEY",
        "TEMPORAL_CODEC_AUTH",
        "TEMPORAL_GRPC_META_AUTHORIZATION",
        "TEMPORAL_TLS_CLIENT_KEY_DATA",
        "TEMPORAL_TLS_KEY_DATA",
    }
)
IN_HOME = (".config/temporalio", "Library/Application Support/temporalio")
_KEY_PATH_VARIABLES = ("TEMPORAL_TLS_CLIENT_KEY_PATH", "TEMPORAL_TLS_KEY")
_MAX_FILE_BYTES = 256 * 1024


def key_files() -> list[str]:
    """Those of this machine's settings, wherever they lie."""
    return [*_config_files(), *_tls_keys()]


def secrets() -> set[str]:
    found = {os.environ.get(name, "") for name in VARIABLES}
    found |= set(map(_text_of, _tls_keys()))
    for setting in (("api_key",), ("tls", "client_key_data"), ("grpc_meta", "authorization")):
        found |= set(_in_profiles(*setting))
    return {key.strip().removeprefix("Bearer ") for key in found} - {""}


def _config_files() -> list[str]:
    folders = [os.path.expanduser(f"~/{name}") for name in IN_HOME]
    if base := os.environ.get("XDG_CONFIG_HOME"):
        folders.append(f"{base}/temporalio")
    named = os.environ.get("TEMPORAL_CONFIG_FILE", "")
    return _existing([named, *(f"{folder}/temporal.toml" for folder in folders)])


def _tls_keys() -> list[str]:
    named = (os.environ.get(name, "") for name in _KEY_PATH_VARIABLES)
    return _existing([*named, *_in_profiles("tls", "client_key_path")])


def _in_profiles(*setting: str) -> Iterator[str]:
    for file in _config_files():
        import tomllib

        with suppress(ValueError, RecursionError):
            profiles = tomllib.loads(_text_of(file)).get("profile")
            for value in profiles.values() if isinstance(profiles, dict) else ():
                if isinstance(found := _within(value, setting), str):
                    yield found


def _within(table: Any, names: tuple[str, ...]) -> Any:
    for name in names:
        table = table.get(name) if isinstance(table, Mapping) else None
    return table


def _existing(names: list[str]) -> list[str]:
    return [os.path.abspath(name) for name in names if os.path.isfile(name)]


def _text_of(file: str) -> str:
    with suppress(OSError), Path(file).open(errors="replace") as opened:
        return opened.read(_MAX_FILE_BYTES)
    return ""
