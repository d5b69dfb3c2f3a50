"""What a build's records say. Its whole position follows from them."""

from typing import Annotated, Literal, get_args

from msgspec import Meta, Struct

from dexter.autonomy.failure import Signature
from dexter.autonomy.terms import Terms
from dexter.runtime.feature_settings import Stage

LOOP = "build"
Decision = Literal[
    "NEXT_FEATURE", "RESUME_FEATURE", "RESUME_AT_STEP", "REPLAN_FEATURE", "GAPS_COMPLETE"
]
STAGES: tuple[Stage, ...] = get_args(Stage)
ONCE = STAGES[:3]


class Acceptance(Struct, frozen=True):
    files: tuple[str, ...]
    """From the top of the checkout."""
    command: str


class _Event(
    Struct, frozen=True, kw_only=True, tag_field="type", rename="camel", omit_defaults=True
):
    cycle: int = 0
    feature: str | None = None
    restored: tuple[str, ...] = ()
    """The protected files that the attempt had changed."""
    flaky: tuple[str, ...] = ()


class Started(_Event, frozen=True, kw_only=True, tag="started"):
    goal: str
    """The digest of its text."""
    folder: str = ""
    main: str | None = None
    """The branch from which it was started."""
    new_project: bool = False


class Settled(_Event, frozen=True, kw_only=True, tag="settled"):
    terms: Terms


class Decided(_Event, frozen=True, kw_only=True, tag="decided"):
    """Gap analysis, with which each cycle starts."""

    decision: Decision
    digest: str = ""
    """For a new feature, that of its entry in the manifest."""
    folder: Annotated[str, Meta(pattern=r"^(specs/\d{3,}-[a-z0-9-]+)?\Z")] = ""
    reason: str = ""


class Completed(_Event, frozen=True, kw_only=True, tag="completed"):
    stage: Stage
    terms: Terms | None = None
    acceptance: Acceptance | None = None
    phases: tuple[str, ...] = ()


class PhaseDone(_Event, frozen=True, kw_only=True, tag="phase"):
    """Any but the last, which completes `implement`."""

    number: int


class Fixed(_Event, frozen=True, kw_only=True, tag="fixed"):
    pass


class Failed(_Event, frozen=True, kw_only=True, tag="failed"):
    """An attempt did not do its stage."""

    stage: Stage
    reason: str
    signature: Signature
    final: bool = False
    """The same is not tried again."""
    share_spent: bool = False


class Rejected(_Event, frozen=True, kw_only=True, tag="rejected"):
    """A check or the verifier has failed the feature."""

    reason: str
    signature: Signature


class SetAside(_Event, frozen=True, kw_only=True, tag="aside"):
    reason: str
    branch: str


class Reopened(_Event, frozen=True, kw_only=True, tag="reopened"):
    """The features that were set aside are to be tried again."""


Event = (
    Started
    | Settled
    | Decided
    | Completed
    | PhaseDone
    | Fixed
    | Failed
    | Rejected
    | SetAside
    | Reopened
)


def heading(event: Event) -> tuple[str, str]:
    """A commit's subject, and its checkpoint if it completes a stage."""
    stage = None
    match event:
        case Started():
            words = "build started"
        case Settled():
            words = "checks settled"
        case Decided():
            words = f"{(stage := 'gap_analysis')} completed"
        case Completed():
            words = f"{(stage := event.stage)} completed"
        case PhaseDone():
            words = f"phase {event.number} done"
        case Fixed():
            words = "fix applied"
        case Failed():
            words = f"{event.stage} failed"
        case Rejected():
            words = "verify failed"
        case SetAside():
            words = "feature set aside"
        case Reopened():
            words = "features reopened"
    feature = f" [feature:{event.feature}]" if event.feature else ""
    checkpoint = f"[checkpoint:{stage}:{event.cycle}]" if stage else ""
    return f"dex: {words} [cycle:{event.cycle}]{feature}", checkpoint
