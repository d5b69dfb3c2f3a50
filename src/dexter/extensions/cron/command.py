"""What `/cron` does with the words after it."""

import time

from msgspec.structs import replace

from dexter.autonomy.budget import DEFAULT_DOLLARS, DEFAULT_TOKENS
from dexter.autonomy.cron import purse, running
from dexter.autonomy.cron.jobs import Job
from dexter.autonomy.repository import Repository
from dexter.extensions.cron import parsing, wording
from dexter.extensions.cron.runner import Runner
from dexter.system.errors import InputError
from dexter.system.git_command import Git
from dexter.system.text import one_line, well_formed
from dexter.system.units import short_count

_ON_ONE = ("run", "pause", "resume", "remove")
_ELSEWHERE = (
    "Jobs run only while the terminal UI, an editor or RPC mode has a session in this checkout."
)


async def answer(runner: Runner, text: str) -> str:
    verb, *rest = text.split(maxsplit=1) or ["list"]
    verb, words = verb.lower(), "".join(rest)
    if verb == "add":
        said = _add(runner, words)
    elif verb in _ON_ONE:
        said = await _on_one(runner, verb, words)
    elif verb == "list" and not words:
        said = _listing(runner)
    else:
        raise InputError(
            f"/cron takes list, add, or {', '.join(_ON_ONE)} with a job's number, as in "
            f"`{parsing.EXAMPLE}`."
        )
    runner.wake(retry=verb in ("run", "resume"))
    return said if runner.api.ui.interactive else f"{said}\n{_ELSEWHERE}"


def _add(runner: Runner, words: str) -> str:
    job, cwd = parsing.job_in(words), runner.api.session.cwd
    inside = cwd.relative_to(Repository.at(cwd).checkout)
    folder = well_formed(f"{inside}/") if inside.parts else ""
    job = replace(job, prompt=runner.parent.mask(job.prompt), folder=folder, since=time.time())
    id = runner.jobs.add(job)
    return (
        f"{wording.described(id, job, f'is added, and first runs at {wording.when(job.due)}.')}\n"
        f"  Cap on all its runs: {_cap(job)}\nTo try it now: /cron run {id}"
    )


async def _on_one(runner: Runner, verb: str, words: str) -> str:
    jobs = runner.jobs
    id, *rest = words.split(maxsplit=1) or [""]
    if not id or (rest and verb in ("pause", "remove")):
        raise InputError(f"/cron {verb} takes one job's number; /cron lists them.")
    job = jobs.get(id := one_line(id.removeprefix("#"), 20))
    options = parsing.options_in("".join(rest))
    if verb == "run":
        if runner.running == id and job.run and not options:
            return f"Job {id} is running already."
        jobs.change(id, asked=True, **options)
        other = runner.running not in (None, id)
        return f"Job {id} runs after job {runner.running}." if other else f"Job {id} is due now."
    if verb == "resume":
        since = time.time() if job.paused else job.since
        job = jobs.change(id, paused=False, since=since, **options)
        return f"Job {id} {'goes on with its run.' if job.run else _state(runner, id, job)}"
    if verb == "pause":
        jobs.change(id, paused=True, asked=False)
        await runner.stop(id)
        return f"Job {id} is paused until /cron resume {id}."
    jobs.remove(id)
    await runner.stop(id)
    if job.run:
        running.forget(Repository.at(jobs.checkout), job.run)
    named = dict.fromkeys(each.branch for each in (job.run, job.last) if each and each.branch)
    kept = [name for name in named if await Git(jobs.checkout).commit_of(f"refs/heads/{name}")]
    return f"Job {id} is removed." + (f" Its work stays on {' and '.join(kept)}." if kept else "")


def _listing(runner: Runner) -> str:
    found = [
        wording.described(id, job, _state(runner, id, job), _spent(job))
        for id, job in runner.jobs.all().items()
    ]
    return "\n\n".join(found) or f"This checkout has no job. To add one: {parsing.EXAMPLE}"


def _state(runner: Runner, id: str, job: Job) -> str:
    if runner.running == id:
        return f"is running: {runner.doing}."
    if not job.active:
        return "is paused, in the middle of a run." if job.run else "is paused."
    if job.due > time.time():
        return f"next runs at {wording.when(job.due)}."
    why = f"Job {runner.running} is running." if runner.running else runner.doing
    return f"{'has a run under way' if job.run else 'is due'}. {why}".strip()


def _spent(job: Job) -> str:
    spent = purse.total(job.charged)
    return f"${spent.cost:.2f} and {short_count(spent.tokens)} tokens, of {_cap(job)}"


def _cap(job: Job) -> str:
    parts = [] if job.max_cost is None else [f"${job.max_cost:g}"]
    parts += [] if job.max_tokens is None else [f"{job.max_tokens:,} tokens"]
    default = f"${DEFAULT_DOLLARS:g} ({DEFAULT_TOKENS // 10**6}M tokens if unpriced)"
    return " and ".join(parts) or default
