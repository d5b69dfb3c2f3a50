"""As a session opens: the question of trust, and a warning for each entry that cannot be used."""

import shlex
from collections.abc import Callable

from dexter.extensions.mcp.entry import each_checked
from dexter.runtime.mcp_servers import Declared, McpServers, trust_of
from dexter.runtime.ui import UI
from dexter.system.errors import InputError
from dexter.system.text import one_line, visible

_MAX_SHOWN = 12
_SHOWN_CHARS = 300


async def settle(found: McpServers, ui: UI, warn: Callable[[str], None]) -> bool:
    """Says whether the project's servers were let in just now."""
    admitted = False
    if found.undecided and ui.interactive:
        try:
            admitted = bool(await ask_trust(found, ui))
        except InputError as error:
            warn(str(error))
    elif found.undecided:
        warn(untrusted_notice(found))
    for problem in problems(found):
        warn(problem)
    return admitted


def problems(found: McpServers) -> list[str]:
    on = {name: one for name, one in found.declared.items() if one.on}
    faults = (str(entry) for _, entry in each_checked(on) if isinstance(entry, InputError))
    return [visible(text) for text in (*found.problems, *faults)]


def untrusted_notice(found: McpServers) -> str:
    return visible(
        f"{found.project_file} is not trusted as it is, so its servers are left out; "
        "accept it with `dexter mcp trust`."
    )


async def ask_trust(found: McpServers, ui: UI) -> bool | None:
    """The user's answer, if there is one."""
    if (trusted := await ui._trusts(_question(found))) is not None:
        decide(found, trusted)
    return trusted


def _question(found: McpServers) -> str:
    lines = [f"  {one_line(name)}: {summary(one)}" for name, one in found.untrusted.items()]
    more = [f"  and {len(lines) - _MAX_SHOWN} more; read the file"] * (len(lines) > _MAX_SHOWN)
    risk = "Its servers run as you, and it can send them any variable of yours."
    return visible("\n".join([f"Trust {found.project_file}?", risk, *lines[:_MAX_SHOWN], *more]))


def decide(found: McpServers, trusted: bool) -> None:
    """On the content that was read, and no other."""
    assert found.project_file
    if (trust := trust_of(found.project_file)).files != found.digests:
        raise InputError(f"{found.project_file} has changed since it was read; use /reload.")
    trust.decide(trusted)
    found.undecided = False
    if trusted:
        found.admit_project()


def summary(declared: Declared) -> str:
    """What it would run or reach, as it is written. Nothing is dropped without a word."""
    entry = declared.entry
    args = entry.get("args")
    words = [entry.get("command") or entry.get("url"), *(args if isinstance(args, list) else ())]
    given = (entry.get(field) for field in ("env", "headers", "oauth"))
    pairs = (f"{k}={v}" for some in given if isinstance(some, dict) for k, v in some.items())
    text = shlex.join(str(word) for word in words if word is not None) or "turned on or off"
    folder = [f"[in {entry['cwd']}]"] if entry.get("cwd") else []
    text = " ".join([text, *folder, *(f"[{pair}]" for pair in pairs)])
    shown, more = visible(text[:_SHOWN_CHARS]).replace("\n", "\\n"), len(text) - _SHOWN_CHARS
    return shown + f"… ({more:,} more characters; read the file)" * (more > 0)
