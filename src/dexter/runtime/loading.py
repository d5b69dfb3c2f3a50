"""Reading settings and extensions: the user's, and the project's once it is trusted."""

from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from dexter.guard.trust import MAX_BYTES, Trust
from dexter.runtime import pi_files
from dexter.runtime.extensions import Extensions
from dexter.runtime.lineage import ALONE, Lineage
from dexter.runtime.mcp_servers import McpServers, find_servers
from dexter.runtime.opening import working_directory
from dexter.runtime.options import Options
from dexter.runtime.resource_files import paths_in
from dexter.runtime.settings import PackageEntry, Settings, load_settings
from dexter.system.documents import read_document
from dexter.system.errors import InputError
from dexter.system.paths import NEEDING_TRUST, Place, project_folder
from dexter.system.text import visible


class _Named(Struct):
    extensions: tuple[str, ...] = ()
    skills: tuple[str, ...] = ()
    prompts: tuple[str, ...] = ()
    packages: tuple[str | PackageEntry, ...] = ()


class Project(Struct, frozen=True):
    """What a working directory's `.dexter` folder has to offer."""

    trust: Trust | None = None
    folder: Path | None = None
    """Only if it is to be loaded."""
    notice: str = ""
    """Why it is not."""


def find_project(cwd: Path, approve: bool | None) -> Project:
    folder = project_folder(cwd)
    if folder is None or approve is not None:
        return Project(folder=folder if approve else None)
    try:
        if (settings := folder / Place.SETTINGS.value[0]).exists() and not settings.is_file():
            raise InputError(f"{settings.name} is not a regular file")  # it may lead to stdin
        paths = list(_needing_trust(folder, read_document(settings, _Named)))
        trust = Trust(folder, paths)
        if scripts := [folder.parent / name for name in trust.files if pi_files.is_script(name)]:
            trust = Trust(folder, chain(paths, pi_files.imported(scripts, MAX_BYTES)))
    except (InputError, OSError) as error:  # a stranger's folder must not keep Dexter from starting
        return Project(notice=visible(f"{folder} is not loaded: {error}"))
    if trust.decision is not None or not trust.files:
        return Project(trust, folder if trust.decision else None)
    why = "has changed since you trusted it" if trust.changed else "is not trusted"
    remedy = "Accept it in the terminal UI, or for one run with --approve."
    return Project(trust, notice=visible(f"{folder} {why}, so it is not loaded. {remedy}"))


def _needing_trust(folder: Path, named: _Named) -> Iterator[Path]:
    yield from (folder / place.value[0] for place in NEEDING_TRUST)
    yield from paths_in([*named.skills, *named.prompts, *named.extensions], folder)
    if named.packages:
        from dexter.runtime.packages.listing import needing_trust

        yield from needing_trust(named.packages, folder)


def load(options: Options, lineage: Lineage = ALONE) -> tuple[Settings, Extensions, Project]:
    """For the directory in which a session with these options will work."""
    cwd = lineage.origin or working_directory(options, load_settings)
    project = find_project(cwd, False if options.remote else options.approve)
    settings = lineage.settings(load_settings(project.folder))
    if options.remote and lineage.options(options).sandbox is None and settings.sandbox.enabled:
        raise InputError(
            "The setting sandbox.enabled cannot hold on another machine; add --no-sandbox to work "
            "there without it."
        )
    lineage = replace(lineage, mcp=_mcp_servers(options, settings, lineage, cwd))
    given, discover = options.extensions, options.discover_extensions
    works_in = partial(working_directory, options, load_settings)
    remote = options.remote is not None
    extensions = Extensions(settings, given, discover, project.folder, lineage, works_in, remote)
    return settings, extensions, project


def _mcp_servers(options: Options, settings: Settings, lineage: Lineage, cwd: Path) -> McpServers:
    if not options.mcp:
        return McpServers()
    if lineage.mcp:
        return lineage.mcp
    # A sandboxed command can create `.mcp.json`, so --approve would let it out of the sandbox.
    confined = settings.sandbox.enabled if options.sandbox is None else options.sandbox
    approve = None if confined and options.approve else options.approve
    return find_servers(cwd, approve, options._mcp_servers)
