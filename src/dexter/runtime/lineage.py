"""What an agent takes from the one that started it, beyond its task."""

from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from dexter.ai.credentials import Keys
from dexter.guard.books import Books
from dexter.guard.settings import PermissionSettings, SandboxSettings, stricter
from dexter.runtime.mcp_servers import McpServers
from dexter.runtime.options import Options
from dexter.runtime.settings import Settings


class Rights(Struct, frozen=True):
    """All that a parent may do. Its child may do no more, whatever the child's settings say."""

    permissions: PermissionSettings
    sandbox: SandboxSettings
    tools: tuple[str, ...]
    unmetered_lanes: bool = False


class Lineage(Struct, frozen=True, kw_only=True):
    """The defaults are those of an agent that stands alone."""

    books: Books | None = None
    rights: Rights | None = None
    origin: Path | None = None
    """The directory whose `.dexter` folder applies, if that is not the working directory."""
    shared_skills: tuple[str, ...] | None = None
    """The project's skill folders outside `.dexter`, if a parent has settled which are trusted."""
    mcp: McpServers | None = None
    """None until a session has settled them."""
    needless: tuple[str, ...] = ()
    """pi's extensions that a parent has found to be of no use without a user."""
    guards: tuple[str, ...] = ()
    """Those that check the parent's tool calls. If one does not load here, no call passes."""
    keys: Keys = Keys()
    variables: dict[str, str | None] = {}
    """Changes to the environment of commands. None removes a variable."""
    connection: str | None = None
    """With `--remote`, the name of the parent's SSH connection."""
    patient: bool = False
    """It waits out its provider's troubles, whatever the settings say."""

    def settings(self, own: Settings) -> Settings:
        if self.patient:
            own = replace(own, retry=replace(own.retry, wait_out=True))
        if not (rights := self.rights):
            return own
        agents = replace(own.subagents, unmetered_lanes=rights.unmetered_lanes)
        return replace(
            own, permissions=rights.permissions, sandbox=rights.sandbox, subagents=agents
        )

    def options(self, asked: Options) -> Options:
        if not (rights := self.rights):
            return asked
        mode = stricter(rights.permissions.mode, asked.permissions)
        return replace(asked, permissions=mode, sandbox=rights.sandbox.enabled or asked.sandbox)


ALONE = Lineage()
