"""The model that a session starts with."""

from dexter.agent.session.view import View
from dexter.ai.choice import Models
from dexter.ai.credentials import Credentials
from dexter.ai.model import THINKING_LEVELS, Model, ThinkingLevel
from dexter.runtime.options import Options
from dexter.runtime.settings import Settings
from dexter.system.errors import InputError


async def first_model(
    options: Options, settings: Settings, view: View, models: Models, credentials: Credentials
) -> tuple[Model, ThinkingLevel]:
    """What was asked for, else what the session used, else the settings', else what is there."""
    level = None
    if options.model is not None:
        if options.api_key:  # a server may want it before it lists its models
            credentials.give(options.model.partition("/")[0], options.api_key)
        model, level = await models.named(options.model)
        if options.api_key and model.routed:
            raise InputError(
                f"--api-key is for one provider, and {model} may use several; "
                "set their variables or run `dexter login`."
            )
        if options.api_key:
            credentials.give(model.provider, options.api_key)
    elif used := view.last_model():
        model = await _restored(*used, models)
    elif settings.model:
        model, level = await models.named(settings.model)
    else:
        model = await models.default()
    if level is None and view.last_model() == (model.provider, model.id):
        level = next((known for known in THINKING_LEVELS if known == view.thinking_level), None)
    return model, options.thinking or level or settings.default_thinking_level


async def _restored(provider: str, model_id: str, models: Models) -> Model:
    """Never a stand-in: another model has another price, and its provider would get the code."""
    try:
        model, _ = await models.named(f"{provider}/{model_id}")
        if (model.provider, model.id) == (provider, model_id):
            return model
    except InputError:
        pass
    raise InputError(
        f"The session's model {provider}/{model_id} is not available; choose one with --model."
    )
