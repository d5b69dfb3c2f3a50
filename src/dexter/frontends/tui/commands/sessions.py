"""`/new`, `/resume`, `/name`, `/session` and `/compact`."""

import asyncio
import time
from collections import Counter
from collections.abc import Iterable
from datetime import date
from pathlib import Path

from dexter.agent import misses
from dexter.agent.session.entries import MessageEntry
from dexter.agent.session.summaries import summaries
from dexter.ai.messages import AssistantMessage, ToolResultMessage, UserMessage
from dexter.frontends.tui.app import App
from dexter.frontends.tui.choices import Choice
from dexter.frontends.tui.commands.listing import listing
from dexter.guard import history
from dexter.guard.books import ROOT
from dexter.guard.spend import WARMING, Miss, Spend, cost_text
from dexter.runtime.attachments import typed_part
from dexter.system.text import one_line
from dexter.system.units import age, plural


async def new(app: App, rest: str) -> None:
    await app.series.start_new()
    app.transcript.note("A new session has started.", "accent")
    await app.controls()


async def resume(app: App, rest: str) -> None:
    if chosen := rest or await _pick(app):
        await app.series.switch(chosen)
        app.transcript.note("Resumed.", "accent")
        await app.controls()


async def pick_first(app: App, rest: str) -> None:
    if chosen := await _pick(app):
        await app.series.switch(chosen)
    else:
        app.transcript.note("This is a new session.")
        app.work.take_back()  # a prompt on the command line was meant for an earlier one


async def name(app: App, rest: str) -> None:
    controls = await app.controls()
    if (given := rest or await app.dialogs.input("The session's name", controls.name)) is not None:
        controls.rename(one_line(given))
        app.transcript.note(
            f"The session is named {controls.name}." if controls.name else "The name is removed."
        )


async def describe(app: App, rest: str) -> None:
    controls = await app.controls()
    session = controls.session
    kinds: Counter[type] = Counter(
        type(e.message) for e in controls.log.branch() if isinstance(e, MessageEntry)
    )
    counted = {"prompt": UserMessage, "answer": AssistantMessage, "tool call": ToolResultMessage}
    run = await asyncio.to_thread(history.read, date.min, lambda _: None, [controls.ledger_path])
    facts = {
        "Name": controls.name,
        "Id": session.id,
        "File": str(session.transcript or "not saved"),
        "Model": f"{session.model}, thinking {session.thinking}",
        "Lanes": "; ".join(f"{lane} {model}" for lane, model in controls.lanes.items()),
        "Fallback": "; ".join(f"{real} for {own}" for own, real in controls.stand_ins.items()),
        "Messages": ", ".join(plural(kinds[kind], noun) for noun, kind in counted.items()),
        "Context": f"{controls.context_tokens:,} of {controls.window:,} tokens",
        "This run": _spent(session.usage),
        **{f"  {lane}": _spent(spend) for lane, spend in controls.spend_by_lane().items()},
        "  warming": _spent(warming) if (warming := run.groups["purpose"].get(WARMING)) else "",
        "Cache misses": _missed(misses.recorded(controls.log.entries.values())) or "none",
        "  subagents": _missed(missed.miss for missed in run.misses if missed.account != ROOT),
    }
    app.transcript.add(listing([pair for pair in facts.items() if pair[1]]))


def _spent(spend: Spend) -> str:
    tokens = (
        f"{spend.input + spend.cache_write:,} in, {spend.cache_read:,} cached, {spend.output:,} out"
    )
    return f"{plural(spend.requests, 'request')}; {tokens}; cost {cost_text(spend)}"


def _missed(found: Iterable[Miss]) -> str:
    return "; ".join(
        f"{cause} {spend.requests} ({spend.tokens:,} tokens, {cost_text(spend)})"
        for cause, spend in history.by_cause(found).items()
    )


async def compact(app: App, rest: str) -> None:
    session = (await app.controls()).session
    if not session.messages:
        app.transcript.note("There is nothing to compact yet.")
    await session.compact(rest)


async def _pick(app: App) -> Path | None:
    found = await asyncio.to_thread(summaries, *app.series.session_place())
    choices = [
        Choice(
            summary.path,
            summary.name
            or (one_line(typed_part(summary.first)[1]) if summary.first else "(empty)"),
            "fork · " * summary.forked + age(time.time() - summary.modified),
        )
        for summary in found
        if summary.path != app.series.path
    ]
    if not choices:
        app.transcript.note("This directory has no other session.")
        return None
    return await app.dialogs.pick("Resume a session", choices)
