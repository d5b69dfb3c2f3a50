"""`dexter keepalive status`, in words."""

import shlex
import time
from collections.abc import Iterator

from dexter.autonomy import status_log
from dexter.autonomy.schedule import times
from dexter.autonomy.schedule.status import LastRun, Schedule, Status, Unreadable
from dexter.system.clock import epoch_ms
from dexter.system.text import one_line
from dexter.system.units import age, plural, short_count

_LABEL_COLUMNS = 11
_LINE_CHARS = 2000


def in_words(status: Status) -> str:
    spend = status.spend
    parts = {
        "schedule": list(_schedule(status.schedule)),
        "paused": [f"by {path}" for path in status.paused_by] or ["no"],
        "lock": ["held by a running loop" if status.locked else "free"],
        "heartbeat": [_heartbeat(status.heartbeat)],
        "guards": list(_guards(status.guards)),
        "spend": [
            f"last hour: {_used(spend.hour)}, {plural(spend.workers, 'worker')}",
            f"last 24 hours: {_used(spend.day)}",
        ],
        "records": [_record(entry) for entry in status.records] or ["none"],
    }
    rows = (
        f"  {'' if place else label:{_LABEL_COLUMNS}}{one_line(line, _LINE_CHARS)}"
        for label, lines in parts.items()
        for place, line in enumerate(lines)
    )
    return "\n".join([one_line(status.repository, _LINE_CHARS), *rows])


def why_unreadable(each: Unreadable) -> str:
    return f"{one_line(each.repository, _LINE_CHARS)}\n  {one_line(each.reason, _LINE_CHARS)}"


def _schedule(schedule: Schedule | None) -> Iterator[str]:
    if not schedule:
        yield "none; `dexter keepalive install` makes one"
        return
    yield f"{times.in_words(schedule.every_minutes)}, by {schedule.scheduler}"
    if schedule.fault:
        yield f"NOT WORKING, since {schedule.fault}; see `dexter doctor`"
    elif schedule.caveat:
        yield schedule.caveat
    yield shlex.join(["dexter", "keepalive", *schedule.arguments])
    yield f"last run: {_last_run(schedule.last_run)}"
    yield f"output: {schedule.log}"


def _last_run(run: LastRun | None) -> str:
    if not run:
        return "none yet"
    ending = "killed" if run.exit_code is None else f"exit code {run.exit_code}"
    return f"started {_ago(run.started)}, {'running' if run.running else ending}"


def _heartbeat(beat: status_log.Heartbeat | None) -> str:
    if not beat:
        return "none"
    if beat.running:
        return f"{_ago(beat.time)}, from {beat.loop} (process {beat.pid}): {beat.doing}"
    ending = f"was killed at: {beat.doing}" if beat.doing else "has ended"
    return f"{_ago(beat.time)}, from {beat.loop}, which {ending}"


def _guards(brakes: status_log.Brakes | None) -> Iterator[str]:
    if not brakes or not (caps := brakes.caps):
        yield "no run yet, so the flags and settings will decide"
        return
    rolling = [f"{plural(caps.max_workers_per_hour, 'worker')} an hour"]
    for period, cost, tokens in (
        ("an hour", caps.max_cost_per_hour, caps.max_tokens_per_hour),
        ("a day", caps.max_cost_per_day, caps.max_tokens_per_day),
    ):
        rolling += [f"${cost:g} {period}"] if cost else []
        rolling += [f"{short_count(tokens)} tokens {period}"] if tokens else []
    yield ", ".join(rolling + [f"{brakes.run_cap} for the roadmap"] * bool(brakes.run_cap))
    yield f"sandbox {'on' if brakes.sandbox else 'OFF'}, check: {brakes.check or 'per item'}"


def _used(used: status_log.Used) -> str:
    return f"${used.cost:.2f}, {short_count(used.tokens)} tokens"


def _record(entry: status_log.Entry) -> str:
    when = time.strftime("%Y-%m-%d %H:%M", time.localtime(entry.time / 1000))
    item = None if entry.text.startswith(f"{entry.item} ") else entry.item
    head = " ".join(filter(None, (when, entry.loop, entry.event, item)))
    return f"{head}: {entry.text}" if entry.text else head


def _ago(moment: int) -> str:
    return age((epoch_ms() - moment) / 1000)
