"""A build under way: what all its stages do the same way."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from dexter.agent.result import Result
from dexter.autonomy.agents import Brief, BudgetItem
from dexter.autonomy.build import documents, events, layout, manifest, prompts
from dexter.autonomy.build.events import Event
from dexter.autonomy.build.manifest import Feature
from dexter.autonomy.build.position import Effort, Position, Step
from dexter.autonomy.failure import Failure
from dexter.autonomy.supervisor import Attempt, Supervisor
from dexter.autonomy.workspace import Work
from dexter.runtime.feature_settings import BuildSettings, Stage
from dexter.runtime.options import Options
from dexter.system import trees
from dexter.system.errors import InputError
from dexter.system.files import read_user_text
from dexter.system.jsontext import JsonObject
from dexter.system.text import listed

MAX_ATTEMPTS = 3
"""At one step."""
_CONFINED = "The build is confined to the folder that you are in. Changes outside it are undone."


class Assignment(Struct, frozen=True, kw_only=True):
    """Paths are from the build's folder."""

    stage: Stage
    prompts: Sequence[str] = ()
    """The names of its instructions, if they are not just the stage's."""
    owes: Sequence[str] = ()
    may_edit: Sequence[str] = ()
    """Documents beyond those."""
    writes_code: bool = False
    schema: JsonObject | None = None
    facts: Mapping[str, str] = {}
    names: Callable[[Any], Iterable[str]] = lambda output: ()
    """From what it submits, the files that are its own whatever is protected or ignored. These
    start at the top of the checkout."""


class Setback(Exception):
    """An attempt did not do its stage. Only code is kept for the next one."""

    def __init__(self, attempt: Attempt, failure: Failure, *, final: bool = False) -> None:
        self.attempt, self.failure, self.final = attempt, failure, final


