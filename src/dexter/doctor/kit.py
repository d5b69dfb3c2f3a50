"""Which of the research tools can work here."""

from collections.abc import AsyncIterator
from contextlib import suppress

from dexter.doctor.finding import Context, Finding
from dexter.extensions.kit import readiness
from dexter.runtime.settings import Settings, load_settings
from dexter.system.errors import InputError


async def tools(context: Context) -> AsyncIterator[Finding]:
    """One that is not ready is no fault."""
    settings = Settings()
    with suppress(InputError):  # the check of the settings says why
        settings = load_settings()  # a project's `webSearch` does not count
    for one in readiness.of_all_tools(settings):
        yield Finding("ok", one.line) if one.ready else Finding("optional", one.verdict, one.text)
