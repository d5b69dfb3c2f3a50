"""A project's skills in the folders of other agents.

Each folder is trusted apart from `.dexter`. An agent may write there, and a changed skill must not
take the project's deny rules with it.
"""

import os
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from dexter.guard.trust import Trust
from dexter.runtime.resource_files import skill_files
from dexter.runtime.ui import UI
from dexter.system.errors import InputError
from dexter.system.paths import pi_dir, project_root
from dexter.system.text import listed, visible

_IN_A_PROJECT = (".agents/skills", ".pi/skills", ".claude/skills")


class Shared(Struct):
    folder: Path
    loads: bool
    trust: Trust | None = None
    problem: str = ""

    @property
    def undecided(self) -> bool:
        return self.trust is not None and self.trust.decision is None


def users_folders() -> list[Path]:
    claude = os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude"
    homes = ("~/.agents", pi_dir(), claude)
    return [Path(os.path.expanduser(at), "skills").absolute() for at in homes]


def projects_folders(cwd: Path, approve: bool | None) -> list[Shared]:
    """From `cwd` up to the project's root."""
    root, found = project_root(cwd), []
    above = (path for path in (cwd, *cwd.parents) if path.is_relative_to(root))
    folders = [at / name for at in above for name in _IN_A_PROJECT if os.path.isdir(at / name)]
    seen = {os.path.realpath(folder) for folder in users_folders()} if folders else set()
    for folder in folders:
        if (real := os.path.realpath(folder)) not in seen:
            seen.add(real)
            found.append(_judged(folder) if approve is None else Shared(folder, approve))
    return found


def notices(folders: Sequence[Shared]) -> list[str]:
    lines = [shared.problem for shared in folders if shared.problem]
    if names := [str(shared.folder) for shared in folders if shared.undecided]:
        lines.append(
            f"The skills in {listed(names)} are not trusted as they are, so they are not loaded. "
            "Accept them in the terminal UI, or for one run with --approve."
        )
    return [visible(line) for line in lines]


async def ask(ui: UI, folders: Sequence[Shared]) -> bool:
    """One question for them all. Says whether it was answered."""
    trusts = [shared.trust for shared in folders if shared.trust]
    if not trusts:
        return False
    changed = [name for trust in trusts for name in trust.changed]
    lead = "Changed since you trusted them" if changed else "Files"
    question = (
        f"Trust the skills in {listed(str(trust.folder) for trust in trusts)}?\n"
        "They are instructions that the model will follow.\n"
        f"{lead}: {listed(changed or (name for trust in trusts for name in trust.files), 8)}"
    )
    if (trusted := await ui._trusts(visible(question))) is None:
        return False
    for shared in folders:
        if shared.trust:
            shared.trust.decide(trusted)
            shared.loads = trusted
    return True


def _judged(folder: Path) -> Shared:
    try:
        files = [Path(file) for file, _ in skill_files(folder)]
        trust = Trust(folder, files) if files else None
    except (InputError, OSError) as error:
        return Shared(folder, False, problem=f"The skills in {folder} are not loaded: {error}")
    return Shared(folder, bool(trust and trust.decision), trust)
