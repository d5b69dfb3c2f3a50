"""Where a path lies. Permissions, the file tools and the sandbox all go by this one map."""

from collections.abc import Iterable
from enum import Enum, auto
from pathlib import Path

from dexter.guard import temporal
from dexter.system import git
from dexter.system.machine import LOCAL, Machine
from dexter.system.paths import AGENT_DIR_IN_HOME, PROJECT_DIR, PROJECT_MCP, Place, agent_dir
from dexter.system.patterns import lazy

_CREDENTIALS_IN_HOME = (
    *(".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker/config.json", ".config/gcloud"),
    *(".netrc", ".git-credentials", ".config/git/credentials", ".config/gh", ".config/glab-cli"),
    *(".npmrc", ".pypirc", ".cargo/credentials", ".cargo/credentials.toml", ".gem/credentials"),
    *(".pgpass", ".my.cnf", ".vault-token", ".terraform.d/credentials.tfrc.json"),
    *(".password-store", ".local/share/keyrings", ".local/share/python_keyring"),
    *("Library/Keychains", ".cache/huggingface/token", ".cache/huggingface/stored_tokens"),
    *(".claude/.credentials.json", ".codex/auth.json", ".pi/agent/auth.json"),
    ".pi/agent/mcp-auth.json",
    *(".config/Troy", ".config/troy-advanced", "Library/Application Support/Troy"),
    "Library/Application Support/troy-advanced",
    *temporal.IN_HOME,
)
_OUR_CREDENTIALS = (
    *(Place.AUTH, Place.MODELS, Place.SECRETS, Place.MCP, Place.MCP_LOGINS),
    Place.BROWSER,
    Place.TROVE,  # it has the words of files that this agent may be denied
)
# Each may be a link into a repository of dotfiles.
_OUR_LINKABLE = (Place.SETTINGS, Place.EXTENSIONS, Place.MCP)
# What a later shell or git runs. They matter when the project is the home folder itself.
_STARTUP_FILES_IN_HOME = (
    *(".bashrc", ".bash_profile", ".bash_login", ".profile", ".zshrc", ".zshenv", ".zprofile"),
    *(".config/fish", ".gitconfig", ".config/git"),
)
_TEMPORARY = ("/tmp", "/var/tmp", "/dev/shm")
_KEY_NAME = lazy(
    r"\.env(\..+)?|.+\.env|id_(rsa|dsa|ecdsa|ed25519)(_\w+)?|.+\.(key|pem|p12|pfx|jks|keystore|ppk)"
    r"|\.(netrc|pgpass|pypirc|git-credentials)|credentials\.json|service[-_]account.*\.json"
)
_PUBLIC_NAME = lazy(
    r"(.*[._-])?(example|sample|template|dist|defaults|schema)(\.\w+)?"
    r"|(ca|cacert|ca-bundle|cert|chain|fullchain|(.*[._-])?(pub|public))\.(pem|key)"
)
_SYSTEM_KEYS = lazy(r"/proc/.+/environ|(/private)?/etc/(g?shadow-?|ssh/ssh_host_\w+_key)")
_HARMLESS_IN_GIT = lazy(r".*\.lock|info/exclude|\w+_(editmsg|msg)")


class Zone(Enum):
    PROJECT = auto()
    TEMPORARY = auto()
    OUTSIDE = auto()
    PROTECTED = auto()
    """A change there could lift the guards, or run code later without them."""


class Places:
    """Its paths are real ones, and so must be those that it is asked about."""

    def __init__(self, cwd: Path, machine: Machine = LOCAL) -> None:
        self.cwd, self.machine, self.home = cwd, machine, real(machine.home, machine)
        self.project = machine.ask(git.project, cwd)
        self.git_folders = machine.ask(git.folders, self.project)
        """The checkout's own and the shared one, which are the same but in a linked worktree."""
        agent = self.home / AGENT_DIR_IN_HOME if machine.host else agent_dir()
        worktrees = real(agent / Place.WORKTREES.value[0], machine)
        ours = self.project.parent == worktrees
        shared = self.git_folders[1:] if ours and self.git_folders else ()
        self.lenders = tuple(folder.parent for folder in shared if folder.name == ".git")
        """The checkout, if the project is a worktree that we made from it."""
        named = (*_TEMPORARY, machine.variables.get("TMPDIR", ""))
        self.temporary = tuple(dict.fromkeys(self._real(p for p in named if p.startswith("/"))))
        self.credentials = self._real(
            [self.home / name for name in _CREDENTIALS_IN_HOME]
            + [agent / place.value[0] for place in _OUR_CREDENTIALS]
            + [Path(file) for file in (() if machine.host else temporal.key_files())]
        )
        above = (folder for folder in (cwd, *cwd.parents) if within(folder, self.project))
        self.protected = self._real(
            [
                agent,
                *(agent / place.value[0] for place in _OUR_LINKABLE),
                *(at / PROJECT_MCP for at in above if machine.lexists(at / PROJECT_MCP)),
                *(self.home / name for name in _STARTUP_FILES_IN_HOME),
            ]
        )
        """Beside every `.git`, `.dexter` and `.mcp.json` in the project."""
        self._zones = {
            **dict.fromkeys(self.temporary, Zone.TEMPORARY),
            **dict.fromkeys((self.home, *self.lenders), Zone.OUTSIDE),
            self.project: Zone.PROJECT,
            **dict.fromkeys((*self.protected, *(self.git_folders or ())), Zone.PROTECTED),
        }

    def zone(self, path: Path) -> Zone:
        """The innermost folder decides, so a home inside /tmp is no temporary folder."""
        base = next((p for p in (path, *path.parents) if p in self._zones), None)
        if base is None:
            return Zone.OUTSIDE
        zone, names = self._zones[base], [name.lower() for name in path.parts[len(base.parts) :]]
        if base in (self.git_folders or ()):
            zone, names = Zone.PROJECT, [".git", *names]
        if zone is Zone.PROJECT and ".git" in names:
            inner = "/".join(names[names.index(".git") + 1 :])
            return zone if _HARMLESS_IN_GIT.fullmatch(inner) else Zone.PROTECTED
        ours = PROJECT_DIR in names or PROJECT_MCP in names
        return Zone.PROTECTED if zone is Zone.PROJECT and ours else zone

    def holds_keys(self, path: Path) -> bool:
        name = path.name.lower()
        if _KEY_NAME.fullmatch(name) and not _PUBLIC_NAME.fullmatch(name):
            return not self.machine.isdir(path)  # `.env` is also a name for a virtual environment
        inside = any(within(path, store) for store in self.credentials)
        return (inside and not name.endswith(".pub")) or bool(_SYSTEM_KEYS.fullmatch(str(path)))

    def shown(self, path: Path) -> str:
        """As a rule would name it."""
        return f"~/{path.relative_to(self.home)}" if self.home in path.parents else str(path)

    def _real(self, paths: Iterable[str | Path]) -> tuple[Path, ...]:
        self.machine.foresee(listed := list(paths))
        return tuple(real(path, self.machine) for path in listed)


def real(path: str | Path, machine: Machine = LOCAL) -> Path:
    return Path(machine.realpath(path))


def real_entry(path: Path, machine: Machine = LOCAL) -> Path:
    """What a deletion removes: a symlink at the end of the path is not followed."""
    if path.name in ("", ".."):
        return real(path, machine)
    return real(path.parent, machine) / path.name


def within(path: Path, folder: Path) -> bool:
    """By whole names, so /srv/app2 is not within /srv/app."""
    return path.parts[: len(folder.parts)] == folder.parts
