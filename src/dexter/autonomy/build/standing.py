"""What a build's records and its tree say, with nothing run. So nothing here is proven."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from dexter.autonomy.build import controls, events, layout
from dexter.autonomy.build.manifest import Feature
from dexter.autonomy.build.position import Position
from dexter.autonomy.build.report import Report, Verdict
from dexter.autonomy.checking_files import touched_tests
from dexter.autonomy.run_state import RunState
from dexter.autonomy.terms import Terms
from dexter.system import trees
from dexter.system.git_command import Git
from dexter.system.text import listed, well_formed


class Recorded(Struct, frozen=True):
    git: Git
    position: Position
    features: Sequence[Feature]
    tree: str
    run_state: RunState

    async def report(self, branch: str, tip: str, terms: Terms) -> Report:
        """As if paused, with nothing spent."""
        git, position, tree = self.git, self.position, self.tree
        changed_tests, deleted_tests = await touched_tests(git, position.first, tree)
        notes = ["The checks were changed during the run."] * position.terms_amended
        manifest = position.started.folder + layout.MANIFEST
        if self.features and manifest in await trees.differences(git, position.opened, tree):
            notes.append("The manifest was edited after it was made.")
        return Report(
            run=position.run,
            branch=branch,
            commit=tip,
            status="paused",
            next_step=position.next_step(self.features),
            features=tuple([await self._verdict(feature) for feature in self.features]),
            check=terms.check,
            known_failures=tuple(terms.baseline.failing) if terms.baseline else (),
            changed_tests=changed_tests,
            deleted_tests=deleted_tests,
            flaky=tuple(position.flaky),
            notes=tuple(notes),
        )

    async def _verdict(self, feature: Feature) -> Verdict:
        position, verdict = self.position, Verdict(feature.id, feature.title, "pending")
        if not (effort := position.effort_on(feature)):
            built = {each.feature for each in position.built(self.features)}
            missing = [id for id in feature.depends_on if id not in built]
            if position.next_step(self.features) or not missing:
                return verdict
            return replace(verdict, status="blocked", reason=f"It depends on {listed(missing)}")
        if aside := effort.aside:
            notes = []
            if isinstance(effort.trouble, events.Failed) and effort.trouble.share_spent:
                notes.append("--max-item-cost or --max-item-tokens names a larger share.")
            verdict = replace(verdict, reason=aside.reason, branch=aside.branch, notes=tuple(notes))
            output = output_of(self.run_state, effort.trouble.signature) if effort.trouble else None
            return replace(verdict, status="set aside", output=output)
        notes = ["A replan replaced its first acceptance tests."] * effort.tests_replaced
        if edited := await controls.edited_tests(self.git, effort, self.tree):
            notes.append(f"Its tests were edited outside the build: {listed(edited)}.")
        return replace(
            verdict,
            status="started" if effort.open else "built",
            command=effort.acceptance.command if effort.acceptance else None,
            notes=tuple(notes),
        )


def output_of(run_state: RunState, signature: str) -> str | None:
    path = run_state.detail_path(signature)
    return well_formed(str(path)) if path.exists() else None
