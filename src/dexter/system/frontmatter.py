"""Markdown files that open with a block of YAML fields."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import TypeVar

import msgspec

from dexter.system.errors import InputError
from dexter.system.files import read_user_text
from dexter.system.patterns import lazy
from dexter.system.text import one_line

T = TypeVar("T")
MAX_FILE_BYTES = 1024 * 1024
MAX_FIELDS_CHARS = 16_384
_BLOCK = lazy(r"\s*---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_FIELD = lazy(r"^([\w-]+):(?=\s)(.*(?:\n(?:[ \t].*|- .*|[\]}].*|(?=\n)))*)", re.MULTILINE)
# People write `description: Use when: x` and `hint: [file] [line]`, which YAML refuses, and
# `C# or F#`, which it cuts short. So a value is left to YAML only if it has one of these forms.
_FORMAL = lazy(
    r"""[ \t]*+(?:(?:[|>][-+\d]*+)?[ \t]*+(?:#.*+)?(?:\n(?s:.*))?"""
    r"""|[\[{][^\]}]*+"""  # not closed, which is an error
    r"""|(?:"(?s:[^"\\]|\\.)*+"|'(?:[^']|'')*+'"""
    r"""|\[[^\]]*+\]|\[\s*+["'\[{](?s:.*)\]|\{(?s:.*)\})(?:\s++|#.*+)*+)"""
)
_WRAPPED_TEXT = lazy(r"[ \t]*+\n\s*+(?![\w-]+:\s|- |[\"'\[{#|>])\S")


def read_frontmatter(
    path: Path, shape: type[T], caseless: Collection[str] = (), *, only_known: bool = False
) -> tuple[T, str]:
    """The fields and the text below them. Their names may be in any case, and so may the values of
    those that are `caseless`. One that is left blank counts as absent. With `only_known`, a fault
    in a field that `shape` lacks does no harm."""
    text = read_user_text(path, MAX_FILE_BYTES)
    block = _BLOCK.match(text)
    source, body = (block[1], text[block.end() :]) if block else ("", text)
    if not block and text.lstrip().partition("\n")[0].rstrip() == "---":
        raise InputError(f"The frontmatter of {path} has no end; close it with a line of `---`.")
    if len(source) > MAX_FIELDS_CHARS:
        raise InputError(
            f"The frontmatter of {path} is over {MAX_FIELDS_CHARS} characters long; shorten it."
        )
    if only_known:
        known = getattr(shape, "__struct_encode_fields__", ())
        source = "\n".join(f[0] for f in _FIELD.finditer(source) if f[1].lower() in known) + "\n"
    try:
        fields = _fields(source)
        if isinstance(fields, dict):
            fields = {name.lower(): value for name, value in fields.items() if value != ""}
            fields |= {
                name: fields[name].lower() for name in caseless if isinstance(fields.get(name), str)
            }
        return msgspec.convert(fields, shape, strict=False), body.strip()
    except (ValueError, RecursionError) as error:
        cause = one_line(str(error))
        raise InputError(f"The frontmatter of {path} is wrong ({cause}); correct it.") from None


def _fields(source: str) -> object:
    plain = {field[1]: _plain(field[2]) for field in _FIELD.finditer(source)}
    if None not in plain.values() and not _FIELD.sub("", source).strip():
        return plain  # as in the bundled skills, so that a first start loads no YAML
    import yaml

    try:
        return yaml.load(_FIELD.sub(_quoted, source), yaml.BaseLoader) or {}
    except yaml.YAMLError as error:
        raise ValueError(error) from None


def _plain(value: str) -> str | None:
    if _FORMAL.fullmatch(value) and not _WRAPPED_TEXT.match(value):
        return None
    return " ".join(filter(None, (line.partition(" # ")[0].strip() for line in value.split("\n"))))


def _quoted(field: re.Match[str]) -> str:
    if (value := _plain(field[2])) is None:
        return field[0]
    return field[1] + ": '" + value.replace("'", "''") + "'"
