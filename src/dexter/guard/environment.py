"""The environment of every command that a model or an extension runs."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path

from dexter.ai.credentials import MIN_SECRET_CHARS, Credentials
from dexter.guard import temporal
from dexter.system.machine import Machine

# Keys of model providers beyond the catalog, and what would send a nested agent to our endpoint.
OTHER_PROVIDER_VARIABLES = frozenset(
    {
        "ANTHROPIC_AUTH_TOKEN",
        "ANTHROPIC_BASE_URL",
        "ANTHROPIC_OAUTH_TOKEN",
        "CLAUDE_CODE_OAUTH_TOKEN",
        "OPENAI_BASE_URL",
    }
)

# Nobody is there to answer a pager, an editor or a password prompt.
UNATTENDED = {
    "GIT_EDITOR": "true",
    "GIT_PAGER": "cat",
    "GIT_SEQUENCE_EDITOR": "false",
    "GIT_TERMINAL_PROMPT": "0",
    "PAGER": "cat",
}

# A placeholder key, such as `lm-studio`, can also be part of a folder's name.
_ESSENTIAL = ("PATH", "HOME", "PWD", "TMPDIR")


def provider_keys(credentials: Credentials) -> set[str]:
    """Those that Dexter can use, and those of other providers in the environment."""
    names = (name for name in OTHER_PROVIDER_VARIABLES if not name.endswith("_URL"))
    others = (os.environ.get(name, "").strip() for name in names)
    return credentials.secrets() | {key for key in others if len(key) >= MIN_SECRET_CHARS}


def command_environment(
    credentials: Credentials, cwd: Path, changes: Mapping[str, str | None] = {}
) -> dict[str, str]:
    """The user's own environment, without provider keys and without what launched Dexter.
    Among the `changes`, None removes a variable."""
    env = _keyless(credentials, os.environ)
    ours = Path(sys.prefix)
    # `activate` sets the prompt variable; `uv run` and its kind do not.
    if sys.prefix != sys.base_prefix and not ("VIRTUAL_ENV_PROMPT" in env or _serves(ours, cwd)):
        _drop_entry(env, "VIRTUAL_ENV", ours)
        _drop_entry(env, "PATH", ours / "bin")
    if (source := Path(__file__).parents[2]).parent != cwd:
        _drop_entry(env, "PYTHONPATH", source)
    changed = {**env, **changes, **UNATTENDED}
    return {name: value for name, value in changed.items() if value is not None}


def far_environment(credentials: Credentials, machine: Machine) -> dict[str, str]:
    """That of a login on another machine. A key there would pay for an agent outside the caps."""
    return _keyless(credentials, machine.variables) | UNATTENDED


def _keyless(credentials: Credentials, variables: Mapping[str, str]) -> dict[str, str]:
    hidden = OTHER_PROVIDER_VARIABLES | temporal.VARIABLES | credentials.variables(variables)
    secrets = provider_keys(credentials)
    return {
        name: value
        for name, value in variables.items()
        if name not in hidden and not (name not in _ESSENTIAL and any(s in value for s in secrets))
    }


def _serves(venv: Path, cwd: Path) -> bool:
    """Whether it is the project's own. Lying somewhere below is not enough: `cwd` may be `~`."""
    return venv.parent == cwd or (venv.name == ".venv" and cwd.is_relative_to(venv.parent))


def _drop_entry(env: dict[str, str], name: str, folder: Path) -> None:
    if name in env:
        kept = [entry for entry in env.pop(name).split(os.pathsep) if Path(entry) != folder]
        if kept:
            env[name] = os.pathsep.join(kept)
