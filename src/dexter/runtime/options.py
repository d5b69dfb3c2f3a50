"""How a session is to be set up."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct, structs

from dexter.ai.model import THINKING_LEVELS, ThinkingLevel
from dexter.guard.limits import Limits
from dexter.guard.settings import MODES, Mode
from dexter.system.errors import InputError
from dexter.system.jsontext import JsonObject

ExtensionSource = str | Path | Callable[[Any], None]
_LISTS = (
    *("tools", "exclude_tools", "append_system_prompt"),
    *("extensions", "skills", "prompt_templates"),
)


class Cluster(Struct, frozen=True):
    """`--cluster` and `--via`."""

    address: str
    via: str


class Options(Struct, frozen=True, kw_only=True):
    """Each field matches a command-line flag. None leaves the choice to the session or settings."""

    cwd: str | Path | None = None
    """The working directory. By default, that of the session named, else the process's."""
    remote: str | None = None
    """`HOST:PATH`: the file and shell tools work there, over SSH."""
    model: str | None = None
    """`[provider/]id[:thinking]`."""
    thinking: ThinkingLevel | None = None
    api_key: str | None = None
    tools: Sequence[str] | None = None
    """Names or `*` patterns, which replace the default set; or only `+name` and `-name`."""
    exclude_tools: Sequence[str] = ()
    system_prompt: str | None = None
    append_system_prompt: Sequence[str] = ()
    context_files: bool = True
    """Whether AGENTS.md and CLAUDE.md are read."""
    extensions: Sequence[ExtensionSource] = ()
    """Paths, `builtin:NAME`, or `setup` functions."""
    discover_extensions: bool = True
    """Whether the built-in extensions load too, and those of the agent folder and settings."""
    skills: Sequence[str | Path] = ()
    """More skills: files or folders."""
    discover_skills: bool = True
    """Whether any others load."""
    prompt_templates: Sequence[str | Path] = ()
    """More prompt templates: files or folders."""
    discover_prompt_templates: bool = True
    """Whether any others load."""
    mcp: bool = True
    """Whether MCP servers are used."""
    _mcp_servers: Mapping[str, JsonObject] = {}
    """More of them, each written as in mcp.json but taken literally, with no `${VARIABLE}`. An
    editor hands in its own this way, and they replace the files' of the same name."""
    _cluster: Cluster | None = None
    """Where its subagents run, or the tasks of a fanout or a loop."""
    flags: Mapping[str, bool | str] = {}
    """Values for the flags that extensions register."""
    limits: Limits = Limits()
    schema: JsonObject | None = None
    """A JSON schema. A run then ends by submitting a value that fits it."""
    continue_latest: bool = False
    """Resume the working directory's latest session, if it has one."""
    session: str | Path | None = None
    """Resume this session: a path, or the start of an id."""
    fork: str | Path | None = None
    """Start from a copy of this session."""
    save: bool = True
    """Whether the session is written to disk."""
    session_dir: str | Path | None = None
    permissions: Mode | None = None
    sandbox: bool | None = None
    approve: bool | None = None
    """Whether the project's settings and extensions load. By default, if the user trusts them."""

    def __post_init__(self) -> None:
        if self.thinking not in (None, *THINKING_LEVELS):
            raise InputError(f"--thinking must be one of {', '.join(THINKING_LEVELS)}.")
        if self.permissions not in (None, *MODES):
            raise InputError(f"--permissions must be one of {', '.join(MODES)}.")
        if self.continue_latest + (self.session is not None) + (self.fork is not None) > 1:
            raise InputError("--continue, --session and --fork exclude each other; keep one.")
        if self.api_key is not None and self.model is None:
            raise InputError("--api-key needs --model, so that the key goes to the right provider.")
        local = {"--sandbox": self.sandbox, "--approve": self.approve, "--cluster": self._cluster}
        for flag, given in local.items():
            if given and self.remote is not None:
                raise InputError(f"{flag} needs a project on this machine; drop it or --remote.")
        for name in _LISTS:
            if isinstance(getattr(self, name), str | Path):
                raise InputError(f"`{name}` takes a list; put the string in one.")
        if not isinstance(self.limits, Limits):
            raise InputError("`limits` takes a `dexter.Limits`; make one.")

    def __repr__(self) -> str:
        fields = structs.asdict(self) | {"api_key": self.api_key and "(hidden)"}
        del fields["_mcp_servers"], fields["_cluster"]  # they may hold tokens
        return f"{type(self).__name__}({', '.join(f'{k}={v!r}' for k, v in fields.items())})"


def with_provider(provider: str | None, model: str) -> str:
    """What `--provider` and `--model` name together."""
    named = not provider or model.lower().startswith(f"{provider.lower()}/")
    return model if named else f"{provider}/{model}"