class Run:
    def __init__(
        self, supervisor: Supervisor, position: Position, settings: BuildSettings, options: Options
    ) -> None:
        self.supervisor, self.position, self._models = supervisor, position, settings.models
        self.workspace, self.checks, self.options = supervisor.workspace, supervisor.checks, options
        self._instructions = prompts.instructions(supervisor.cwd)
        self.features: tuple[Feature, ...] = ()
        self.read_manifest()

    def read_manifest(self) -> None:
        if "manifest_extraction" not in self.position.once:
            self.features = manifest.read(self.supervisor.cwd / layout.MANIFEST)

    @property
    def next_step(self) -> Step | None:
        return self.position.next_step(self.features)

    @property
    def feature(self) -> Feature | None:
        """That of the current effort, unless the user has changed or removed it."""
        effort = self.position.current
        return next(
            (f for f in self.features if effort and self.position.effort_on(f) is effort), None
        )

    def text_of(self, name: str) -> str:
        """Of a document. Nothing if it is missing, or a link, which could lead to a key."""
        path = self.supervisor.cwd / name
        if not path.is_file() or path.resolve() != path:
            return ""
        return read_user_text(path, layout.MAX_DOCUMENT_BYTES)

    async def attempt(self, job: Assignment) -> Attempt:
        """Raises `Setback` unless the agent has finished, and written what it owes."""
        supervisor, effort = self.supervisor, self.position.current
        item = BudgetItem(effort.start, len(self.features)) if effort else BudgetItem("opening")
        model, about = self._models.get(job.stage), effort.feature if effort else ""
        brief = Brief(self._prompt(job), item, job.schema, model, stage=job.stage, about=about)

        def own(result: Result) -> list[str]:
            named = job.names(result.output) if result.status == "done" else ()
            return [*(supervisor.folder + name for name in job.owes), *named]

        attempt = await supervisor.attempt(brief, own)
        attempt = await supervisor.protected(attempt, self.guard(job, own(attempt.result)))
        if failure := attempt.failure or self._unwritten(job.owes):
            raise Setback(attempt, failure)
        return attempt

    def guard(self, job: Assignment, own: Sequence[str] = ()) -> Callable[[str], bool]:
        """Says which paths the job may not change."""
        supervisor, current = self.supervisor, self.position.current
        efforts = [*self.position.built(self.features), *([current] if current else [])]
        tests = {name for e in efforts if e.acceptance for name in e.acceptance.files}
        granted = {supervisor.folder + name for name in (*job.owes, *job.may_edit)}

        def kept(path: str) -> bool:
            if path in granted:
                return False
            if not job.writes_code or path in tests:
                return True
            document = layout.is_document(path.removeprefix(supervisor.folder))
            return path not in own and (document or supervisor.protects(path))

        return kept

    async def with_file(self, work: Work, name: str, content: bytes) -> Work:
        """`content` must keep what the work has in that file, which is not saved."""
        git = self.workspace.git
        entry = {self.supervisor.folder + name: await trees.file_entry(git, content)}
        return replace(work, tree=await trees.edited(git, work.tree, entry), draft=work.tree)

    async def without(self, efforts: Sequence[Effort], but: str = "") -> Work:
        """The branch without what their attempts changed, `but` for that file. What the user
        committed meanwhile stays."""
        git, workspace = self.workspace.git, self.workspace
        touched: set[str] = set()
        for record in (record for effort in efforts for record in effort.records):
            touched.update(await trees.differences(git, record.base, record.commit))
        taken = (touched - {but}).__contains__
        return Work(await trees.mixed(git, workspace.tree, efforts[0].start, taken), workspace.tip)

    async def record(
        self, event: Event, work: Work | None = None, by: Attempt | None = None
    ) -> None:
        """The work is by default that of the attempt, or none."""
        effort, flaky = self.position.current, tuple(dict.fromkeys(self.checks.flaky))
        event = replace(
            event,
            cycle=self.position.cycle + isinstance(event, events.Decided),
            feature=event.feature or (effort.feature if effort else None),
            restored=by.restored if by else (),
            flaky=flaky,
        )
        subject, checkpoint = events.heading(event)
        work = work or (by.work if by else self.workspace.unchanged)
        self.position.enter(await self.supervisor.record(subject, event, work, checkpoint))
        self.checks.flaky.clear()

    async def fail(self, stage: Stage, setback: Setback) -> None:
        """It is tried again unless that has been tried, or it failed in the same way before."""
        attempt, failure = setback.attempt, setback.failure
        earlier = [failed.signature for failed in self.position.failures]
        hopeless = failure.signature in earlier or len(earlier) + 1 >= MAX_ATTEMPTS
        self.note(failure)
        event = events.Failed(
            stage=stage,
            reason=failure.reason,
            signature=failure.signature,
            final=setback.final or attempt.share_spent or hopeless,
            share_spent=attempt.share_spent,
        )
        work = attempt.work if stage == "implement" else self.workspace.unchanged
        await self.record(event, work, attempt)

    def note(self, failure: Failure) -> None:
        self.supervisor.voice.tell(f"  {failure.reason}.")
        self.keep_output(failure)

    def keep_output(self, failure: Failure) -> None:
        if failure.detail.strip():
            self.supervisor.run_state.keep_detail(failure.signature, failure.detail)

    def explained(self, event: events.Failed | events.Rejected | None) -> str:
        if not event:
            return ""
        detail = self.supervisor.run_state.detail(event.signature).strip()
        return f"{event.reason}." + (f"\n<output>\n{detail}\n</output>" if detail else "")

    def _unwritten(self, owed: Sequence[str]) -> Failure | None:
        try:
            missing = [name for name in owed if not self.text_of(name).strip()]
        except InputError as error:
            return Failure(str(error).rstrip("."))
        return Failure(f"It did not write {listed(missing)}") if missing else None

    def _prompt(self, job: Assignment) -> str:
        position, feature = self.position, self.feature
        effort, terms = position.current, self.checks.terms
        learnt = (f"{e.folder}/{layout.LEARNINGS}" for e in position.efforts if e.step == "built")
        restored = position.restored and (
            f"The last agent changed {listed(position.restored)}, which it may not, so the harness "
            "put that back."
        )
        facts = {
            "The feature": prompts.described(feature) if feature else "",
            "The project's check": terms.check or "",
            "Your folder": self.supervisor.folder and _CONFINED,
            "Learnt from earlier features": prompts.bullets(
                documents.learnings(map(self.text_of, learnt))
            ),
            **job.facts,
            "Why the last try at this stage failed": self.explained(
                next(reversed(position.failures), None)
            ),
            "Protected files": restored or "",
        }
        texts = [self._instructions[n] for n in (*(job.prompts or [job.stage]), prompts.RULES)]
        return prompts.compose(job.stage, effort.folder if effort else None, job.owes, texts, facts)
