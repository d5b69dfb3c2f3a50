"""OpenAI's Responses API as a ChatGPT plan serves it, with an access token for a key."""

import base64

from msgspec.structs import replace

from dexter.ai.model import Model
from dexter.ai.prompt import Prompt
from dexter.ai.wire import Tuning, base, bearer, openai_responses
from dexter.system import jsontext
from dexter.system.jsontext import JsonObject

_CLAIM = "https://api.openai.com/auth"


def _url(model: Model) -> str:
    return base(model).removesuffix("/responses").removesuffix("/codex") + "/codex/responses"


def _headers(key: str | None) -> dict[str, str]:
    headers = bearer(key) | {"openai-beta": "responses=experimental", "originator": "dexter"}
    try:
        claims = jsontext.loads(base64.urlsafe_b64decode((key or "").split(".")[1] + "=="))
        return headers | {"chatgpt-account-id": str(claims[_CLAIM]["chatgpt_account_id"])}
    except (ValueError, LookupError, TypeError):  # a gateway's own key names no account
        return headers


def _fields(model: Model, prompt: Prompt, tuning: Tuning) -> JsonObject:
    body = openai_responses.WIRE.fields(model, prompt, tuning)
    for message in body.get("messages", ()):
        message["role"] = "developer"  # the server refuses system messages
    return body


WIRE = replace(
    openai_responses.WIRE, url=_url, headers=_headers, fields=_fields, session_header="session-id"
)
