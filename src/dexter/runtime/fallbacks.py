"""Finding the models that `fallbackModels` names. It loads only if there are any."""

from collections.abc import Callable, Iterable

from dexter.agent.fallback import Choice
from dexter.ai.choice import Models
from dexter.ai.model import Model
from dexter.system.errors import InputError


async def usable_fallbacks(
    names: Iterable[str],
    models: Models,
    check: Callable[[Model], None] = lambda model: None,
    warn: Callable[[str], None] | None = None,
) -> list[Choice]:
    """Raises `InputError` for one that cannot be used or fails `check`. With `warn`, such a one is
    left out: an agent that starts in the night does not fail for a model that it may never need."""
    found: dict[str, Choice] = {}
    for name in names:
        try:
            model, level = await models.real(name)
            check(model)
            found.setdefault(str(model), (model, level))
        except InputError as error:
            fault = f"{name!r} in `fallbackModels` cannot be used: {error}"
            if not warn:
                raise InputError(fault) from None
            warn(fault)
    return list(found.values())
