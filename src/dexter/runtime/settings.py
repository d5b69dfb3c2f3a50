"""settings.json. Fields that we do not know are pi's or a later version's, and are ignored."""

from dexter.agent.policy import Policy
from dexter.ai.model import ThinkingLevel
from dexter.system.documents import read_document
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

    @property
    def model(self) -> str | None:
        if self.default_model and self.default_provider:
            return f"{self.default_provider}/{self.default_model}"
        return self.default_model


def load_settings() -> Settings:
    return read_document(Place.SETTINGS.path, Settings)
