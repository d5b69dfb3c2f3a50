"""The skills' part of the system prompt. However many there are, it keeps to a fixed size."""

from collections.abc import Iterable, Mapping

from dexter.extensions.skills.catalog import Skill
from dexter.extensions.skills.usage import Usage
from dexter.system import jsontext
from dexter.system.text import one_line, well_formed

BUDGET_BYTES = 2000
BUNDLED_BUDGET_BYTES = 740
"""While there are no others."""
LEAN_BUDGET_BYTES = 800
_NAMES_SHARE = 0.3
"""What descriptions leave of the budget, for the bare names of further skills."""
_DESCRIPTION_CHARS = 160
_BY_NAME = (
    "Skills are instructions for kinds of task. If one fits, load it first: use_tool with name "
    '"skill" and arguments {"name": NAME}. tool_search finds skills by purpose.'
)
_BY_PATH = "Skills are instructions for kinds of task. If one fits, read its file first."


def by_name(skills: Iterable[Skill], usage: Mapping[str, Usage]) -> str:
    ranked = _ranked(skills, usage)
    if not ranked:
        return ""
    own = any(skill.source != "bundled" for skill in ranked)
    budget = BUDGET_BYTES if own else BUNDLED_BUDGET_BYTES
    room = budget - _size(f"{_BY_NAME}\nAlso: , and {len(ranked)} more")
    # A bundled skill's name says enough until it has been used.
    worthy = (s for s in ranked if s.source != "bundled" or s.name in usage)
    lines = _fitting(
        ((s.name, f"\n- {s.name}: {summary(s)}") for s in worthy), room - budget * _NAMES_SHARE
    )
    others = ((s.name, f"{s.name}, ") for s in ranked if s.name not in lines)
    names = list(_fitting(others, room - _size("".join(lines.values()))))
    names += [f"and {more} more"] if (more := len(ranked) - len(lines) - len(names)) else []
    rest = f"\n{'Also' if lines else 'Skills'}: {', '.join(names)}" if names else ""
    return _BY_NAME + "".join(lines.values()) + rest


def by_path(skills: Iterable[Skill], usage: Mapping[str, Usage], lean: bool) -> str:
    """For an agent that can only `read`. Paths are long, so the bundled skills are left out."""
    own = _ranked((skill for skill in skills if skill.source != "bundled"), usage)
    room = (LEAN_BUDGET_BYTES if lean else BUDGET_BYTES) - _size(_BY_PATH)
    lines = _fitting(((s.name, f"\n- {well_formed(s.file)}: {summary(s)}") for s in own), room)
    return _BY_PATH + "".join(lines.values()) if lines else ""


def summary(skill: Skill, chars: int = _DESCRIPTION_CHARS) -> str:
    text = one_line(skill.description, chars)
    return (
        f"(learnt by a model, unchecked) {jsontext.dumps(text)}"
        if skill.source == "learnt"
        else text
    )


def _ranked(skills: Iterable[Skill], usage: Mapping[str, Usage]) -> list[Skill]:
    """The most used first, and otherwise in the order of precedence."""
    offered = (skill for skill in skills if skill.state == "on")
    return sorted(offered, key=lambda skill: -usage[skill.name].uses if skill.name in usage else 0)


def _fitting(texts: Iterable[tuple[str, str]], room: float) -> dict[str, str]:
    fitting = {}
    for name, text in texts:
        if (room := room - _size(text)) < 0:
            break
        fitting[name] = text
    return fitting


def _size(text: str) -> int:
    """In a request, where quotes and line feeds take two bytes."""
    return len(jsontext.encode(text))
