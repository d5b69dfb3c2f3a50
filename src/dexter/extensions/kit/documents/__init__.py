from dexter.agent.tool import Tool
from dexter.extensions.kit.readiness import Readiness
from dexter.runtime.extension_api import ExtensionAPI
from dexter.runtime.settings import Settings


def tools(api: ExtensionAPI) -> list[Tool]:
    return []


def readiness(settings: Settings) -> list[Readiness]:
    return []
