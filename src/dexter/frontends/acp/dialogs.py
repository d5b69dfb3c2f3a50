"""Questions for the user, as permission requests and as forms."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from acp import RequestError, schema
from acp.agent import AgentSideConnection

from dexter.frontends.acp.calls import new_id
from dexter.frontends.acp.content import fenced, shown
from dexter.frontends.acp.updates import Updates
from dexter.runtime.admission import ALWAYS, FOR_SESSION, NO, YES, spelled_out
from dexter.runtime.ui import UI, Approval
from dexter.system.text import one_line, printable, visible

_UNANSWERED = (RequestError, ValueError, ConnectionError)
"""The editor has refused the question, has sent no valid answer, or has left."""
_DECLINE, _OWN_WORDS = "Cancel", "Something else…"
_FIELD = "answer"
_UNDECIDED, _TRUST, _DISTRUST = "Go on without it", "Yes, and remember", "No, and remember"
_KINDS: dict[str, schema.PermissionOptionKind] = {
    NO: "reject_once",
    _TRUST: "allow_always",
    _DISTRUST: "reject_always",
}


class Dialogs(UI):
    interactive = True

    def __init__(
        self,
        editor: AgentSideConnection,
        session_id: str,
        updates: Updates,
        has_forms: bool,
        on_status: Callable[[], None],
    ) -> None:
        self._editor, self._id, self._updates = editor, session_id, updates
        self._has_forms, self._on_status = has_forms, on_status
        self.statuses: set[str] = set()
        self.heard = False
        """Until the first prompt, the editor has no place for a question."""
        self.missed = False
        """Whether one was declined for that reason."""

    async def select(self, title: str, options: Sequence[str]) -> str | None:
        """Every editor can show a permission request, so the question poses as a tool call."""
        if not self._may_ask():
            return None
        id, (head, _, rest) = new_id(), title.partition("\n")
        line, answer = one_line(head), None
        content = shown(rest if line == head else title)
        self._updates.send(
            schema.ToolCallStart(tool_call_id=id, title=line, kind="other", status="pending")
        )
        try:
            call = schema.ToolCallUpdate(
                tool_call_id=id, title=line, kind="other", content=[*content]
            )
            answer = await self._permit(call, options)
            return answer
        finally:
            self._updates.send(
                schema.ToolCallProgress(
                    tool_call_id=id,
                    status="failed" if answer is None else "completed",
                    content=[*content, *shown(answer or "")],
                )
            )

    async def select_or_input(self, title: str, options: Sequence[str]) -> str | None:
        answer = await self.select(title, [*options, *[_OWN_WORDS] * self._has_forms])
        return await self.input(title) if answer == _OWN_WORDS else answer

    async def confirm(self, title: str, message: str = "") -> bool:
        return await self.select(f"{title}\n{message}", [NO, YES]) == YES

    async def input(self, title: str, default: str = "", *, secret: bool = False) -> str | None:
        """The protocol forbids forms for secrets."""
        if not self._may_ask():
            return None
        if secret or not self._has_forms:
            self._updates.warn(f"This editor cannot ask for the text of: {one_line(title)}")
            return None
        field = schema.ElicitationStringPropertySchema(
            type="string", title="Answer", default=default or None
        )
        form = schema.ElicitationSchema(
            type="object", properties={_FIELD: field}, required=[_FIELD]
        )
        mode = schema.ElicitationFormSessionMode(session_id=self._id, requested_schema=form)
        with suppress(*_UNANSWERED):
            response = await self._editor.create_elicitation(printable(title), mode)
            if isinstance(response, schema.AcceptElicitationResponse):
                answer = (response.content or {}).get(_FIELD)
                return answer if isinstance(answer, str) else None
        return None

    def set_draft(self, text: str) -> None:
        self._updates.say(f"Change this as you like, and send it:\n\n{fenced(text)}")

    def set_status(self, key: str, text: str | None) -> None:
        (self.statuses.discard if text is None else self.statuses.add)(key)
        self._on_status()

    async def _trusts(self, question: str) -> bool | None:
        """A client that allows or rejects every request takes an option that holds once, so neither
        of those decides anything."""
        answer = await self.select(question, [_UNDECIDED, _TRUST, _DISTRUST])
        return answer == _TRUST if answer in (_TRUST, _DISTRUST) else None

    async def _approve(self, call: Approval, title: str, options: Sequence[str]) -> str | None:
        if not (row := self._updates.running.get(call.call_id)):
            return await self.select(title, options)
        asked = self._updates.call(row.id, call.tool, call.arguments)
        asked.look()
        diffs = asked.intended(self._updates.mask)
        whole = [] if diffs else shown(visible(spelled_out(call.arguments)))
        request = schema.ToolCallUpdate(
            tool_call_id=row.id,
            title=asked.title,
            kind=asked.kind,
            status="pending",
            locations=asked.locations(),
            raw_input=call.arguments,
            content=[*shown(call.reasons), *diffs, *whole],
        )
        if (answer := await self._permit(request, options)) not in (None, NO):
            row.look()  # the user may have changed the file meanwhile
            self._updates.send(schema.ToolCallProgress(tool_call_id=row.id, status="in_progress"))
        return answer

    def _may_ask(self) -> bool:
        self.missed |= not self.heard
        return self.heard

    async def _permit(self, call: schema.ToolCallUpdate, options: Sequence[str]) -> str | None:
        by_id = {str(number): option for number, option in enumerate(options)}
        offered = [
            schema.PermissionOption(option_id=id, name=printable(option), kind=_kind(option))
            for id, option in by_id.items()
        ]
        if NO not in options:
            offered.append(
                schema.PermissionOption(option_id="cancel", name=_DECLINE, kind="reject_once")
            )
        with suppress(*_UNANSWERED):
            response = await self._editor.request_permission(self._id, call, offered)
            if isinstance(response.outcome, schema.AllowedOutcome):
                return by_id.get(response.outcome.option_id)
        return None


def _kind(option: str) -> schema.PermissionOptionKind:
    """By its words, which are all that arrives of a subagent's question."""
    lasting = option.startswith((FOR_SESSION, ALWAYS))
    return _KINDS.get(option, "allow_always" if lasting else "allow_once")
