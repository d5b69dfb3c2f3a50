"""One server's entry in `mcpServers`. Fields that only other programs know are ignored."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from fnmatch import fnmatchcase
from itertools import pairwise
from typing import Annotated, Literal
from urllib.parse import parse_qsl, urlsplit

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from dexter.extensions.mcp.names import prefix_of
from dexter.runtime.mcp_servers import Declared
from dexter.system.errors import InputError
from dexter.system.text import one_line

_VARIABLE = re.compile(r"\$\{(?:env:)?([A-Za-z_]\w*)(?::-([^{}]*+))?\}", re.ASCII)
_HTTP = ("http", "streamable-http", "streamable_http", "streamablehttp", "sse")
_SECRET_NAME = re.compile(r"(key|token|secret|password|_pat|auth|authorization)$", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"://[^/:@\s]*+:([^/@\s]++)@")
_MIN_CREDENTIAL_CHARS = 12
"""A shorter value, such as a project's key in a tracker, is often a word that the model needs."""
OAUTH_VALUES = ("client_id", "client_secret", "private_key")
"""Those that a variable or a command may give."""
_Word = str | int | float | bool


class UnsetVariable(ValueError):
    pass


class OAuth(Struct, frozen=True, rename="camel"):
    client_id: str = ""
    client_secret: str = ""
    client_name: str = "Dexter"
    client_metadata_url: str = ""
    scope: str = ""
    callback_url: str = ""
    callback_port: Annotated[int, Meta(ge=0, le=65535)] = 0
    grant_type: Literal["authorization_code", "client_credentials"] = "authorization_code"
    private_key: str = ""
    signing_algorithm: str = "RS256"


class Entry(Struct, frozen=True, rename="camel"):
    type: str = ""
    command: str = ""
    args: tuple[str, ...] = ()
    env: dict[str, str] = {}
    cwd: str = ""
    url: str = ""
    headers: dict[str, str] = {}
    oauth: OAuth = OAuth()
    timeout: Annotated[float, Meta(gt=0, le=10**9)] = 60
    """Seconds without an answer or a sign of progress."""
    disabled: bool = False
    enabled: bool = True
    exposure: str = ""
    tool_exposure: dict[str, str] = {}

    @property
    def has_token(self) -> bool:
        """In a header or in its address, so that it needs no login."""
        named = "authorization" in map(str.lower, self.headers)
        return named or bool(urlsplit(self.url).netloc.rpartition("@")[0])

    def hides(self, tool: str) -> bool:
        """By pi's fields, so that a file brought from there offers no more than it did."""
        matching = (how for name, how in self.tool_exposure.items() if fnmatchcase(tool, name))
        return (self.tool_exposure.get(tool) or next(matching, self.exposure)) == "hidden"

    def credentials(self) -> list[str]:
        """The values whose names say that they are secret, and the passwords in addresses."""
        named = [*self.env.items(), *self.headers.items(), *parse_qsl(self.url.partition("?")[2])]
        named += [("secret", self.oauth.client_secret), ("key", self.oauth.private_key)]
        for flag, following in pairwise([*self.args, ""]):
            name, _, joined = flag.partition("=")
            named += [(name, joined or following)] * name.startswith("-")
        values = [text for name, text in named if _SECRET_NAME.search(name)]
        values += _URL_PASSWORD.findall(" ".join([self.url, *self.args, *self.env.values()]))
        bare = (re.sub(r"(?i)^(bearer|basic|token) +", "", text.strip()) for text in values)
        return [t for t in bare if len(t) >= _MIN_CREDENTIAL_CHARS and not os.path.exists(t)]


def checked(name: str, declared: Declared) -> Entry:
    """With its variables filled in. Raises `InputError`."""
    try:
        entry = msgspec.convert(_tidied(declared.entry), Entry, strict=False)
        entry = _filled(entry) if declared.file else entry
        _require_one_transport(entry)
    except ValueError as error:
        where = f" in {declared.file}" * bool(declared.file)
        fault = f"has a wrong value ({error}); correct it"
        fault = fault if isinstance(error, msgspec.ValidationError) else str(error)
        raise InputError(f"The MCP server {one_line(name)}{where} {fault}.") from error
    return entry


def each_checked(servers: Mapping[str, Declared]) -> Iterator[tuple[str, Entry | InputError]]:
    taken: dict[str, str] = {}
    for name, declared in servers.items():
        try:
            if (first := taken.setdefault(prefix_of(name).lower(), name)) != name:
                both = f"{one_line(first)} and {one_line(name)}"
                raise InputError(f"The MCP servers {both} would share tool names; rename one.")
            yield name, checked(name, declared)
        except InputError as error:
            yield name, error


def _tidied(written: Mapping[str, object]) -> dict[str, object]:
    """People write null for a field that they do not use, and a port as a number."""

    def text(value: object) -> object:
        plain = isinstance(value, _Word) and not isinstance(value, str)
        return msgspec.json.encode(value).decode() if plain else value

    fields = {name: value for name, value in written.items() if value is not None}
    if isinstance(args := fields.get("args"), list):
        fields["args"] = list(map(text, args))
    for name in ("env", "headers"):
        if isinstance(values := fields.get(name), dict):
            fields[name] = {key: text(value) for key, value in values.items()}
    return fields


def _filled(entry: Entry) -> Entry:
    def path(text: str) -> str:
        return _expanded(os.path.expanduser(text) if text[:2] in ("~", "~/") else text)

    def each(values: dict[str, str], fill: Callable[[str], str]) -> dict[str, str]:
        return {name: fill(value) for name, value in values.items()}

    return replace(
        entry,
        command=path(entry.command),
        args=tuple(map(path, entry.args)),
        cwd=path(entry.cwd),
        url=_expanded(entry.url),
        env=each(entry.env, _unless_command),
        headers=each(entry.headers, _unless_command),
        oauth=replace(
            entry.oauth, **{f: _unless_command(getattr(entry.oauth, f)) for f in OAUTH_VALUES}
        ),
    )


def _unless_command(text: str) -> str:
    """A variable's value is never run, so one that starts with `!` gets the escape, `!!`."""
    if text.startswith("!"):
        return text
    return "!" * (value := _expanded(text)).startswith("!") + value


def _expanded(text: str) -> str:
    def value(found: re.Match[str]) -> str:
        name, default = found.groups()
        if default is None and name not in os.environ:
            raise UnsetVariable(f"needs the variable {name}; set it")
        return os.environ.get(name) or default or ""

    return _VARIABLE.sub(value, text)


def _require_one_transport(entry: Entry) -> None:
    kind = entry.type.lower()
    if bool(entry.command) == bool(entry.url):
        raise ValueError("needs either `command` or `url`; give it one of them")
    if kind and kind not in (_HTTP if entry.url else ("stdio",)):
        fitting = "http or sse" if entry.url else "stdio"
        raise ValueError(f"has the type {one_line(entry.type)!r}; write {fitting}")
    if entry.url and not (re.match("(?i)https?://", entry.url) and _has_host(entry.url)):
        raise ValueError("has a `url` that is no http or https address; correct it")
    if entry.oauth.grant_type == "client_credentials" and not entry.oauth.client_id:
        raise ValueError("has a `grantType` that needs `clientId`; add it")


def _has_host(url: str) -> bool:
    try:
        return bool(urlsplit(url).hostname) and urlsplit(url).port != 0
    except ValueError:
        return False
