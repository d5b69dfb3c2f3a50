"""What the user is told of jobs."""

import math
from datetime import date, datetime

from dexter.autonomy.cron import times
from dexter.autonomy.cron.jobs import Ending, Job
from dexter.system.text import one_line, printable


def when(moment: float) -> str:
    if moment == math.inf:
        return "never"
    local = datetime.fromtimestamp(moment)
    return f"{local:%H:%M}" if local.date() == date.today() else f"{local:%a %Y-%m-%d %H:%M}"


def ended(id: str, ending: Ending, paused: bool) -> str:
    lines = [f"Job {id} {ending.text}", *_whereabouts(ending)]
    lines += [f"It is paused until /cron resume {id}."] * paused
    return "\n".join(lines)


def broke(id: str, why: str) -> str:
    remedy = "" if "/cron resume" in why else f" Then use /cron resume {id}."
    return f"Job {id} is paused. {why}{remedy}"


def described(id: str, job: Job, state: str, spent: str = "") -> str:
    lines = [
        f"Schedule: {job.schedule} ({times.in_words(job.schedule)})",
        f"Prompt: {one_line(job.prompt, 300)}",
        f"Check: {one_line(job.check, 300)}",
    ]
    lines += [f"Folder: {one_line(job.folder)}"] * bool(job.folder)
    lines += [f"Protected: {one_line(' '.join(job.protect))}"] * bool(job.protect)
    lines += [f"Against its cap: {spent}"] * bool(spent)
    if last := job.last:
        lines += f"Last run, {when(last.time)}: {last.text}".splitlines() + _whereabouts(last)
    return printable("\n  ".join([f"Job {id} {state}", *lines]))


def _whereabouts(ending: Ending) -> list[str]:
    if not (branch := ending.branch):
        return []
    if ending.passed:
        return [f"To bring its work home: dexter timeline promote {branch}"]
    return [f"Its attempts are on the branch {branch}."]
