"""A stage's prompt: its header, its instructions, and the facts that the harness adds."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from dexter.autonomy.build.layout import MAX_DOCUMENT_BYTES
from dexter.autonomy.build.manifest import Feature
from dexter.system.files import read_user_text
from dexter.system.paths import PROJECT_DIR, Place

_SHIPPED = Path(__file__).with_name("stages")
RULES = "rules"
"""The instructions that every stage gets."""


def instructions(project: Path) -> dict[str, str]:
    """By name: the project's own, else the user's, else ours. Read them before any agent runs."""
    paths = {path.name: path for path in _SHIPPED.glob("*.md")}
    for folder in (Place.STAGES.path, project / PROJECT_DIR / Place.STAGES.value[0]):
        paths |= {p.name.lower(): p for p in sorted(folder.glob("*")) if p.name.lower() in paths}
    return {
        name.removesuffix(".md"): read_user_text(path, MAX_DOCUMENT_BYTES).strip()
        for name, path in paths.items()
    }


def compose(
    stage: str,
    folder: str | None,
    owed: Sequence[str],
    texts: Sequence[str],
    facts: Mapping[str, str],
) -> str:
    header = [f"Stage: {stage}", *([f"Feature: {folder}"] if folder else [])]
    header += (f"Write: {path}" for path in owed)
    sections = (f"## {title}\n{text.strip()}" for title, text in facts.items() if text.strip())
    # A weak model obeys what it read last, which would be the goal or the feature.
    closing = [f"## Now\nDo only the stage {stage}: write {' and '.join(owed)}."] if owed else []
    return "\n\n".join(["\n".join(header), *filter(None, texts), *sections, *closing])


def bullets(lines: Sequence[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)


def changes_since(commit: str) -> str:
    return f"See `git diff {commit[:12]} HEAD`."


def described(feature: Feature) -> str:
    stories = f"Stories:\n{bullets(feature.stories)}\n" if feature.stories else ""
    return f"{feature.title}\n{stories}Criteria:\n{bullets(feature.criteria)}"
