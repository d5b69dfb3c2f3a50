"""What a later Dexter stored is refused as such, whatever its shape, and is not overwritten."""

from pathlib import Path

import pytest

from dexter.agent.session.store import read_header
from dexter.autonomy import records
from dexter.autonomy.schedule import job
from dexter.autonomy.vortex import log
from dexter.extensions.goal.store import Store
from dexter.extensions.learning.store import Heals
from dexter.extensions.skills.usage import count_use
from dexter.guard import spend, vault
from dexter.guard.trust import Trust
from dexter.system.errors import LaterVersion
from dexter.system.paths import Place
from tests.support.repos import write

LATER = '{"version": 9, "type": "session", "goal": 1, "heals": 1, "skills": 1, "secrets": 1}'
RUN = job.Run(pid=1, birth=None, started=0)
FILES = {
    "goal": lambda: (Store(Path.cwd())._path, lambda _: Store(Path.cwd()).write("Another")),
    "heals": lambda: ((heals := Heals(Path.cwd())).path, lambda _: heals.change("a", lambda h: h)),
    "skill usage": lambda: (Place.SKILL_USAGE.path, lambda _: count_use("a")),
    "secrets": lambda: (Place.SECRETS.path, lambda _: vault.record("A", vault.Entry("value"))),
    "trust": lambda: (Place.TRUST.path, lambda _: Trust(Path.cwd(), [])),
    "schedule": lambda: (Path(job.RUN_FILE), lambda path: job.save(path, RUN)),
    "session": lambda: (Path("a.jsonl"), read_header),
    "ledger": lambda: (Path("a"), lambda path: list(spend.parse_records([LATER.encode()], path))),
    "vortex log": lambda: (Path("a"), lambda path: log.latest_run(path.read_bytes())),
    "record": lambda: (Path("a"), lambda _: records.envelope_in(f"{records.TRAILER} {LATER}", "a")),
}


@pytest.mark.parametrize("name", FILES)
def test_a_later_version_with_another_shape(name):
    path, use = FILES[name]()
    write(path, LATER)
    with pytest.raises(LaterVersion):
        use(path)
    assert path.read_text() == LATER
