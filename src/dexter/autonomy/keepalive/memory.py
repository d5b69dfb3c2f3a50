"""A run, which lasts until nothing on its roadmap can be done, and what the user chose for it."""

import re
from collections.abc import Mapping
from pathlib import Path

import msgspec
from msgspec import Struct, structs
from msgspec.structs import replace

from dexter.autonomy.keepalive.events import LOOP
from dexter.autonomy.records import new_run
from dexter.autonomy.repository import Repository
from dexter.autonomy.run_state import RunState
from dexter.autonomy.terms import Terms
from dexter.runtime.feature_settings import KeepaliveSettings, RollingCaps
from dexter.system.errors import InputError
from dexter.system.text import well_formed

_RUN = re.compile(rf"{LOOP}-[0-9a-f-]{{17}}")


class Kept(Struct, rename="camel"):
    folder: str = ""
    finished: bool = False
    terms: Terms | None = None
    settled_at: str | None = None
    """The commit of which the terms' baseline is true."""
    caps: dict[str, int | float] = {}
    """The rolling ones and those for an item, as far as flags have named them."""
    notified: str | None = None
    """The cap that ended the last start, so that a schedule does not tell of it every time."""


class Memory:
    def __init__(self, repository: Repository, folder: str) -> None:
        """Of the run that is under way on that folder's roadmap, or else of a new one."""
        known = sorted(path.name for path in repository.state.glob(f"{LOOP}-*"))
        for run in filter(_RUN.fullmatch, reversed(known)):
            self.run, self.run_state = run, RunState(repository, run)
            try:
                self.kept = msgspec.convert(self.run_state.facts.policy, Kept)
            except msgspec.ValidationError as error:
                raise InputError(
                    f"{self.run_state.folder} is damaged ({error}); delete it."
                ) from None
            if not self.kept.finished and self.kept.folder == well_formed(folder):
                self.is_new = False
                return
        self.run = f"{LOOP}-{new_run()}"
        self.run_state, self.is_new = RunState(repository, self.run), True
        self.kept = Kept(well_formed(folder))
        self.run_state.facts.policy = msgspec.to_builtins(self.kept)

    def chosen(self, settings: KeepaliveSettings, named: Mapping[str, object]) -> KeepaliveSettings:
        """A flag wins over the same cap's flag at an earlier start, and that over the settings."""
        self.kept.caps |= {
            name: value
            for name, value in named.items()
            if name.startswith("max_") and isinstance(value, int | float)
        }
        caps = {k: v for k, v in self.kept.caps.items() if k in settings.__struct_fields__}
        return replace(settings, **{**caps, **named})

    def detail_path(self, run: str, signature: str) -> Path | None:
        """Of a failure in this run or an earlier one, whose name comes from a commit."""
        path = self.run_state.folder.parent / run / self.run_state.detail_path(signature).name
        return path if _RUN.fullmatch(run) and path.exists() else None

    def save(self) -> None:
        self.run_state.facts.policy = self.run_state.facts.policy | msgspec.to_builtins(self.kept)
        self.run_state.save()


def rolling_part(chosen: KeepaliveSettings) -> RollingCaps:
    fields = structs.asdict(chosen)
    return RollingCaps(**{name: fields[name] for name in RollingCaps.__struct_fields__})
