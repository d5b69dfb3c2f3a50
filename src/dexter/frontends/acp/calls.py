"""A tool call as an editor shows it: its kind, its file and its diff."""

import os
from contextlib import suppress
from pathlib import Path

import msgspec
from acp import schema

from dexter.agent.calls import unwrapped
from dexter.agent.tool import ToolError
from dexter.frontends.tool_lines import ToolLines
from dexter.guard.masking import Mask
from dexter.system.jsontext import JsonObject
from dexter.system.text import one_line, well_formed
from dexter.tools import edit
from dexter.tools.replacement import changes_for, spliced
from dexter.tools.workspace import resolve

MAX_DIFFED_BYTES = 1024 * 1024
"""Of a larger file, a diff holds only the call's own texts."""
_KINDS: dict[str, schema.ToolKind] = {
    "read": "read",
    "ls": "read",
    "edit": "edit",
    "write": "edit",
    "grep": "search",
    "find": "search",
    "tool_search": "search",
    "bash": "execute",
    "bash_output": "execute",
    "kill_shell": "execute",
}


def new_id() -> str:
    """Never one that the editor still has from an earlier process."""
    return f"call_{os.urandom(8).hex()}"


class Call:
    def __init__(self, id: str, name: str, given: JsonObject, cwd: Path, lines: ToolLines) -> None:
        self.id, self.title = id, one_line(" ".join(lines.call(name, given)))
        self.name, self.arguments = unwrapped(name, given)
        self.kind = _KINDS.get(self.name, "other")
        self._path: Path | None = None
        if self.name in _KINDS and isinstance(path := self.arguments.get("path"), str):
            with suppress(ToolError):
                self._path = resolve(cwd, path, may_be_new=self.name == "write")
        self._before: str | None = None
        self._is_new = False

    def locations(self, details: object = None) -> list[schema.ToolCallLocation] | None:
        if not self._path:
            return None
        changed = details.get("firstChangedLine") if isinstance(details, dict) else None
        line = changed or self.arguments.get("offset")
        valid = type(line) is int and 0 < line < 2**31
        path = well_formed(str(self._path))
        return [schema.ToolCallLocation(path=path, line=line if valid else None)]

    def look(self) -> None:
        """At the file, just before the call may change it."""
        if self._path and self.kind == "edit":
            self._before, self._is_new = _text_at(self._path), not os.path.exists(self._path)

    def intended(self, mask: Mask) -> list[schema.FileEditToolCallContent]:
        """The change that the call asks for. Without `look`, only the parts that it names."""
        if self.name == "write" and isinstance(content := self.arguments.get("content"), str):
            return self._diffs(mask, (self._before, content))
        if self.name != "edit":
            return []
        try:
            given = self.arguments.get("edits") or [self.arguments]
            edits = [(e.old_text, e.new_text) for e in msgspec.convert(given, list[edit.Edit])]
        except msgspec.ValidationError:
            return []
        if (before := self._before) is not None:
            with suppress(ToolError):
                return self._diffs(mask, (before, spliced(before, changes_for(before, edits))))
        return self._diffs(mask, *edits)

    def made(self, mask: Mask) -> list[schema.FileEditToolCallContent]:
        """The change on disk since `look`."""
        known = self._is_new or self._before is not None
        if known and self._path and (after := _text_at(self._path)) is not None:
            return self._diffs(mask, (self._before, after))
        return self.intended(mask)

    def _diffs(
        self, mask: Mask, *pairs: tuple[str | None, str]
    ) -> list[schema.FileEditToolCallContent]:
        path = well_formed(str(self._path))
        return [
            schema.FileEditToolCallContent(
                path=path, old_text=old and mask(old), new_text=mask(new)
            )
            for old, new in pairs
            if self._path
        ]


def _text_at(path: Path) -> str | None:
    with suppress(OSError):
        if path.is_file() and path.stat().st_size <= MAX_DIFFED_BYTES:
            return path.read_bytes().decode("utf-8-sig", "replace")
    return None
