"""OpenAI's Responses API at Azure, where a model goes by the name of its deployment."""

import os
from urllib.parse import urlsplit

from msgspec.structs import replace

from dexter.ai.model import Model
from dexter.ai.prompt import Prompt
from dexter.ai.wire import Tuning, base, openai_responses
from dexter.system.jsontext import JsonObject

DEPLOYMENTS_VARIABLE = "AZURE_OPENAI_DEPLOYMENT_NAME_MAP"
"""`MODEL=DEPLOYMENT`, separated by commas."""


def _root(model: Model) -> str:
    """Azure's portal shows a resource's address without the path."""
    address = base(model).removesuffix("/openai")
    return base(model) if urlsplit(address).path else f"{address}/openai/v1"


def _fields(model: Model, prompt: Prompt, tuning: Tuning) -> JsonObject:
    pairs = (pair.partition("=") for pair in os.environ.get(DEPLOYMENTS_VARIABLE, "").split(","))
    names = {model_id.strip(): deployment.strip() for model_id, _, deployment in pairs}
    body = openai_responses.WIRE.fields(model, prompt, tuning)
    return body | {"model": names.get(model.id) or model.id}


WIRE = replace(
    openai_responses.WIRE,
    url=lambda model: f"{_root(model)}/responses",
    root=_root,
    headers=lambda key: {"api-key": key} if key else {},
    fields=_fields,
)
