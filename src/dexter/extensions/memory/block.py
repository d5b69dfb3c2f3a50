"""Memory as the model is shown it."""

from collections.abc import Callable
from pathlib import Path

from dexter.extensions.memory.store import TARGETS, Contents, MemoryFile, joined
from dexter.guard.learnt import as_data, objection
from dexter.runtime.extension_api import ExtensionAPI
from dexter.runtime.parent import Parent
from dexter.system.errors import InputError

_TAGS = {"memory": "agent_memory", "user": "user_profile"}


def remembered(api: ExtensionAPI) -> str:
    """For the system prompt. A file that cannot be read is left out, and the user is told."""
    sections = []
    for file in (MemoryFile(target, api.session.cwd) for target in TARGETS):
        try:
            contents = file.read()
        except (InputError, OSError) as error:
            api.notify(f"{file.path.name} is left out: {error}")
            continue
        if not (contents.trusted or api.is_child):
            api.notify(
                f"{file.path.name} was changed outside Dexter, so the model is told not to trust "
                "it; read it with /memory, then run /memory accept."
            )
        if contents.entries:
            sections.append(tagged(file, contents, Parent(api.session).mask))
    words = Path(__file__).with_name("notes.md").read_text("utf-8").strip()
    return "\n".join([words, *sections]) if sections else ""


def tagged(file: MemoryFile, contents: Contents, mask: Callable[[str], str]) -> str:
    """An edit by hand has passed neither the checks nor the cap, so both apply here too."""
    kept: list[str] = []
    for entry in contents.entries:
        if len(joined([*kept, entry])) > file.max_chars:
            break
        if not objection(entry):
            kept.append(entry)
    attributes = {"trust": "trusted" if contents.trusted else "untrusted"}
    if missing := len(contents.entries) - len(kept):
        attributes["entries_left_out"] = str(missing)
    return as_data(_TAGS[file.target], mask(joined(kept)), **attributes)
