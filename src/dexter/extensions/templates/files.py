"""Finding and reading templates. None is read before it is asked for."""

import functools
import os
from pathlib import Path

from msgspec import Struct

from dexter.extensions.templates.arguments import filled
from dexter.runtime.resource_files import Found, Switches, paths_in, template_files
from dexter.runtime.resources import package_paths
from dexter.runtime.setup import Setup
from dexter.system.errors import InputError
from dexter.system.frontmatter import read_frontmatter
from dexter.system.paths import Place
from dexter.system.text import one_line, wording


class _Fields(Struct, frozen=True, rename="kebab"):
    description: str = ""
    argument_hint: str | list[str] = ""


def offers(setup: Setup) -> dict[str, str]:
    return {
        name: _about(file, status.st_ctime_ns) for name, (file, status) in _found(setup).items()
    }


def paths(setup: Setup) -> dict[str, str]:
    return {name: file for name, (file, _) in _found(setup).items()}


def expand(setup: Setup, name: str, rest: str) -> str | None:
    found = _found(setup).get(wording(name).lower())
    return filled(_read(found[0])[1], rest) if found else None


def _found(setup: Setup) -> dict[str, Found]:
    """Of several with one name, the first counts."""
    options, settings, project = setup.options, setup.settings, setup.project
    given = [Path(os.path.expanduser(path)).absolute() for path in options.prompt_templates]
    given += setup.prompt_templates
    others = []
    if options.discover_prompt_templates:
        others += [project / Place.PROMPTS.value[0]] if project else []
        others += [*paths_in(settings.prompts)[::-1], Place.PROMPTS.path]
        others += package_paths("prompts", settings, project)
    found: dict[str, Found] = {}
    switches = Switches(settings.prompts)
    for root in (*given, *others):
        for file, status in template_files(root):
            name = wording(Path(file).stem).lower().replace(" ", "-")
            if root in given or switches.allow(name, file):
                found.setdefault(name, (file, status))
    return found


@functools.lru_cache(maxsize=4096)
def _about(file: str, changed_at: int) -> str:
    try:
        fields, body = _read(file)
    except InputError as error:
        return one_line(str(error))
    hint = fields.argument_hint
    hint = hint if isinstance(hint, str) else f"[{', '.join(hint)}]"
    first_line = body.partition("\n")[0]
    return one_line(f"{hint} {fields.description or first_line}")


def _read(file: str) -> tuple[_Fields, str]:
    return read_frontmatter(Path(file), _Fields, only_known=True)
