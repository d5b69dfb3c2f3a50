"""What this machine remembers of a run. Git has its position; going back there refunds nothing."""

from pathlib import Path
from typing import Literal

from msgspec import Struct

from dexter.autonomy.repository import Repository
from dexter.guard.ledger import new_ledger_path
from dexter.guard.limits import Limits
from dexter.guard.spend import Spend
from dexter.system import stored
from dexter.system.files import replace_file
from dexter.system.jsontext import JsonObject
from dexter.system.paths import Place

_FILE = "run.json"


class Facts(Struct, rename="camel"):
    version: Literal[1] = 1
    ledger: str = ""
    """The name of its file."""
    caps: Limits = Limits()
    """Those that the user has named."""
    share: Limits = Limits()
    """The same, for one item."""
    seconds: float = 0
    lent: Spend = Spend()
    """What sessions have paid for, in their own ledgers."""
    ignored: list[str] | None = None
    """What git ignored in the checkout before agents came."""
    ignored_at_pause: list[str] | None = None
    """What it ignored when the run last ended. Whatever has come since is the user's."""
    policy: JsonObject = {}
    """The loop's own."""


def ledgers_of(repository: Repository) -> list[Path]:
    """Those of all its runs."""
    names = (stored.read(path, Facts).ledger for path in repository.state.glob(f"*/{_FILE}"))
    return [Place.LEDGERS.path / name for name in names if name]


class RunState:
    def __init__(self, repository: Repository, run: str) -> None:
        """`run` is safe as a file's name."""
        self.folder = repository.state / run
        self._path = self.folder / _FILE
        self.facts = stored.read(self._path, Facts)
        self.facts.ledger = self.facts.ledger or new_ledger_path().name
        self.passing = False
        """For a trial, of which nothing is remembered."""

    def save(self) -> None:
        if not self.passing:
            stored.write(self._path, self.facts)

    def keep_detail(self, signature: str, text: str) -> None:
        """A command's output may hold what must not be pushed, so it stays out of commits."""
        replace_file(self.detail_path(signature), text.encode(errors="replace"))

    def detail(self, signature: str) -> str:
        path = self.detail_path(signature)
        return path.read_text("utf-8", "replace") if path.exists() else ""

    def detail_path(self, signature: str) -> Path:
        return self.folder / f"failure-{signature}.txt"
