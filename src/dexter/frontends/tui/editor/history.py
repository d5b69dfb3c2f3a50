"""Earlier prompts, shared by all sessions."""

import codecs
import functools
import os
import re
from contextlib import closing, suppress

import msgspec
from msgspec import Struct

from dexter.system.errors import DexterError
from dexter.system.journal import Journal
from dexter.system.paths import Place
from dexter.system.redaction import redacted
from dexter.system.text import byte_length

HISTORY_VERSION = 1
RECALLED_BYTES = 4 * 1024 * 1024
"""Only the end of the file is read."""
MAX_KEPT_BYTES = RECALLED_BYTES // 4
"""A larger prompt would push the others out of reach."""
_LOGIN = re.compile(r"\s*(/log(?:in|out))(?!\S)", re.IGNORECASE)
"""Any word after it may be a key that no mask knows yet."""


class _Record(Struct):
    version: int
    text: str


class History:
    def __init__(self) -> None:
        self._back = 0
        self._edits: dict[int, str] = {}

    @functools.cached_property
    def prompts(self) -> list[str]:
        """The newest first, each once."""
        lines, texts = [], []
        with suppress(OSError), Place.HISTORY.path.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - RECALLED_BYTES))
            lines = file.readlines()
        for line in reversed(lines):
            with suppress(ValueError):
                data = line.removeprefix(codecs.BOM_UTF8)
                texts.append(msgspec.json.decode(data, type=_Record, strict=False).text)
        return list(dict.fromkeys(filter(None, texts)))

    def add(self, text: str, keep: bool) -> None:
        """Without `keep`, it is remembered only until the program ends."""
        self.rewind()
        text = found[1] if (found := _LOGIN.match(text)) else text
        self.prompts[:] = [text, *(other for other in self.prompts if other != text)]
        if keep and byte_length(text) <= MAX_KEPT_BYTES:
            with suppress(OSError, DexterError), closing(Journal(Place.HISTORY.path)) as journal:
                journal.append(_Record(HISTORY_VERSION, redacted(text)))

    def rewind(self) -> str:
        """The next step back is to the newest prompt. Returns a draft that was left behind."""
        draft = self._edits.get(0, "") if self._back else ""
        self._back, self._edits = 0, {}
        return draft

    def step(self, present: str, by: int) -> str | None:
        """The prompt `by` steps further back. What is being typed is there again on return."""
        if not 0 <= self._back + by <= len(self.prompts):
            return None
        self._edits[self._back] = present
        self._back += by
        return (
            self._edits[self._back] if self._back in self._edits else self.prompts[self._back - 1]
        )
