"""`skill_manage`. It changes only the skills that the agent has written, never the user's."""

import re
from contextlib import suppress
from pathlib import Path

import yaml

from dexter.agent.skill_text import SKILL_FILE
from dexter.agent.tool import ToolError
from dexter.extensions.learning import SkillArguments
from dexter.extensions.learning.scanner import finding
from dexter.extensions.skills.index import MAX_DESCRIPTION_CHARS, MAX_NAME_CHARS
from dexter.extensions.skills.library import library_of
from dexter.extensions.skills.usage import Usage, read_usage
from dexter.runtime.session import Session
from dexter.system.errors import InputError
from dexter.system.files import replace_file
from dexter.system.frontmatter import read_frontmatter
from dexter.system.jsontext import JsonObject
from dexter.system.locks import locked_path
from dexter.system.paths import Place
from dexter.system.text import one_line

MAX_CONTENT_CHARS = 20_000
MAX_RELATED = 10
MAX_SKILLS = 200


def perform(session: Session, args: SkillArguments) -> str:
    try:
        return _listing(session) if args.action == "list" else _change(session, args)
    except InputError as error:
        raise ToolError(f"Nothing was changed. Tell the user: {error}") from None


def _listing(session: Session) -> str:
    usage = read_usage()
    lines = [
        f"{name} (uses: {usage.get(name, Usage()).uses}): {one_line(skill.description)}"
        for name, skill in library_of(session).skills().items()
        if skill.source == "learnt"
    ]
    return "\n".join(lines) or "You have written no skill yet."


def _change(session: Session, args: SkillArguments) -> str:
    _require_fit(args)
    name, path = args.name, Place.LEARNT_SKILLS.path / args.name / SKILL_FILE
    if path.is_symlink() or path.parent.is_symlink():
        raise InputError(f"{path} is behind a symlink, which skill_manage never follows.")
    other = library_of(session).skills().get(name)
    if other and other.source != "learnt" and not (args.action == "delete" and path.exists()):
        raise ToolError(f"The skill {name} is not one that you wrote; choose another name.")
    with locked_path(path):
        if path.exists() == (args.action == "create"):
            state = "exists; use edit" if path.exists() else "does not exist; see list"
            raise ToolError(f"The skill {name} {state}.")
        if args.action == "delete":
            path.unlink()
            with suppress(OSError):  # the user has put more there
                path.parent.rmdir()
            return f"Deleted the skill {name}."
        text = _text(session, args, path)
        if args.action == "create" and len(list(path.parents[1].glob("*"))) >= MAX_SKILLS:
            raise ToolError(f"You have {MAX_SKILLS} skills, which is the limit; delete one.")
        replace_file(path, text.encode())
    return f"Saved the skill {name}. tool_search finds it from now on."


def _require_fit(args: SkillArguments) -> None:
    related = args.related_skills or []
    for name in (args.name, *related):
        if len(name) > MAX_NAME_CHARS or not re.fullmatch(r"[a-z0-9]+(?:-[a-z0-9]+)*", name):
            raise ToolError(
                f"{one_line(name, 80)!r} is not a skill's name: use up to {MAX_NAME_CHARS} "
                "lower-case letters, digits and single hyphens."
            )
    for field, size, most, unit in (
        ("description", len(args.description), MAX_DESCRIPTION_CHARS, "characters"),
        ("content", len(args.content), MAX_CONTENT_CHARS, "characters"),
        ("category", len(args.category), MAX_NAME_CHARS, "characters"),
        ("related_skills", len(related), MAX_RELATED, "names"),
    ):
        if size > most:
            raise ToolError(f"Not saved: shorten {field} from {size} to {most} {unit}.")


def _text(session: Session, args: SkillArguments, path: Path) -> str:
    mask = session._parts.secrets.mask
    fields, body = read_frontmatter(path, JsonObject) if path.exists() else ({}, "")
    said = {"description": args.description, "category": args.category}
    fields = {"name": args.name} | fields
    fields |= {name: " ".join(mask(text).split()) for name, text in said.items() if text.strip()}
    if args.related_skills is not None:
        fields["related_skills"] = args.related_skills
    body = mask(args.content).strip() or body
    if not (body and fields.get("description")):
        raise ToolError("Not saved: a skill needs a `description` and `content`.")
    if reason := finding("\n".join([*(str(value) for value in fields.values()), body])):
        raise ToolError(f"Not saved: the skill {reason}.")
    head = yaml.safe_dump(fields, allow_unicode=True, sort_keys=False, width=1 << 20)
    return f"---\n{head}---\n\n{body}\n"
