"""Markdown files that open with a block of YAML fields."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import TypeVar

import msgspec

from dexter.system.errors import InputError
from dexter.system.files import read_user_text
from dexter.system.text import one_line

T = TypeVar("T")
MAX_FILE_BYTES = 1024 * 1024
MAX_FIELDS_CHARS = 16_384
_BLOCK = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
# People write `description: Use when: x`, which YAML refuses, and `C# or F#`, which it cuts short.
_PLAIN_VALUE = re.compile(r"^([\w-]+):[ \t]+([^\s'\"|>\[{#].*)$(?!\n[ \t]+\S)", re.MULTILINE)


def read_frontmatter(path: Path, shape: type[T], caseless: Collection[str] = ()) -> tuple[T, str]:
    """The fields and the text below them. Their names may be in any case, and so may the values of
    those that are `caseless`. One that is left blank counts as absent."""
    import yaml

    text = read_user_text(path, MAX_FILE_BYTES)
    block = _BLOCK.match(text)
    source, body = (block[1], text[block.end() :]) if block else ("", text)
    if not block and text.lstrip().partition("\n")[0].rstrip() == "---":
        raise InputError(f"The frontmatter of {path} has no end; close it with a line of `---`.")
    if len(source) > MAX_FIELDS_CHARS:
        raise InputError(f"The frontmatter of {path} is over {MAX_FIELDS_CHARS} characters long.")
    try:
        fields = yaml.load(_PLAIN_VALUE.sub(_quoted, source), yaml.BaseLoader) or {}
        if isinstance(fields, dict):
            fields = {name.lower(): value for name, value in fields.items() if value != ""}
            fields |= {
                name: fields[name].lower() for name in caseless if isinstance(fields.get(name), str)
            }
        return msgspec.convert(fields, shape, strict=False), body.strip()
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        cause = one_line(str(error))
        raise InputError(f"The frontmatter of {path} is wrong ({cause}); correct it.") from None


def _quoted(field: re.Match[str]) -> str:
    value = field[2].partition(" # ")[0].strip().replace("'", "''")
    return f"{field[1]}: '{value}'"
