"""`/rewind`: back to before a prompt, in the files, the conversation or both."""

from collections.abc import Iterator

from msgspec import Struct

from dexter.frontends.tui.app import App
from dexter.frontends.tui.choices import Choice
from dexter.frontends.tui.commands.branches import go_to, prompt_choices, prompt_of
from dexter.rewind import history, rewinding
from dexter.rewind.plan import Plan
from dexter.rewind.snapshots import Change
from dexter.runtime.controls import Controls
from dexter.system.errors import DexterError, sentence
from dexter.system.text import one_line, visible
from dexter.system.units import plural

_DIALOG_LINES = 8
"""A longer preview goes into the transcript."""
_LISTED_FILES = 200
"""Of each kind."""


class _Target(Struct, frozen=True):
    title: str
    done: str
    past: history.Past
    moves: bool
    """Whether there is a point of the conversation to go to."""
    leaf: str | None
    prompt: str | None = None


class _Scope(Struct, frozen=True):
    code: bool
    conversation: bool
    doubtful: bool = False


async def rewind(app: App, rest: str) -> None:
    controls = await app.controls()
    store = await controls.checkpoints.store()
    if not (target := await _pick_target(app, controls)):
        return
    try:
        plan = await rewinding.preview(store, target.past)
        lines = list(_preview(plan, controls))
    except (DexterError, OSError) as error:
        plan, lines = Plan(), [sentence(f"Files cannot be rewound: {one_line(str(error), 500)}")]
    if not (scopes := list(_scopes(plan, target.moves))):
        raise DexterError("\n".join(lines))
    if len(lines) > _DIALOG_LINES:
        app.transcript.note("\n".join(lines), "text")
        lines[_DIALOG_LINES - 1 :] = ["… The whole list is above."]
    if not (scope := await app.dialogs.pick("\n".join([target.title, *lines]), scopes)):
        return

    def record(snapshots: tuple[str, str] | None) -> None:
        controls.log.append(history.rewound(snapshots, scope.conversation))

    left: dict[str, str] = {}
    outcome = "Files are as they were."
    if scope.code:
        left = await rewinding.carry_out(store, target.past, plan, scope.doubtful, record)
        changed = {change.path for change in plan.chosen(scope.doubtful)}
        outcome = f"{plural(len(changed) - len(left), 'file')} changed."
        left |= {path: "It has later edits" for path in plan.conflicts if path not in changed}
    else:
        record(None)
    said = f"{target.done} {outcome} /rewind can undo this."
    if scope.conversation:
        await go_to(app, controls, target.leaf, target.prompt, said)
    else:
        app.transcript.note(f"{said} The model has not been told.", "accent")
    if left:
        reasons = [f"{_name(path)}: {why}." for path, why in left.items()]
        app.transcript.warn("\n".join(["Left as it is:", *_listed(reasons)]))


async def _pick_target(app: App, controls: Controls) -> _Target | None:
    entries = controls.log.entries
    choices = prompt_choices(controls.log)
    rewinds = history.rewinds(entries.values())
    if last := next(iter(rewinds), None):
        choices.insert(0, Choice(last[0].id, "Undo the last rewind"))
    for count, (entry, _) in enumerate(rewinds[1:], 2):
        choices.append(Choice(entry.id, f"Undo the last {count} rewinds", "and all work since"))
    if not choices:
        raise DexterError("This session has no prompt yet")
    # The undo comes first only while nothing has been asked since.
    newest = next(id for id in reversed(entries) if any(id == c.value for c in choices[:2]))
    if not (chosen := await app.dialogs.pick("Rewind to before a prompt", choices, newest)):
        return None
    if last and chosen == last[0].id:
        past = history.of_rewind(last[1])
        return _Target("Undo the last rewind?", "Undid the rewind.", past, last[1].moved, chosen)
    entry, past = entries[chosen], history.since(entries.values(), chosen)
    if (prompt := prompt_of(entry)) is None:
        title = "Undo these rewinds, and all work since?"
        return _Target(title, "Undid the rewinds.", past, True, chosen)
    title = f"Rewind to before “{one_line(prompt, 50)}”?"
    return _Target(title, "Rewound.", past, True, entry.parent_id, prompt)


def _scopes(plan: Plan, moves: bool) -> Iterator[Choice[_Scope]]:
    if plan.changes:
        if moves:
            yield Choice(_Scope(True, True), "Code and conversation")
        yield Choice(_Scope(True, False), "Code only")
    if moves:
        yield Choice(_Scope(False, True), "Conversation only")
    if plan.doubtful:
        yield Choice(_Scope(True, True, True), "Code, unsure files too, and conversation")
        yield Choice(_Scope(True, False, True), "Code, unsure files too")


def _preview(plan: Plan, controls: Controls) -> Iterator[str]:
    if plan.failed:
        yield f"The changes of {plural(plan.failed, 'prompt')} stay: a snapshot was not taken."
    if plan.expired:
        yield "Some changes stay: their snapshots are no longer stored."
    if controls.remote_side:
        host = controls.remote_side.remote.host
        yield f"Files on {host} have no snapshots, and stay as they are."
        return
    if not controls.checkpoints.enabled:
        yield "Snapshots are off; the setting `checkpoints` turns them on."
    if plan.uncovered:
        names = one_line(", ".join(map(_name, plan.uncovered)), 300)
        yield f"Changed or deleted, but ignored or too large to bring back: {names}"
    yield from _listed(
        [f"conflict {_name(path)} (stays as you have it)" for path in plan.conflicts]
    )
    yield from _listed([_line(change, change.path in plan.merged) for change in plan.changes])
    if plan.doubtful:
        yield "These may be yours: they changed outside the agent's calls, or were moved in:"
        yield from _listed([f"unsure   {_name(change.path)}" for change in plan.doubtful])
    elif not plan.changes:
        yield "No file would change. Ignored files are not covered."


def _line(change: Change, merged: bool) -> str:
    if merged:
        return f"merge    {_name(change.path)} (keeps your edits)"
    verb = "delete" if not change.after else "restore" if change.before else "recreate"
    return f"{verb:8} {_name(change.path)}"


def _listed(lines: list[str]) -> list[str]:
    more = len(lines) - _LISTED_FILES
    return [f"  {line}" for line in lines[:_LISTED_FILES] + [f"and {more} more"] * (more > 0)]


def _name(path: str) -> str:
    return visible(path).replace("\n", "\\n")
