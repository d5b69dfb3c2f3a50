"""Doing one task with a lane."""

import asyncio
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from dexter.agent.arguments import checker
from dexter.agent.result import Result, ended_by
from dexter.ai.credentials import Credentials
from dexter.ai.model import THINKING_LEVELS, ThinkingLevel
from dexter.ai.providers import Providers
from dexter.guard.ledger import Ledger, new_ledger_path
from dexter.guard.secrets import Secrets
from dexter.runtime.instructions import project_instructions
from dexter.runtime.lineage import Lineage
from dexter.runtime.loading import find_project
from dexter.runtime.opening import working_directory
from dexter.runtime.settings import load_settings
from dexter.swarm.lanes.admission import LANES, admit
from dexter.swarm.lanes.command import Command, scratch_file
from dexter.swarm.lanes.environment import lane_environment
from dexter.swarm.lanes.follower import Follower
from dexter.swarm.lanes.lane import Lane, Launch
from dexter.swarm.lanes.meter import CHARS_PER_TOKEN, Meter
from dexter.swarm.lanes.stream import Stream
from dexter.swarm.nesting_mark import marked
from dexter.swarm.reporter import Reporter
from dexter.swarm.task import Task
from dexter.system import jsontext
from dexter.system.errors import DexterError, LimitReached
from dexter.system.jsontext import JsonObject
from dexter.system.paths import Place
from dexter.tools import submit


async def run_lane(task: Task, lineage: Lineage, reporter: Reporter) -> Result:
    """Raises `InputError` if the lane cannot do the task as it is asked."""
    name = task.harness
    assert name
    lane, cwd = LANES[name], working_directory(task, load_settings)
    settings = load_settings(find_project(lineage.origin or cwd, task.approve).folder)
    books, limits = lineage.books, task.limits
    ledger = Ledger(books) if books else Ledger.at(new_ledger_path(), limits, cwd)
    with closing(ledger), marked(), ExitStack() as files:
        access = admit(task, settings, lineage, capped=ledger.caps_spend)
        credentials = Credentials(Providers({}), lineage.keys)
        secrets = Secrets(credentials, reporter.does)
        await secrets.load()
        (model, thinking), appended = _model(lane, task), _appended(lane, task, cwd)
        context = lane.own_tokens + (len(task.prompt) + len(appended)) // CHARS_PER_TOKEN
        meter = Meter(ledger, f"{name}/{model or 'default'}", context, limits.max_turns)
        follower = Follower(meter, reporter)
        folder = (
            cwd / Path(task.session_dir or Place.SUBAGENTS.path / ledger.path.stem).expanduser()
        )
        stream = Stream(name, lane, follower, secrets.masker(), folder if task.save else None)
        files.callback(stream.close)
        try:
            launch = Launch(
                access=access,
                model=model,
                thinking=thinking,
                system_prompt=task.system_prompt,
                appended=appended,
                context_files=task.context_files,
                schema=None if task.schema is None else _as_object(task.schema),
                save=task.save,
                max_turns=limits.max_turns,
                dollars=await meter.allowance(files),
                file=partial(scratch_file, files),
            )
            command = Command(
                [name, *lane.arguments(launch)], lane.prompt_prefix + task.prompt, files
            )
            env = lane_environment(lane, credentials, cwd, lineage.variables)
            async with asyncio.timeout(limits.max_time):
                code = await command.run(cwd, env, stream.take)
            if not follower.ending:
                how = f"by signal {-code}" if code < 0 else f"with status {code}"
                said = command.complaint or stream.stray or "it gave no cause"
                raise DexterError(f"{name} ended {how} and without a result: {said}")
            result = _verdict(follower, task.schema)
        except TimeoutError:
            result = ended_by(LimitReached(f"The run reached --max-time {limits.max_time:g}s"))
        except (DexterError, OSError) as error:
            result = ended_by(error)
        finally:
            meter.estimate()
        return replace(
            result,
            answer=secrets.mask(follower.words),
            error=result.error and secrets.mask(result.error),
            usage=meter.spend,
            transcript=stream.transcript,
            model=meter.model,
        )


def _model(lane: Lane, task: Task) -> tuple[str | None, ThinkingLevel | None]:
    model, thinking = task.model, task.thinking
    for level in THINKING_LEVELS:
        if model and model.endswith(f":{level}"):
            model, thinking = model.rpartition(":")[0], thinking or level
    return model and model.removeprefix(f"{lane.provider}/" if lane.provider else ""), thinking


def _appended(lane: Lane, task: Task, cwd: Path) -> str:
    lacking = task.context_files and not lane.reads_instructions
    texts = *task.append_system_prompt, project_instructions(cwd) if lacking else ""
    return "\n\n".join(filter(None, texts))


def _as_object(schema: JsonObject) -> JsonObject:
    """The schema itself, or one that holds it as `value`."""
    parameters = submit.tool(schema).parameters
    assert isinstance(parameters, dict)
    return parameters if parameters is schema else parameters | {"additionalProperties": False}


def _verdict(follower: Follower, schema: JsonObject | None) -> Result:
    assert follower.ending
    status, error = follower.ending
    if status != "done" or schema is None:
        return Result(status=status, error=error)
    whole = _as_object(schema)
    try:
        value = jsontext.loads(follower.words) if follower.output is None else follower.output
        problems = checker(whole)(value)
    except ValueError:
        problems = ["it is not JSON"]
    if problems:
        raise DexterError(f"The answer does not fit the schema: {'; '.join(problems)}")
    return Result(status="done", output=value if whole is schema else value["value"])
