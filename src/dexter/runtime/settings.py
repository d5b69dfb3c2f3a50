"""settings.json. Fields that we do not know are pi's or a later version's, and are ignored."""

from dexter.agent.policy import Policy
from dexter.ai.model import ThinkingLevel
from dexter.system.documents import read_document, update_document
from dexter.system.jsontext import JsonObject
from dexter.system.paths import Place


class Settings(Policy, frozen=True, kw_only=True):
    default_provider: str | None = None
    default_model: str | None = None
    default_thinking_level: ThinkingLevel = "medium"
    default_tools: tuple[str, ...] | None = None
    shell_path: str | None = None
    shell_command_prefix: str = ""
    session_dir: str | None = None
    extensions: tuple[str, ...] = ()
    """Paths, relative to the agent folder."""
    theme: str = "light/dark"
    hide_thinking_block: bool = False
    notify_after_seconds: float = 20
    external_editor: str | None = None

    @property
    def model(self) -> str | None:
        if self.default_model and self.default_provider:
            return f"{self.default_provider}/{self.default_model}"
        return self.default_model


def load_settings() -> Settings:
    return read_document(Place.SETTINGS.path, Settings)


def update_settings(**fields: object) -> None:
    """Fields are spelt as in the file. None removes one."""

    def change(document: JsonObject) -> None:
        document.update(fields)
        for name in [name for name, value in fields.items() if value is None]:
            del document[name]

    update_document(Place.SETTINGS.path, change)
