"""The part of settings.json that is about `dexter build`."""

from typing import Literal

from msgspec import Struct

Stage = Literal[
    "clarify",
    "constitution",
    "manifest_extraction",
    "gap_analysis",
    "specify",
    "plan",
    "tasks",
    "implement",
    "verify",
    "learnings",
]


class BuildSettings(Struct, frozen=True, rename="camel"):
    models: dict[Stage, str] = {}
    """A model for each stage, by the stage's name, as `provider/id[:thinking]`."""
