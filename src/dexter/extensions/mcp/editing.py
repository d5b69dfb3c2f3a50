"""Changing a file of servers on the user's behalf."""

from collections.abc import Callable
from pathlib import Path

from dexter.runtime.mcp_servers import SECTION, entries_in, is_switch, trust_of
from dexter.system.documents import update_document
from dexter.system.errors import InputError
from dexter.system.jsontext import JsonObject
from dexter.system.paths import PROJECT_MCP


def edit(file: Path, change: Callable[[JsonObject], object]) -> None:
    """`change` gets the entries. The user's own change to a project's file keeps its trust."""
    empty = not entries_in(file)
    trusted = file.name == PROJECT_MCP and (empty or trust_of(file).decision)

    def apply(document: JsonObject) -> None:
        change(document.setdefault(SECTION, {}))

    update_document(file, apply)
    if trusted:
        trust_of(file).decide(True)


def switch(file: Path, name: str, on: bool) -> None:
    def change(entries: JsonObject) -> None:
        if not isinstance(entry := entries.get(name), dict):
            raise InputError(f"{file} no longer has {name}; use /reload.")
        says_enabled = "enabled" in entry or is_switch(entry)
        entry.pop("disabled", None)
        if says_enabled:
            entry["enabled"] = on
        elif not on:
            entry["disabled"] = True

    edit(file, change)
