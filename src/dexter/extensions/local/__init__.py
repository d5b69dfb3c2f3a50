"""The provider `local`: the model server that `dexter local start` runs."""

from dexter.runtime.extension_api import ExtensionAPI
from dexter.system import services
from dexter.system.jsontext import JsonObject

SERVICE = "local"


def setup(api: ExtensionAPI) -> None:
    for name, provider in providers().items():
        api.register_provider(name, provider)


def providers() -> dict[str, JsonObject]:
    """Empty unless the server runs."""
    if not (running := services.find(SERVICE)):
        return {}
    url = running.details["url"]
    return {"local": {"api": "openai-completions", "baseUrl": url, "local": True}}
