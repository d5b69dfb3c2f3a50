"""Reading a run from its histories, which needs no worker."""

from collections.abc import AsyncIterator, Container
from contextlib import suppress
from typing import TypeVar

import msgspec
from msgspec.structs import replace
from temporalio.api.common.v1 import Payload, WorkflowExecution
from temporalio.api.enums.v1 import EventType
from temporalio.api.history.v1 import HistoryEvent
from temporalio.api.workflowservice.v1 import GetWorkflowExecutionHistoryRequest
from temporalio.client import Client

from dexter.guard.lease import Amount
from dexter.swarm.cluster import messages
from dexter.swarm.cluster.connection import Gone, patiently
from dexter.swarm.cluster.messages import Ending, Grant, Opened, Outcome, Standing

News = Opened | Standing | Outcome

_EXPIRED = "Its result has passed Temporal's retention"

_T = TypeVar("_T")


class HistoryReader:
    def __init__(self, client: Client, run: str, known: Container[int]) -> None:
        self._client, self._run, self._known = client, run, known
        self._opened = 0
        self._ended: set[int] = set()
        self._leases: dict[int, Amount] = {}
        self._so_far: dict[int, Ending] = {}
        """The sums of open tasks' earlier attempts."""
        self.mishap = ""
        """Once it has ended: why, if the run did not end by itself."""

    async def news(self) -> AsyncIterator[News]:
        history = await self._earliest()
        while history:
            async for event in self._events(self._run, history, wait=True):
                if news := await self._read(event):
                    yield news
            history = (
                event.workflow_execution_continued_as_new_event_attributes.new_execution_run_id
            )
        if event.event_type == EventType.EVENT_TYPE_WORKFLOW_EXECUTION_TERMINATED:
            self.mishap = "The run was terminated in Temporal"
        elif event.event_type != EventType.EVENT_TYPE_WORKFLOW_EXECUTION_COMPLETED:
            self.mishap = "The run's workflow failed in Temporal"

    def unheard(self) -> list[Outcome]:
        """For the tasks that were opened and have no outcome, once the news has ended."""
        why = self.mishap or _EXPIRED
        numbers = (n for n in range(self._opened) if n not in self._known)
        endings = (messages.unheard(number, why) for number in numbers)
        return [outcome for ending in endings if (outcome := self._add(ending))]

    async def _earliest(self) -> str:
        """Retention removes a long run's first histories before its last."""
        earliest = ""
        start = await self._start_of("")
        with suppress(Gone):
            while True:
                attributes = start.workflow_execution_started_event_attributes
                earliest = attributes.original_execution_run_id
                if not attributes.continued_execution_run_id:
                    break
                start = await self._start_of(attributes.continued_execution_run_id)
        return earliest

    async def _start_of(self, history: str) -> HistoryEvent:
        return await anext(self._events(self._run, history, page=1))

    async def _read(self, event: HistoryEvent) -> News | None:
        match event.event_type:
            case EventType.EVENT_TYPE_START_CHILD_WORKFLOW_EXECUTION_INITIATED:
                name = event.start_child_workflow_execution_initiated_event_attributes.workflow_id
                number = int(name.rpartition("/")[2])
                self._opened = max(self._opened, number + 1)
                return None if number in self._known else Opened(number)
            case EventType.EVENT_TYPE_WORKFLOW_PROPERTIES_MODIFIED:
                memo = event.workflow_properties_modified_event_attributes.upserted_memo
                return _decoded(memo.fields[messages.STANDING], Standing)
            case EventType.EVENT_TYPE_WORKFLOW_EXECUTION_UPDATE_COMPLETED:
                update = event.workflow_execution_update_completed_event_attributes
                if update.meta.update_id.startswith(messages.LEASE):
                    for payload in update.outcome.success.payloads:
                        grants = _decoded(payload, list[Grant])
                        self._leases |= {g.number: g.lease for g in grants if not g.revoked}
            case EventType.EVENT_TYPE_WORKFLOW_EXECUTION_SIGNALED:
                signal = event.workflow_execution_signaled_event_attributes
                if signal.signal_name == messages.ENDED:
                    outcome = self._add(_decoded(signal.input.payloads[0], Ending))
                    if outcome and outcome.number not in self._known:
                        return await self._with_parcel(outcome)
            case _:
                pass
        return None

    def _add(self, ending: Ending) -> Outcome | None:
        """Counts as the purse does. Gives the task's outcome, the first time that it has one."""
        new, number = ending.outcome, ending.outcome.number
        before = self._so_far.get(number)
        if number in self._ended or (before and ending.attempt <= before.attempt):
            return None
        old = before.outcome if before else Outcome(number, "failed", attempts=0)
        lease = self._leases.pop(number, Amount())
        total = replace(
            new,
            spend=old.spend + new.spend,
            charged=old.charged + new.charged,
            lost=old.lost + new.lost + (Amount() if ending.reported else lease),
            attempts=old.attempts + new.attempts,
        )
        self._so_far[number] = replace(ending, outcome=total)
        if not ending.last:
            return None
        self._ended.add(number)
        self._opened = max(self._opened, number + 1)
        return self._so_far.pop(number).outcome

    async def _with_parcel(self, outcome: Outcome) -> Outcome:
        if not outcome.parcel:
            return outcome
        parcel = None
        with suppress(Gone):
            async for event in self._events(messages.task_id(self._run, outcome.number), ""):
                for payload in event.activity_task_completed_event_attributes.result.payloads:
                    parcel = _decoded(payload, Outcome).parcel
        if parcel or outcome.parcel.commit:
            return replace(outcome, parcel=parcel or outcome.parcel)
        return replace(outcome, status="failed", error=_EXPIRED, parcel=None)

    async def _events(
        self, workflow: str, history: str, *, wait: bool = False, page: int = 0
    ) -> AsyncIterator[HistoryEvent]:
        request = GetWorkflowExecutionHistoryRequest(
            namespace=self._client.namespace,
            execution=WorkflowExecution(workflow_id=workflow, run_id=history),
            wait_new_event=wait,
            maximum_page_size=page,
        )
        service = self._client.workflow_service
        while True:
            reply = await patiently(lambda: service.get_workflow_execution_history(request))
            for event in reply.history.events:
                yield event
            if not reply.next_page_token:
                return
            request.next_page_token = reply.next_page_token


def _decoded(payload: Payload, kind: type[_T]) -> _T:
    return msgspec.json.decode(payload.data, type=kind)
