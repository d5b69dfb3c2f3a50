"""Turning skills on and off in settings.json."""

from collections.abc import Sequence
from pathlib import Path

from dexter.runtime.loading import find_project
from dexter.system.documents import update_document
from dexter.system.errors import InputError
from dexter.system.jsontext import JsonObject
from dexter.system.paths import PROJECT_DIR, Place, project_root


def switch(names: Sequence[str], on: bool, cwd: Path | None) -> Path:
    """For the project at `cwd`, else for the user. Gives the file."""

    def change(document: JsonObject) -> None:
        ours = {sign + name for name in names for sign in "+-"}
        others = [entry for entry in document.get("skills", ()) if entry not in ours]
        document["skills"] = [*others, *(("+" if on else "-") + name for name in names)]

    if cwd is None:
        update_document(Place.SETTINGS.path, change)
        return Place.SETTINGS.path
    before = find_project(cwd, None)
    trust = before.trust
    if before.notice or (trust and trust.files and not trust.decision):
        raise InputError(
            "This project's .dexter folder is not trusted, so a change there would do nothing; "
            "accept it with /trust in the terminal UI, or leave out -l."
        )
    folder = trust.folder if trust else project_root(cwd) / PROJECT_DIR
    update_document(path := folder / Place.SETTINGS.value[0], change)
    if after := find_project(cwd, None).trust:  # the user's own change needs no question
        after.decide(True)
    return path
