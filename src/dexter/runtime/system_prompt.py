"""The system prompt. Once a session has one, it changes only when it must, to keep the cache."""

from collections.abc import Callable, Mapping
from datetime import date
from pathlib import Path

from msgspec import Struct

from dexter.agent.session.entries import CustomMessage, CustomMessageEntry
from dexter.agent.session.view import OVERRIDE_SECTION, Preamble, View
from dexter.guard.places import Places
from dexter.runtime.instructions import project_instructions, read_instructions
from dexter.runtime.options import Options
from dexter.system import debuglog
from dexter.system.paths import Place
from dexter.system.text import well_formed

_BASE, _APPENDED, _INSTRUCTIONS, _PLACE = "dexter", "appended", "instructions", "place"
_REMOTE = "remote"
_CHANGED_INSTRUCTIONS = "dexter.instructions"


class Section(Struct, frozen=True):
    """An extension's part of the prompt."""

    owner: str
    provide: Callable[[bool], str]


class SystemPrompt:
    def __init__(
        self,
        options: Options,
        places: Places,
        added: Mapping[str, Section],
        warn: Callable[[str], None],
    ) -> None:
        self._options, self._added, self._warn = options, added, warn
        self._cwd, self._machine = places.cwd, places.machine
        self._fetched = ""
        self._provided: dict[bool, dict[str, str]] = {}

    async def fetch(self) -> None:
        """Another machine's instructions are as they were at the last call of this."""
        if (machine := self._machine).host and self._options.context_files:
            self._fetched = await machine.consult(project_instructions, self._cwd, machine)

    def sections(self, stored: Preamble, lean: bool) -> dict[str, str]:
        """What the session has, changed only by a flag, another folder or another window."""
        options, host = self._options, self._machine.host
        where = well_formed(f"Working directory: {self._cwd}{f' on {host}' if host else ''}\n")
        sections = {k: v for k, v in stored.sections.items() if k != OVERRIDE_SECTION}
        if new := _BASE not in sections:  # also true of one of pi's
            sections = {
                _BASE: read_instructions(Place.SYSTEM_PROMPT.path) or _shipped(lean),
                _APPENDED: read_instructions(Place.APPENDED_PROMPT.path),
                **self._of_extensions(lean),
            }
        if options.system_prompt:
            sections[_BASE] = options.system_prompt
        elif sections[_BASE] == _shipped(not lean):
            sections[_BASE] = _shipped(lean)
        if options.append_system_prompt:
            sections[_APPENDED] = "\n\n".join(options.append_system_prompt)
        if new or not sections.get(_PLACE, where).startswith(where):
            sections[_INSTRUCTIONS] = self._instructions()
            sections.pop(_PLACE, None)
        sections.setdefault(_PLACE, f"{where}The session began on {date.today()}.")
        sections[_REMOTE] = _prompt("remote.md").format(host=host) if host else ""
        if lean:  # a small model copies the folder into its paths, and is swayed by any stray word
            del sections[_PLACE]
        if not options.context_files:
            sections.pop(_INSTRUCTIONS, None)
        return {name: well_formed(text) for name, text in sections.items() if text}

    def reloaded(self, preamble: Preamble) -> Preamble:
        """With the instructions as they now are on disk. For a compaction, which costs the cache
        anyway."""
        sections = {**preamble.sections, _INSTRUCTIONS: self._instructions()}
        return Preamble({name: text for name, text in sections.items() if text}, preamble.tools)

    def news(self, view: View, preamble: Preamble) -> list[CustomMessage]:
        """A message with the instructions, if they have changed since the model was told."""
        notes = (
            entry.details
            for entry in reversed(view.sources)
            if isinstance(entry, CustomMessageEntry) and entry.custom_type == _CHANGED_INSTRUCTIONS
        )
        present = self._instructions()
        if present == next(notes, preamble.sections.get(_INSTRUCTIONS, "")):
            return []
        text = f"The project's instructions have changed. They now are:\n\n{present or '(none)'}"
        return [CustomMessage(_CHANGED_INSTRUCTIONS, text, display=False, details=present)]

    def provide_anew(self) -> None:
        """Before the first prompt, when an extension has more to say than it had."""
        self._provided.clear()

    def _of_extensions(self, lean: bool) -> dict[str, str]:
        if lean not in self._provided:
            texts = self._provided[lean] = {}
            for name, section in self._added.items():
                try:
                    texts[f"extension-{name}"] = section.provide(lean).strip()
                except (Exception, SystemExit) as error:
                    fault = debuglog.record(error)
                    self._warn(f"A section of the extension {section.owner} is left out: {fault}")
        return self._provided[lean]

    def _instructions(self) -> str:
        if self._machine.host:
            return well_formed(self._fetched)
        return well_formed(project_instructions(self._cwd)) if self._options.context_files else ""


def _shipped(lean: bool) -> str:
    return _prompt("lean.md" if lean else "system.md")


def _prompt(name: str) -> str:
    return (Path(__file__).with_name("prompts") / name).read_text("utf-8").strip()
