"""How a loaded skill stands in a conversation. The form is pi's, so sessions open in both."""

import os
import re

from dexter.ai.messages import ToolResultMessage, text_of
from dexter.system.patterns import lazy

SKILL_FILE = "SKILL.md"
_OPEN = lazy(r'^<skill name="([^"\n]{1,64})" location="', re.MULTILINE)
_CLOSE = "\n</skill>"


def is_skill_file(path: str) -> bool:
    """Whether its name says that it is a skill. Another file may be a README."""
    return os.path.basename(path).lower() == SKILL_FILE.lower()


def block(name: str, location: str, body: str) -> str:
    inside = body.replace(_CLOSE, "\n<\\/skill>").replace("\n<skill name=", "\n<\\skill name=")
    where = f"Its relative paths start at {os.path.dirname(location)}."
    return f'<skill name="{name}" location="{location}">\n{where}\n\n{inside}{_CLOSE}'


def mention(name: str, location: str) -> str:
    """For one that is in use, but whose text had to be left out."""
    return block(name, location, "You were following this skill. Load it again if you need it.")


def names_in(text: str) -> list[str]:
    return _OPEN.findall(text)


def folded(text: str) -> str:
    """A prompt as the user typed it, with `/skill:name` for the skill's text."""
    opening = _OPEN.search(text)
    if not opening or (end := text.find(_CLOSE, opening.end())) < 0:
        return text
    rest = text[end + len(_CLOSE) :].strip()
    return f"{text[: opening.start()]}/skill:{opening[1]} {rest}".rstrip()


def file_read(result: ToolResultMessage) -> str | None:
    """The real path of the skill's file, if this is the result of reading one."""
    path = result.details.get("path") if isinstance(result.details, dict) else None
    wanted = result.tool_name == "read" and isinstance(path, str)
    return path if wanted and is_skill_file(str(path)) else None


def holds_skill(result: ToolResultMessage) -> bool:
    asked = result.tool_name in ("skill", "use_tool")
    return bool((asked and _OPEN.match(text_of(result.content))) or file_read(result))
