"""Every path that Dexter owns. The table in docs/files.md is generated from `Place`."""

import hashlib
import os
from enum import Enum, StrEnum
from pathlib import Path

from dexter.system import git

AGENT_DIR_VARIABLE = "DEXTER_AGENT_DIR"
AGENT_DIR_IN_HOME = ".dexter/agent"
PROJECT_DIR = ".dexter"
PROJECT_MCP = ".mcp.json"


def agent_dir() -> Path:
    """The folder of the user's own state."""
    return Path(
        os.path.expanduser(os.environ.get(AGENT_DIR_VARIABLE) or f"~/{AGENT_DIR_IN_HOME}")
    ).absolute()


def pi_dir() -> Path:
    """pi's counterpart of `agent_dir`."""
    named = os.environ.get("PI_CODING_AGENT_DIR") or "~/.pi/agent"
    return Path(os.path.expanduser(named)).absolute()


class Place(Enum):
    """A file or folder in the agent folder, with what it holds."""

    SETTINGS = "settings.json", "Your settings."
    MODELS = "models.json", "Your own providers and models, and changes to the built-in ones."
    CATALOG = "catalog/", "What `dexter models update` has fetched. Can be deleted."
    AUTH = "auth.json", "Your logins, and those keys and tokens that no keychain holds."
    MCP = "mcp.json", "Your MCP servers."
    MCP_LOGINS = "mcp-logins/", "Your logins to MCP servers."
    MCP_LOGS = "mcp-logs/", "What MCP servers wrote to stderr. Can be deleted."
    SECRETS = "secrets.json", "The names of your secrets, and those values that no keychain holds."
    TRUST = "trusted.json", "Which projects' settings and extensions you have accepted or declined."
    SYSTEM_PROMPT = "SYSTEM.md", "Replaces the system prompt."
    APPENDED_PROMPT = "APPEND_SYSTEM.md", "Is added to the system prompt."
    EXTENSIONS = "extensions/", "Your extensions."
    ROLES = "agents/", "Your roles for subagents."
    SKILLS = "skills/", "Your skills."
    LEARNT_SKILLS = "learnt-skills/", "Skills that the agent has written."
    SKILL_USAGE = "skill-usage.json", "How often each skill was loaded."
    PROMPTS = "prompts/", "Your prompt templates."
    THEMES = "themes/", "Your themes."
    PACKAGES = "packages/", "What `dexter install` has fetched, which it can fetch again."
    KEYBINDINGS = "keybindings.json", "Your keys."
    HISTORY = "history.jsonl", "The prompts that you typed. Can be deleted."
    SESSIONS = "sessions/", "Transcripts, in one folder for each working directory."
    REMOTES = "remotes/", "For each `--remote`, a socket and an empty folder that stands for it."
    SUBAGENTS = "subagents/", "Transcripts of child agents, in one folder for each run."
    WORKTREES = "worktrees/", "The worktrees of isolated agents, while they work."
    RUNS = "fanout/", "The tasks and results of each `dexter fanout`, for `--resume`."
    EVALS = "evals/", "The trials of each `dexter eval`: results, output, changes and sessions."
    CLUSTER = "cluster/", "A worker's copies of code and undelivered work. A client's open runs."
    LEDGERS = "ledger/", "What each run reserved and spent."
    LOOPS = "loops/", "For each repository, its unattended runs' caps and the step in flight."
    TRAILS = "trails/", "What each process of a loop did, for `dexter web`. Can be deleted."
    GOALS = "goals/", "Each project's `/goal`, and any `GOAL.md` that the page replaced."
    MEMORIES = "memories/", "`USER.md`: what the agent remembers about you."
    PROJECTS = "projects/", "What the agent has learnt in each repository, such as `MEMORY.md`."
    CRON = "cron/", "The jobs of `/cron`, in one file for each checkout."
    PAUSE = "PAUSE", "While it exists, no unattended loop starts another attempt."
    STAGES = "stages/", "Your own prompts for the stages of `dexter build`."
    CHECKPOINTS = "checkpoints/", "Snapshots of your projects, for `/rewind`. Can be deleted."
    SERVICES = "services/", "Records and logs of processes that outlive their starter."
    LOCAL_MODELS = "local-models/", "The starter model. Can be deleted."
    SPILL = "spill/", "Tool output too long for the context, and pasted images. Can be deleted."
    CACHE = "cache/", "Indexes, MCP tool lists and compiled pi extensions. Can be deleted."
    TROVE = "cache/trove/", "The words of your checkouts, for `trove_query`. Can be deleted."
    BROWSER = "browser/", "The profile of the browser that Dexter starts, with its cookies."
    LOCKS = "locks/", "Empty lock files. Can be deleted while nothing runs."
    DEBUG_LOG = "debug.log", "Tracebacks. Can be deleted."

    @property
    def path(self) -> Path:
        return agent_dir() / self.value[0]


class StorePart(StrEnum):
    """What one project's folder in `Place.CHECKPOINTS` holds."""

    REPOSITORY = "git"
    SCRATCH = "scratch"
    LOCK = "lock"
    SIZE = "bytes"


def session_folder(cwd: Path) -> Path:
    """Where the sessions of one working directory live, named as pi names it."""
    name = os.fsencode(cwd).removeprefix(b"/").translate(bytes.maketrans(b"/\\:", b"---"))
    # A file name holds 255 bytes. Folders that collide are told apart by the sessions' headers.
    return Place.SESSIONS.path / f"--{name[-250:].decode(errors='ignore')}--"


def project_root(cwd: Path) -> Path:
    return git.project(cwd)


def repository(cwd: Path) -> Path:
    """What all worktrees of a repository have in common: its git folder. Outside git, `cwd`."""
    folders = git.folders(root := project_root(cwd))
    return folders[1] if folders else root


def repository_key(cwd: Path) -> str:
    return hashlib.sha256(os.fsencode(repository(cwd))).hexdigest()[:12]


def repository_state(cwd: Path) -> Path:
    """The folder for what is learnt in a repository. It is ours, so that no clone can bring one,
    and it may not exist yet."""
    return Place.PROJECTS.path / repository_key(cwd)


def memory_file(target: str, cwd: Path) -> Path:
    """`USER.md` for the target `user`, else the repository's `MEMORY.md`."""
    if target == "user":
        return Place.MEMORIES.path / "USER.md"
    return repository_state(cwd) / "MEMORY.md"


NEEDING_TRUST = (Place.SETTINGS, Place.EXTENSIONS, Place.ROLES, Place.SKILLS, Place.PROMPTS)
"""What a project's folder can hold under the same names."""


def role_files(project: Path | None) -> list[Path]:
    """The user's, then those in a trusted project's folder."""
    folders = [Place.ROLES.path, *([project / Place.ROLES.value[0]] if project else [])]
    return [path for at in folders for path in sorted(at.glob("[!.]*.[mM][dD]")) if path.is_file()]


def project_folder(cwd: Path) -> Path | None:
    """The nearest `.dexter` with something that needs trust, from `cwd` up to the root."""
    root, own = project_root(cwd), agent_dir().resolve()
    for folder in (path / PROJECT_DIR for path in (cwd, *cwd.parents) if path.is_relative_to(root)):
        if folder != own and any(os.path.exists(folder / p.value[0]) for p in NEEDING_TRUST):
            return folder
    return None
