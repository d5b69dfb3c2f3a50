"""What a scripted server can be told to answer, and what it records."""

import functools
import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal, TypeAlias

_GEMINI = "/models/[^/]+:streamGenerateContent"
PATHS = {
    "mistral-conversations": ("/mistral", "/mistral/v1/chat/completions"),
    "openai-completions": ("/v1", "/chat/completions"),
    "azure-openai-responses": ("/azure/openai/v1", "/azure/.*/responses"),
    "openai-codex-responses": ("", "/codex/responses"),
    "openai-responses": ("/v1", "/responses"),
    "pi-messages": ("/pi", "/pi/messages"),
    "anthropic-messages": ("", "/v1/messages"),
    "google-vertex": ("/v1/projects/p/locations/global", f"/publishers/google{_GEMINI}"),
    "google-generative-ai": ("/v1beta", _GEMINI),
    "bedrock-converse-stream": ("", "/model/[^/]+/converse-stream"),
    "ollama-chat": ("", "/api/chat"),
}
"""For each protocol, a base path and how a model request's path ends. The first match decides."""


@dataclass(frozen=True)
class Call:
    """A tool call. Arguments given as a string are sent as they are, valid or not."""

    name: str
    arguments: Mapping[str, Any] | str = field(default_factory=dict)
    id: str | None = None


@dataclass(frozen=True)
class Reply:
    """A well-formed reply, in the protocol of the request. It is cut at the output limit."""

    text: str = ""
    calls: Sequence[Call] = ()
    _: KW_ONLY
    thinking: str = ""
    input_tokens: int | None = None
    """The whole prompt, cached or not. By default, a token for four bytes of the request."""
    cached_tokens: int = 0
    output_tokens: int | None = None
    """By default, a token for four characters. Never reported above the output limit."""
    piece_chars: int = 64
    """How much text each event carries."""
    pause_seconds: float = 0
    """Between events."""


@dataclass(frozen=True)
class Failure:
    """An HTTP error. `error` is its message, or the whole `error` object of its body."""

    status: int
    error: str | Mapping[str, Any] = "scripted failure"
    headers: Mapping[str, str] = field(default_factory=dict)
    _: KW_ONLY
    after: Reply | None = None
    """With this, the response is a stream that sends these blocks and then the error."""


@dataclass(frozen=True)
class Raw:
    """A response spelled out. Bytes are sent as they are, and a mapping as one event."""

    chunks: Iterable[bytes | Mapping[str, Any]]
    _: KW_ONLY
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)
    then: Literal["end", "drop", "hang"] = "end"
    """End the body properly, drop the connection, or stay silent until the client leaves."""
    pause_seconds: float = 0
    """Between chunks."""


@dataclass
class Request:
    path: str
    headers: dict[str, str]
    """With names in lower case."""
    body: bytes
    _time: float
    """`time.monotonic()` when all of it had arrived."""
    _abandoned: bool = False
    """The client closed the connection before the response ended."""

    @functools.cached_property
    def json(self) -> Any:
        return json.loads(self.body.decode())

    @property
    def api(self) -> str:
        found = (api for api, (_, end) in PATHS.items() if re.search(f"{end}$", self.path))
        return next(found, "")


Step: TypeAlias = "str | Call | Reply | Failure | Raw | Callable[[Request], Step]"
"""A string or a call is short for a `Reply` with nothing else."""
