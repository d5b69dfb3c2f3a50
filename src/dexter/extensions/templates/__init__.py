"""Prompt templates: Markdown files that become `/name` commands."""

from dexter.runtime.commands import Prompts
from dexter.runtime.extension_api import ExtensionAPI


def setup(api: ExtensionAPI) -> None:
    def offers() -> dict[str, str]:
        from dexter.extensions.templates import files

        return files.offers(api.session._parts.setup)

    def paths() -> dict[str, str]:
        from dexter.extensions.templates import files

        return files.paths(api.session._parts.setup)

    def expand(name: str, rest: str) -> str | None:
        from dexter.extensions.templates import files

        return files.expand(api.session._parts.setup, name, rest)

    api._register_prompts("templates", Prompts(offers, expand, files=paths))
