"""`/model` and `/thinking`."""

from dexter.ai.model import Model, ThinkingLevel
from dexter.frontends.tui.app import App
from dexter.frontends.tui.choices import Choice
from dexter.frontends.tui.commands.login import ask_login
from dexter.runtime.controls import Controls
from dexter.system.errors import DexterError

_ADD = ""


async def choose_model(app: App, rest: str) -> None:
    if not (name := rest):
        if not (choices := await model_choices(app)) and not app.series.controls:
            await app.controls()  # the first-run guide
            return
        present = app.series.controls.session.model if app.series.controls else None
        picked = await app.dialogs.pick(
            "Model", [*choices, Choice(_ADD, "Add a provider's key…")], present
        )
        if picked is None or not (name := picked or await ask_login(app) or ""):
            return
    controls = await app.controls(name)
    controls.read_keys()
    await controls.session.set_model(name)
    app.transcript.note(f"The model is now {controls.session.model}.")
    if controls.context_tokens > (window := controls.model.context_window):
        app.transcript.warn(
            f"This session is larger than its window of {window:,} tokens, so it must be compacted "
            "before the next request; to keep it whole, choose another model."
        )


async def model_choices(app: App) -> list[Choice[str]]:
    """Those that can be used now."""
    usable = await (app.series.controls or app.series).usable_models()
    return [Choice(str(model), str(model), _about(model)) for model in usable]


async def choose_thinking(app: App, rest: str) -> None:
    controls = await app.controls()
    levels = _levels(controls)
    if rest and rest.lower() not in levels:
        raise DexterError(f"{controls.model} has the thinking levels {', '.join(levels)}")
    named = next((level for level in levels if level == rest.lower()), None)
    choices = [Choice(level, level) for level in levels]
    if level := named or await app.dialogs.pick("Thinking", choices, controls.session.thinking):
        await controls.set_thinking(level)
        app.transcript.note(f"Thinking is now {level}.")


async def next_thinking(app: App, rest: str) -> None:
    if controls := app.series.controls:
        _levels(controls)
        await controls.cycle_thinking()


def _levels(controls: Controls) -> list[ThinkingLevel]:
    if not controls.model.reasoning:
        raise DexterError(f"{controls.model} has no thinking levels")
    return controls.thinking_levels


def _about(model: Model) -> str:
    if model.routed:
        return model.name
    if model.cost is None:
        return "price unknown"
    rates = model.cost.input, model.cost.output
    return "${:g} in, ${:g} out per million".format(*rates) if any(rates) else "free"
