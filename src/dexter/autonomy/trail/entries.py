"""The lines of a trail. Times are epoch milliseconds, and secrets are masked in all text."""

from typing import Literal

from msgspec import Struct, field

from dexter.guard.limits import Limits
from dexter.guard.spend import Spend
from dexter.system.clock import epoch_ms
from dexter.system.jsontext import JsonObject

VERSION = 1
Loop = Literal["build", "keepalive", "vortex", "promote"]


class _Entry(Struct, frozen=True, kw_only=True, tag_field="type", rename="camel"):
    time: int = field(default_factory=epoch_ms)


class Resumed(Struct, frozen=True):
    run: str
    branch: str


class Opened(_Entry, frozen=True, kw_only=True, tag="opened"):
    """The first line."""

    version: int = VERSION
    loop: Loop
    cwd: str
    words: tuple[str, ...]
    """What follows `dexter` in the command that goes on from here. It holds no key."""
    pid: int
    birth: str
    """With `pid`, names the process."""
    attended: bool = False
    """It was started detached, and its questions wait here for an answer."""
    hosted: bool = False
    """The process is a session whose tool runs the loop, and whose ledger pays for it."""
    resumes: Resumed | None = None
    """Its starter meant this, and it refuses to work on anything else."""


class Placed(_Entry, frozen=True, kw_only=True, tag="placed"):
    """Where it works. A start that fails early has none."""

    run: str | None
    """None for a promotion."""
    checkout: str
    repository: str
    """The git folder that all its worktrees share."""
    branch: str
    ledger: str | None = None
    """The path of the run's ledger, which covers all its processes. It may not exist yet."""
    caps: Limits = Limits()
    """Those in force, defaults included."""


class Told(_Entry, frozen=True, kw_only=True, tag="told"):
    """What a terminal is shown."""

    text: str


class AgentStarted(_Entry, frozen=True, kw_only=True, tag="agentStarted"):
    agent: int
    """Agents and checks are numbered together within a trail, from 1."""
    stage: str
    """A build's stage, or else `item`, `iteration` or `resolve`."""
    item: str = ""
    """A feature's id, the title of a roadmap's item, or an iteration's number."""
    model: str | None = None
    transcript: str | None = None


class AgentEnded(_Entry, frozen=True, kw_only=True, tag="agentEnded"):
    agent: int
    status: str
    """`done`, `failed`, `limit` or `aborted`. `done` does not mean that its work is right."""
    error: str | None = None
    usage: Spend = Spend()
    """With that of its subagents."""
    duration_ms: int = 0


class CheckStarted(_Entry, frozen=True, kw_only=True, tag="checkStarted"):
    """Also of an eval, a set-up command or a git hook."""

    check: int
    command: str
    item: str = ""
    """That of the last agent before it, on the same work."""
    should_fail_for: str | None = None
    """The item, as an agent's start names it, without whose work it is run."""


class CheckEnded(_Entry, frozen=True, kw_only=True, tag="checkEnded"):
    check: int
    code: int | None
    """None if it ran out of time, or was interrupted."""
    output: str = ""
    """Its end."""
    duration_ms: int = 0


class Recorded(_Entry, frozen=True, kw_only=True, tag="recorded"):
    """A commit of the harness, with the numbers of the agents and checks that led to it."""

    commit: str
    subject: str
    agents: tuple[int, ...] = ()
    checks: tuple[int, ...] = ()


class Asked(_Entry, frozen=True, kw_only=True, tag="asked"):
    question: str
    """Its id."""
    kind: Literal["clarification", "approval"]
    text: str
    """Whole, in several lines, with control characters spelt out."""
    options: tuple[str, ...] = ()
    """Of an approval, whose answer must be one of them. Any text answers a clarification."""
    default: str = ""
    """What a clarification assumes after an empty answer."""
    agent: int | None = None
    until: int | None = None
    """When it stops waiting. None if only the terminal in which it was started can answer."""


class Answered(_Entry, frozen=True, kw_only=True, tag="answered"):
    question: str
    answer: str | None
    """None if none came: it was withdrawn, or its time ran out."""


class Closed(_Entry, frozen=True, kw_only=True, tag="closed"):
    """The last line. A process that was killed leaves none."""

    code: int
    """The exit code."""
    error: str | None = None
    """The sentence with which it ended."""
    report: JsonObject | None = None
    """The loop's `Report` as `--json` prints it, or a promotion's `Promoted`."""


Entry = (
    Opened
    | Placed
    | Told
    | AgentStarted
    | AgentEnded
    | CheckStarted
    | CheckEnded
    | Recorded
    | Asked
    | Answered
    | Closed
)
