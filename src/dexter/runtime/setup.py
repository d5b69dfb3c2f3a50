"""What a session was set up from, which its children need to know."""

from collections.abc import Callable
from contextlib import AsyncExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import Struct, field

from dexter.guard.places import Places
from dexter.runtime.lineage import Lineage
from dexter.runtime.opening import local_folder
from dexter.runtime.options import Options
from dexter.runtime.settings import Settings
from dexter.runtime.ui import UI

if TYPE_CHECKING:
    from dexter.runtime.remote_side import RemoteSide


class Setup(Struct, frozen=True):
    options: Options
    settings: Settings
    lineage: Lineage
    project: Path | None
    """The `.dexter` folder that was loaded."""
    places: Places
    ui: UI
    remote_side: "RemoteSide | None" = None
    """With `--remote`. `places` are those of this machine even then."""
    exports: dict[str, Callable[[], str]] = {}
    """Variables for the shell's commands."""
    shared_skills: list[str] = []
    """The project's skill folders outside `.dexter` that were loaded."""
    prompt_templates: list[Path] = []
    """Files and folders that pi's extensions have added."""
    replacers: list[str] = []
    """The extensions that replace a core tool."""
    kept: dict[object, Any] = {}
    """What built-in extensions share with each other, one of each type."""
    sources: AsyncExitStack = field(default_factory=AsyncExitStack)
    """What can start children. It is closed first."""
    children: AsyncExitStack = field(default_factory=AsyncExitStack)

    @property
    def local_folder(self) -> Path:
        return local_folder(self.options, self.places.cwd)
