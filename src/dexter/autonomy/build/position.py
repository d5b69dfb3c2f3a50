"""Where a build stands, and what comes next, by its records alone."""

from collections.abc import Iterable, Sequence
from typing import Literal

from msgspec import Struct

from dexter.autonomy.build import events
from dexter.autonomy.build.events import ONCE, STAGES, Acceptance, Event, Failed, Rejected
from dexter.autonomy.build.manifest import Feature
from dexter.autonomy.records import Record
from dexter.autonomy.terms import Terms
from dexter.runtime.feature_settings import Stage

MAX_FIXES = 3
"""In one cycle."""
MAX_REPLANS = 1
Step = Stage | Literal["fix", "set aside"]
Ending = Literal["built", "aside"]


class Effort(Struct):
    """The work on one feature, from `specify` until it is built or set aside."""

    feature: str
    digest: str
    folder: str
    start: str
    """The commit before its first change."""
    step: Step | Ending = "specify"
    records: list[Record[Event]] = []
    phases: tuple[str, ...] = ()
    phases_done: int = 0
    acceptance: Acceptance | None = None
    tests: str = ""
    """The commit of `tasks`."""
    trouble: Failed | Rejected | None = None
    """The latest failure of the code, or of making it."""
    fixes: int = 0
    interrupted: Step | Ending = "fix"
    """Where it goes on if its plan is kept."""
    rescued: bool = False
    """The plan has been kept once."""
    replans: int = 0
    tests_replaced: bool = False
    aside: events.SetAside | None = None

    @property
    def open(self) -> bool:
        return self.step not in ("built", "aside")

    def enter(self, record: Record[Event]) -> None:
        self.records.append(record)
        match event := record.event:
            case _ if not self._in_turn(event):
                pass
            case events.Decided(decision="REPLAN_FEATURE"):
                self.tests_replaced |= self.acceptance is not None
                self.step, self.acceptance, self.replans = "plan", None, self.replans + 1
            case events.Decided(decision="RESUME_FEATURE"):
                self.step, self.rescued, self.fixes = self.interrupted, True, 0
            case events.Completed(stage="tasks"):
                self.acceptance, self.phases = event.acceptance, event.phases
                self.tests = record.commit
                self.step, self.phases_done, self.fixes, self.trouble = "implement", 0, 0, None
            case events.Completed(stage="learnings"):
                self.step = "built"
            case events.Completed():
                self.step = STAGES[STAGES.index(event.stage) + 1]
            case events.PhaseDone():
                self.phases_done = event.number
            case events.Fixed():
                self.step, self.fixes = "verify", self.fixes + 1
            case events.Rejected():
                again = self.fixes and self.trouble and self.trouble.signature == event.signature
                self.trouble, self.step = event, "fix"
                if again or self.fixes >= MAX_FIXES:
                    self._stuck()
            case events.Failed(final=True):
                self._give_up(event)
            case events.SetAside():
                self.step, self.aside = "aside", event
            case _:
                pass

    def _in_turn(self, event: Event) -> bool:
        """In a clone, records are anybody's, and none may skip a stage or do one again."""
        match event:
            case events.Completed():
                return event.stage == self.step != "gap_analysis"
            case events.Decided():
                return self.step == "gap_analysis"
            case events.PhaseDone():
                return self.step == "implement"
            case events.Fixed():
                return self.step == "fix"
            case events.Rejected():
                return self.step == "verify"
            case _:
                return True

    def _give_up(self, event: Failed) -> None:
        if self.step == "learnings":
            self.step = "built"
        elif self.step == "gap_analysis" and not event.share_spent:
            self.rescued = True
        elif self.step in ("implement", "fix") and not event.share_spent:
            self.trouble = self.trouble if self.step == "fix" else event
            self._stuck()
        else:
            self.step, self.trouble = "set aside", event

    def _stuck(self) -> None:
        self.interrupted = self.step
        self.step = "set aside" if self.replans >= MAX_REPLANS else "gap_analysis"


class Position:
    def __init__(self, records: Sequence[Record[Event]]) -> None:
        """The first record is `Started`."""
        started = records[0].event
        assert isinstance(started, events.Started)
        self.run, self.started, self.first = records[0].run, started, records[0].commit
        self.terms: Terms | None = None
        self.terms_amended = False
        self.once: list[Stage] = list(ONCE)
        """The opening stages that are still to come."""
        self.opened = self.first
        """The commit of the latest of them."""
        self.cycle = 0
        self.efforts: list[Effort] = []
        self.failures: list[Failed] = []
        """Of the step that is next."""
        self.restored: tuple[str, ...] = ()
        """By the last attempt."""
        self.flaky: dict[str, None] = {}
        self.folders: list[str] = []
        self.stages_done = 0
        for record in records:
            self.enter(record)

    def enter(self, record: Record[Event]) -> None:
        event = record.event
        self.stages_done += isinstance(event, events.Completed | events.Decided)
        self.cycle, self.flaky = event.cycle, self.flaky | dict.fromkeys(event.flaky)
        if not isinstance(event, Rejected):
            self.restored = event.restored
        self.failures = (
            [*self.failures, event] if isinstance(event, Failed) and not event.final else []
        )
        match event:
            case events.Settled():
                self.terms_amended |= bool(self.efforts)
                self.terms = event.terms
            case events.Completed() if event.stage in self.once:
                self.once.remove(event.stage)
                self.terms = event.terms or self.terms
                self.opened = record.commit
            case events.Decided(decision="NEXT_FEATURE") if not (self.once or self.current):
                self.folders.append(event.folder)
                self.efforts.append(
                    Effort(event.feature or "", event.digest, event.folder, record.commit)
                )
            case events.Reopened():
                self.efforts = [effort for effort in self.efforts if effort.step != "aside"]
            case _:
                if effort := self.current:
                    effort.enter(record)

    @property
    def current(self) -> Effort | None:
        return self.efforts[-1] if self.efforts and self.efforts[-1].open else None

    def next_step(self, features: Sequence[Feature]) -> Step | None:
        """None is gap analysis's GAPS_COMPLETE."""
        if self.once:
            return self.once[0]
        if effort := self.current:
            assert effort.step != "built" and effort.step != "aside"
            wanted = any(self.effort_on(feature) is effort for feature in features)
            return effort.step if wanted else "set aside"
        return "gap_analysis" if self.next_feature(features) else None

    def effort_on(self, feature: Feature) -> Effort | None:
        """The latest, unless the user has changed the feature since."""
        latest = next((e for e in reversed(self.efforts) if e.feature == feature.id), None)
        return latest if latest and latest.digest == feature.digest else None

    def built(self, features: Iterable[Feature]) -> list[Effort]:
        return [e for f in features if (e := self.effort_on(f)) and e.step == "built"]

    def next_feature(self, features: Sequence[Feature]) -> Feature | None:
        done = {effort.feature for effort in self.built(features)}
        ready = (f for f in features if not self.effort_on(f) and done.issuperset(f.depends_on))
        return next(ready, None)
