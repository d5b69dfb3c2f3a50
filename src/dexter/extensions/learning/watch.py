"""One session's heals: it feeds the detector, keeps what that finds and recalls what is known."""

import time

from msgspec.structs import replace

from dexter.agent import hooks
from dexter.agent.tool import ToolError
from dexter.extensions.learning import GraphArguments, lessons, playbook
from dexter.extensions.learning.detector import Call, Detector, Failed, Healed
from dexter.extensions.learning.runs import statements_of
from dexter.extensions.learning.store import Heal, Heals
from dexter.guard.learnt import objection
from dexter.runtime.extension_api import ExtensionAPI
from dexter.runtime.prompting import LEAN_WINDOW_TOKENS
from dexter.system.errors import InputError
from dexter.system.paths import project_root
from dexter.system.text import listed

_INVITATION = (
    "(Your fix is on record. Only if this failure could come back, explain it: learning_graph "
    '{"action":"record_heal","cause":…,"remedy":…}.)'
)


class Watch:
    def __init__(self, api: ExtensionAPI) -> None:
        cwd, self._parts = api.session.cwd, api.session._parts
        self._detector, self._heals = Detector(cwd, project_root(cwd)), Heals(cwd)
        self._mask = self._parts.secrets.mask
        self._latest: dict[str, Failed | Healed] = {}
        """By command, with the newest last."""
        self._blamed: set[str] = set()
        """Those whose remedy has failed here. It loses rank once, however long the struggle."""
        self._invited = self._warned = False

    def prepare(self, call: hooks.ToolCall) -> None:
        self._detector.prepare(call.name, call.arguments)

    def observe(self, result: hooks.ToolResult) -> hooks.ToolResult | None:
        call = Call(result.name, result.arguments, result.text, result.is_error, time.time())
        if not (event := self._detector.observe(call)):
            return None
        self._latest.pop(event.command, None)
        self._latest[event.command] = event
        try:
            note = self._healed(event) if isinstance(event, Healed) else self._failed(event)
        except (InputError, OSError) as error:
            if not self._warned:
                self._parts.bus.warn(f"Heals are not kept: {error}")
            self._warned = True
            return None
        return result.replace(text=f"{result.text}\n{note}") if note else None

    def explain(self, args: GraphArguments) -> str:
        """Add the model's words to a heal, or to a failure that this session has seen."""
        if not args.remedy.strip():
            raise ToolError("Not recorded: give the `remedy`, and the `cause` if you know it.")
        given = {"cause": args.cause, "remedy": args.remedy, "skill": args.skill}
        for name, text in given.items():
            if len(text) > (most := playbook.MAX_FIELD_CHARS):
                raise ToolError(f"Not recorded: shorten the {name} to {most} characters.")
            if reason := objection(self._mask(text)):
                raise ToolError(f"Not recorded: the {name} {reason}.")
        words = {name: lessons.storable(text, self._mask) for name, text in given.items() if text}
        event = self._meant(args.heal.strip())

        def edit(known: Heal | None) -> Heal:
            if heal := known or (event and lessons.unproved(event, self._mask)):
                rank = heal.rank if heal.remedy == words["remedy"] else lessons.UNPROVED_RANK
                return replace(heal, rank=max(heal.rank, rank), **words)
            raise ToolError(
                "Not recorded: `heal` must be a heal's id or a command that failed in this "
                f"session. These have: {listed(reversed(self._latest)) or 'none'}."
            )

        signature = event.symptom.signature if event else args.heal.strip()
        try:
            heal = self._heals.change(signature, edit)
        except InputError as error:
            raise ToolError(f"Not recorded. Tell the user: {error}") from None
        assert heal
        proviso = "" if heal.worked else " It joins the playbook once it makes that command pass."
        return f"Recorded as heal {signature} of `{heal.command}`.{proviso}"

    def _meant(self, command: str) -> Failed | Healed | None:
        if command:
            return self._latest.get(" && ".join(statements_of(command)))
        events = sorted(self._latest.values(), key=lambda event: isinstance(event, Healed))
        return events[-1] if events else None

    def _healed(self, event: Healed) -> str:
        signature, parts = event.symptom.signature, self._parts
        heal = self._heals.change(signature, lambda old: lessons.after_heal(old, event, self._mask))
        self._blamed.discard(signature)
        roomy = parts.conversation.model.context_window > LEAN_WINDOW_TOKENS
        able = roomy and any(tool.name == "learning_graph" for tool in parts.toolbox.enabled)
        if self._invited or not able or (heal and heal.remedy):
            return ""
        self._invited = True
        return _INVITATION

    def _failed(self, event: Failed) -> str:
        signature = event.symptom.signature
        heal = self._heals.read().get(signature)
        if not heal or not heal.offered or signature in self._blamed:
            return ""
        if not lessons.was_tried(heal, event.despite, self._mask):
            return playbook.reminder(heal)
        self._blamed.add(signature)
        self._heals.change(signature, lessons.after_miss)
        return ""
