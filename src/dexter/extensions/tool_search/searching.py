"""One search, over the tools that are not listed and the skills."""

from collections.abc import Sequence

from dexter.agent.arguments import spec_of
from dexter.agent.tool import Tool, ToolError
from dexter.ai.messages import ToolResultMessage, text_of
from dexter.extensions.skills.catalog import Skill
from dexter.extensions.skills.library import TOOL, library_of
from dexter.extensions.skills.listing import summary
from dexter.extensions.tool_search.ranking import index_of
from dexter.runtime.session import Session
from dexter.system import jsontext

MAX_RESULTS = 5
"""Of tools, and of skills."""
MAX_QUERY_CHARS = 1000
_MAX_RUNNERS_UP = 15
"""Skills that are only named. A model knows more of what words mean than the ranking does."""
_MAX_NAMES = 200
_DESCRIPTION_CHARS = 240
_RIVAL_SHARE = 0.5
"""Of the best score of the other kind. A tool or a skill with less is not worth its bytes."""
_TOOLS = "Call these with use_tool:"
_SKILLS = f'Load a skill that fits with use_tool, name "{TOOL}" and arguments {{"name": NAME}}:'


def search(query: str, enabled: Sequence[Tool], session: Session) -> str:
    if len(query) > MAX_QUERY_CHARS:
        raise ToolError(f"The query takes {MAX_QUERY_CHARS:,} characters; give a few words.")
    unlisted = [tool for tool in enabled if not tool.listed]
    loadable = any(tool.name == TOOL for tool in enabled)
    usable = library_of(session).skills().values() if loadable else ()
    offered: list[Tool | Skill] = [*unlisted, *(skill for skill in usable if skill.state == "on")]
    ranked = index_of(tuple((one.name, one.description) for one in offered)).ranked(query)
    tools = [(one, score) for at, score in ranked if isinstance(one := offered[at], Tool)]
    skills = [(one, score) for at, score in ranked if isinstance(one := offered[at], Skill)]
    least = _RIVAL_SHARE * (skills[0][1] if skills else 0)
    shown = [tool for tool, score in tools[:MAX_RESULTS] if score >= least]
    specs = [*(jsontext.dumps(spec_of(tool)) for tool in shown), *_unseen_guides(shown, session)]
    least = _RIVAL_SHARE * (tools[0][1] if tools else 0)
    fitting = [skill for skill, score in skills if score >= least]
    lines = [f"- {s.name}: {summary(s, _DESCRIPTION_CHARS)}" for s in fitting[:MAX_RESULTS]]
    if others := fitting[MAX_RESULTS:][:_MAX_RUNNERS_UP]:
        lines.append(f"Weaker matches: {', '.join(skill.name for skill in others)}")
    if not ranked:
        names = ", ".join(tool.name for tool in unlisted[:_MAX_NAMES]) or "none"
        return f"Nothing matches; try other words. Tools that are not listed: {names}."
    return "\n".join([*[_TOOLS] * bool(specs), *specs, *[_SKILLS] * bool(lines), *lines])


def _unseen_guides(tools: Sequence[Tool], session: Session) -> list[str]:
    results = [text_of(m.content) for m in session.messages if isinstance(m, ToolResultMessage)]
    guides = dict.fromkeys(tool._guide for tool in tools if tool._guide)
    return [guide for guide in guides if not any(guide in text for text in results)]
