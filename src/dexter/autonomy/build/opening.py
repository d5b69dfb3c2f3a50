"""The stages that run once: clarify, constitution and manifest_extraction."""

import re

from msgspec.structs import replace

from dexter.autonomy.build import events, layout, manifest, schemas
from dexter.autonomy.build.run import Assignment, Run, Setback
from dexter.autonomy.failure import Failure
from dexter.autonomy.pause import Paused
from dexter.runtime.extensions import KIT
from dexter.runtime.options import Options
from dexter.runtime.tool_choice import ToolChoice
from dexter.system import extras
from dexter.system.errors import InputError
from dexter.system.text import one_line, well_formed

MAX_QUESTIONS = 5
_QUESTION_CHARS = 1000
_OPEN = "(Not answered yet) "
_OPEN_LINE = re.compile(rf"^- {re.escape(_OPEN)}(.*?) Assumed: (.*)$", re.M)


async def clarify(run: Run, auto: bool) -> None:
    survey = [] if run.position.started.new_project else [layout.SURVEY]
    facts = {"The goal": run.text_of(layout.GOAL)}
    owes = [*survey, layout.CLARIFICATIONS]
    trove = ["survey_trove"] if survey and _has_trove(run.options) else []
    texts = ["survey", *trove, "clarify"] if survey else ["clarify"]
    attempt = await run.attempt(
        Assignment(stage="clarify", prompts=texts, owes=owes, schema=schemas.QUESTIONS, facts=facts)
    )
    questions = []
    distinct = {asked["question"]: asked for asked in attempt.result.output.get("questions", [])}
    for asked in list(distinct.values())[:MAX_QUESTIONS]:
        question, assumed = (
            one_line(asked.get(key, ""), _QUESTION_CHARS) for key in ("question", "assumption")
        )
        questions.append((question, assumed or "The simplest reading."))
    work = attempt.work
    lines, pause = await _answers(run, questions, auto)
    if lines:
        text = run.text_of(layout.CLARIFICATIONS).rstrip()
        text += "\n\n## Questions\n\nWhat the user says here overrides all above.\n\n"
        content = well_formed(text + "\n".join(lines) + "\n").encode()
        work = await run.with_file(work, layout.CLARIFICATIONS, content)
    await run.record(events.Completed(stage="clarify"), work, attempt)
    if pause:
        raise pause


def has_open_questions(run: Run) -> bool:
    """Those that a pause cut off, until a later stage has built on their assumptions."""
    is_next = run.next_step == "constitution"
    return is_next and bool(_OPEN_LINE.search(run.text_of(layout.CLARIFICATIONS)))


async def ask_the_rest(run: Run) -> None:
    """No agent takes part, so it costs nothing."""
    await run.workspace.begin()
    before = run.text_of(layout.CLARIFICATIONS)
    lines, pause = await _answers(run, _OPEN_LINE.findall(before), auto=False)
    if (text := _OPEN_LINE.sub(lambda _: lines.pop(0), before)) != before:
        content = well_formed(text).encode()
        work = await run.with_file(run.workspace.unchanged, layout.CLARIFICATIONS, content)
        await run.record(events.Completed(stage="clarify"), work)
    if pause:
        raise pause


async def _answers(
    run: Run, questions: list[tuple[str, str]], auto: bool
) -> tuple[list[str], Paused | None]:
    """A line for each question and its assumption. A pause is handed back, so that the answers
    before it can be recorded."""
    lines, pause = [], None
    for question, assumed in questions:
        try:
            answer = "" if auto or pause else await run.supervisor.voice.ask(question, assumed)
        except Paused as paused:
            answer, pause = "", paused
        said = f"The user says: {answer}" if answer else f"Assumed: {assumed}"
        lines.append(f"- {_OPEN * bool(pause)}{question} {said}")
    return lines, pause


def _has_trove(options: Options) -> bool:
    loaded = options.discover_extensions or KIT in options.extensions
    allowed = ToolChoice(options.tools, options.exclude_tools, None).allows("trove_query")
    return loaded and allowed and extras.installed(*extras.GRAMMARS)


async def constitution(run: Run) -> None:
    terms, new_project = run.checks.terms, run.position.started.new_project
    job = Assignment(
        stage="constitution",
        owes=[layout.CONSTITUTION],
        writes_code=new_project and not terms.check,
        schema=None if terms.check else schemas.COMMANDS,
        facts={"The goal": run.text_of(layout.GOAL), "The set-up command": terms.setup or ""},
    )
    attempt = await run.attempt(job)
    if terms.check:
        await run.record(events.Completed(stage="constitution"), by=attempt)
        return
    check, setup = (
        well_formed(attempt.result.output.get(key, "")).strip() for key in ("check", "setup")
    )
    try:
        if not check or "\0" in check + setup:
            raise InputError("It submitted no usable check")
        chosen = replace(terms, check=check, setup=terms.setup or setup or None)
        settled = await run.checks.settle(chosen, attempt.work, new_project=new_project)
    except InputError as error:
        run.checks.terms = terms
        raise Setback(attempt, Failure(str(error).rstrip("."))) from None
    await run.record(events.Completed(stage="constitution", terms=settled), by=attempt)
    announce_terms(run)


async def manifest_extraction(run: Run) -> None:
    facts = {"The goal": run.text_of(layout.GOAL)}
    attempt = await run.attempt(
        Assignment(stage="manifest_extraction", schema=schemas.FEATURES, facts=facts)
    )
    try:
        submitted = {"features": attempt.result.output["features"]}
        content = manifest.encode(manifest.features_in(submitted))
    except ValueError as error:
        failure = Failure(f"Its features cannot be used, since {error}")
        raise Setback(attempt, failure) from None
    work = await run.with_file(attempt.work, layout.MANIFEST, content)
    await run.record(events.Completed(stage="manifest_extraction"), work, attempt)
    run.read_manifest()


def announce_terms(run: Run) -> None:
    terms, tell = run.checks.terms, run.supervisor.voice.tell
    if terms.setup:
        tell(f"The set-up command is `{terms.setup}`.")
    if terms.check:
        tell(f"The check is `{terms.check}`.")
    if terms.baseline or (terms.red and not run.position.started.new_project):
        tell(terms.red_warning("no feature is proven until it passes"))
