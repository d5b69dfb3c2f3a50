"""The variables that a scheduled run takes from the shell in which it was installed."""

import os
import re
from collections.abc import Callable, Sequence

from dexter.ai.credentials import Credentials
from dexter.ai.model import Model
from dexter.system.errors import InputError
from dexter.system.paths import AGENT_DIR_VARIABLE, agent_dir

CARRIED = re.compile(
    r"HOME|USER|LOGNAME|SHELL|TZ|LANG|LC_(ALL|CTYPE)|VIRTUAL_ENV(_PROMPT)?|PYTHON_KEYRING_BACKEND"
    r"|XDG_((CONFIG|DATA|CACHE|STATE)_HOME|RUNTIME_DIR)|DBUS_(SESSION|SYSTEM)_BUS_ADDRESS"
    r"|SSL_CERT_(FILE|DIR)|(?i:(https?|all|no)_proxy)|GIT_CONFIG_(GLOBAL|SYSTEM|NOSYSTEM)"
    r"|OLLAMA_HOST|LLAMA_BASE_URL|DEXTER_(SUPERVISOR|EXECUTER)_MODEL"
    r"|TEMPORAL_(NAMESPACE|PROFILE|CONFIG_FILE|TLS(_SERVER_NAME|_\w+_PATH)?)"
)


def carried(named: Sequence[str], is_secret: Callable[[str], bool]) -> dict[str, str]:
    """`named` are those of `--env`."""
    for name in named:
        if name not in os.environ:  # it may be NAME=VALUE, so it is not shown whole
            shown = name.partition("=")[0]
            raise InputError(f"--env takes the name of a variable that is set; export {shown}.")
        if is_secret(os.environ[name]):
            raise InputError(f"{name} holds a key or a secret, which no schedule keeps; omit it.")
    kept = {name: value for name, value in os.environ.items() if CARRIED.fullmatch(name)}
    kept |= {name: os.environ[name] for name in named}
    folders = dict.fromkeys(filter(os.path.isabs, os.get_exec_path()))
    return kept | {"PATH": os.pathsep.join(folders), AGENT_DIR_VARIABLE: str(agent_dir())}


def bare() -> dict[str, str]:
    """The least that any scheduler gives to what it starts."""
    return {"PATH": "/usr/bin:/bin", "HOME": os.path.expanduser("~")}


def require_stored_keys(models: Sequence[Model], credentials: Credentials) -> None:
    """A trial alone would not do: without its key, a run may quietly take another model."""
    for provider in dict.fromkeys(model.provider for model in models):
        if names := credentials.variables_behind(provider):
            raise InputError(
                f"The key of {provider} is only in this shell's {names[0]}, which a scheduled run "
                f"does not get; {how_to_store(provider)}."
            )


def how_to_store(provider: str) -> str:
    """Not in the keychain, which may be locked while the user is away."""
    return f"store it with `dexter login {provider} --file`"
