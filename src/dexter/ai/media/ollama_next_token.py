"""`next_token` on Ollama's own API, which takes the window and refuses a text that passes it."""

from dexter.ai.media import next_token
from dexter.ai.media.jobs import Question, Request, Verdict
from dexter.ai.media.model import MediaModel
from dexter.system.jsontext import JsonObject


def request(model: MediaModel, job: Question) -> Request:
    body = next_token.chat_body(model, job) | {"stream": False}
    return Request("api/chat", body, next_token.OUTPUT_TOKENS, above="/v1")


def answer(payload: JsonObject, job: Question) -> Verdict:
    return next_token.verdict(job, payload.get("logprobs"), payload["message"])
