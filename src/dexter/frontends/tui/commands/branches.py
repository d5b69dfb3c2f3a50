"""`/tree` and `/fork`. Both move in the conversation only; files stay as they are."""

from collections import defaultdict

from dexter.agent.session.entries import BashExecutionMessage, Entry, MessageEntry
from dexter.agent.session.log import SessionLog
from dexter.ai.messages import AssistantMessage, UserMessage
from dexter.frontends.tui.app import App
from dexter.frontends.tui.choices import Choice
from dexter.rewind.history import is_record
from dexter.runtime.attachments import typed_part
from dexter.runtime.controls import Controls
from dexter.system.errors import DexterError
from dexter.system.text import one_line

_MAX_INDENT = 8


async def move(app: App, rest: str) -> None:
    controls = await app.controls()
    choices = _tree(controls.log)
    shown = {choice.value for choice in choices}
    here = next((entry.id for entry in reversed(controls.log.branch()) if entry.id in shown), None)
    if entry := await _pick(app, "Go to a point of this session", controls.log, choices, here):
        prompt = prompt_of(entry)
        leaf = entry.id if prompt is None else entry.parent_id
        await go_to(
            app, controls, leaf, prompt, "Moved within the session. Files are as they were."
        )


async def go_to(
    app: App, controls: Controls, leaf: str | None, prompt: str | None, note: str
) -> None:
    await controls.move(leaf)
    app.transcript.note(note, "accent")
    app.transcript.replay(controls.log.branch())
    app.editor.put_back(*filter(None, [prompt]))


async def fork(app: App, rest: str) -> None:
    log = (await app.controls()).log
    if log.path is None:
        raise DexterError("With --no-session there is no file to fork; use /tree to go back")
    if entry := await _pick(app, "Fork from before a prompt", log, prompt_choices(log), None):
        await app.series.fork(entry.parent_id)
        app.transcript.note("Forked into a new session. Files are as they were.", "accent")
        app.editor.put_back(*filter(None, [prompt_of(entry)]))
        await app.controls()


async def _pick(
    app: App, title: str, log: SessionLog, choices: list[Choice[str]], here: str | None
) -> Entry | None:
    if not choices:
        raise DexterError("This session has no prompt yet")
    chosen = await app.dialogs.pick(title, choices, here)
    return log.entries[chosen] if chosen else None


def prompt_choices(log: SessionLog) -> list[Choice[str]]:
    """Those of the present branch, newest first."""
    prompts = ((entry.id, prompt_of(entry)) for entry in reversed(log.branch()))
    return [Choice(id, one_line(text)) for id, text in prompts if text is not None]


def prompt_of(entry: Entry) -> str | None:
    if isinstance(entry, MessageEntry) and isinstance(entry.message, UserMessage):
        paths, text = typed_part(entry.message)
        unnamed = (f'@"{path}"' for path in paths if path.rpartition("/")[2] not in text)
        return " ".join(filter(None, [text, *unnamed]))
    return None


def _tree(log: SessionLog) -> list[Choice[str]]:
    """Prompts, answers and the ends of branches, depth first and indented where they part."""
    parents: set[str | None] = set()
    for entry in reversed(log.entries.values()):
        if entry.id in parents or not is_record(entry):  # a branch may end in a checkpoint
            parents.add(entry.parent_id)
    nearest: dict[str | None, str | None] = {None: None}
    children: defaultdict[str | None, list[Choice[str]]] = defaultdict(list)
    on_branch, marks = {entry.id for entry in log.branch()}, log.labels()
    for entry in log.entries.values():
        nearest[entry.id] = above = nearest[entry.parent_id]
        if label := _label(entry, is_end=entry.id not in parents):
            label = f"[{one_line(marks[entry.id])}] {label}" if entry.id in marks else label
            children[above].append(
                Choice(entry.id, label, "" if entry.id in on_branch else "other branch")
            )
            nearest[entry.id] = entry.id
    rows: list[Choice[str]] = []
    pending: list[tuple[Choice[str] | None, int, bool]] = [(None, 0, False)]
    while pending:
        choice, depth, opens = pending.pop()
        if choice:
            lead = "│ " * (min(depth, _MAX_INDENT) - opens) + "├ " * opens
            rows.append(Choice(choice.value, lead + choice.label, choice.detail))
        below = children[choice.value if choice else None]
        pending += [(child, depth + (len(below) > 1), len(below) > 1) for child in reversed(below)]
    return rows


def _label(entry: Entry, is_end: bool) -> str:
    if (prompt := prompt_of(entry)) is not None:
        return f"you: {one_line(prompt)}"
    if not isinstance(entry, MessageEntry):
        return ""
    reply = entry.message
    if isinstance(reply, BashExecutionMessage):
        return f"you: !{one_line(reply.command)}"
    if isinstance(reply, AssistantMessage) and reply.usable and not reply.calls:
        return f"dexter: {one_line(reply.text)}"
    return "(unfinished work)" if is_end else ""
