"""A build's records as rows of stages."""

import pytest

from dexter.autonomy.build import events
from dexter.autonomy.build.manifest import Feature
from dexter.autonomy.records import Record
from dexter.frontends.web import stages

FEATURE = Feature(id="a", title="A", criteria=("It works",))
WHY = {"reason": "No", "signature": "0" * 12}
MARKS = {"done": "+", "current": ">", "failed": "x", "pending": "."}


def done(*names, **fields):
    return [events.Completed(stage=name, **fields) for name in names]


def failed(stage, final=True):
    return events.Failed(stage=stage, final=final, **WHY)


BEGUN = [
    *done(*events.ONCE),
    events.Decided(decision="NEXT_FEATURE", feature="a", digest=FEATURE.digest),
]
PLANNED = [*BEGUN, *done("specify", "plan"), *done("tasks", phases=("one", "two"))]
REJECTED = [*PLANNED, *done("implement"), events.Rejected(**WHY)]
ASIDE = events.SetAside(reason="No", branch="b")


@pytest.mark.parametrize(
    ("happened", "drawn"),
    [
        ([], ">.. ......"),
        ([*done("clarify"), failed("constitution", final=False)], "+>. ...... try 2"),
        ([*done("clarify"), failed("constitution")], "+x. ......"),
        ([*PLANNED, events.PhaseDone(number=1)], "+++ +++>.. 2 of 2"),
        (REJECTED, "+++ +++>x. fix 1"),
        ([*REJECTED, events.Fixed()], "+++ ++++>."),
        ([*REJECTED, events.Fixed(), events.Rejected(**WHY), ASIDE], "+++ ++++x."),
        ([*BEGUN, *done("specify"), failed("plan"), ASIDE], "+++ +x...."),
        ([*BEGUN, failed("specify"), ASIDE, events.Reopened()], "+++ ......"),
        ([*PLANNED, *done("implement", "verify"), failed("learnings")], "+++ +++++x"),
        ([*PLANNED, *done("implement", "verify", "learnings")], "+++ ++++++"),
    ],
)
def test_each_stage_is_done_current_failed_or_pending(happened, drawn):
    every = enumerate([events.Started(goal=""), *happened])
    rows = stages.rows([Record(str(n), "run", event) for n, event in every], [FEATURE])
    marks = ["".join(MARKS[cell.state] for cell in row.cells) for row in rows]
    assert " ".join([*marks, *(c.note for row in rows for c in row.cells if c.note)]) == drawn
