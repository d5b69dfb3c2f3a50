"""The provider `local`: the model server that `dexter local start` runs."""

from dexter.runtime.extension_api import ExtensionAPI
from dexter.system import services

SERVICE = "local"


def setup(api: ExtensionAPI) -> None:
    if running := services.find(SERVICE):
        provider = {"api": "openai-completions", "baseUrl": running.details["url"], "local": True}
        api.register_provider("local", provider)
