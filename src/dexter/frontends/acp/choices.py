"""What the editor's pickers offer: the mode, the model and the thinking level."""

from collections.abc import Mapping, Sequence

from acp import schema

from dexter.ai.model import Model
from dexter.frontends.guard_dialogs import MODE_MEANINGS
from dexter.runtime.controls import Controls

MODE, MODEL, THINKING = "mode", "model", "thinking"
PLAN = "plan"


def modes(can_plan: bool) -> dict[str, str]:
    """Each with its meaning."""
    known = {str(mode): meaning for mode, meaning in MODE_MEANINGS.items()}
    return known | ({PLAN: "only reads, until you accept its plan"} if can_plan else {})


def mode_state(current: str, offered: Mapping[str, str]) -> schema.SessionModeState:
    available = [
        schema.SessionMode(id=id, name=id.capitalize(), description=meaning)
        for id, meaning in offered.items()
    ]
    return schema.SessionModeState(current_mode_id=current, available_modes=available)


def pickers(
    mode: schema.SessionModeState, controls: Controls, usable: Sequence[Model]
) -> list[schema.SessionConfigOptionSelect]:
    model, thinking = controls.model, controls.session.thinking
    option = schema.SessionConfigSelectOption
    by_mode = [
        option(value=m.id, name=m.name, description=m.description) for m in mode.available_modes
    ]
    names = dict.fromkeys(map(str, [*usable, model]))
    by_model = [option(value=name, name=name) for name in names]
    by_level = [option(value=level, name=level) for level in controls.thinking_levels]
    rows = [
        (MODE, "mode", mode.current_mode_id, by_mode),
        (MODEL, "model", str(model), by_model),
        *[(THINKING, "thought_level", thinking, by_level)] * model.reasoning,
    ]
    return [
        schema.SessionConfigOptionSelect(
            id=id, name=id.capitalize(), category=category, current_value=current, options=options
        )
        for id, category, current, options in rows
    ]
