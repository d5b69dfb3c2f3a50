"""TypeSafe's System One API, which OpenRouter and other gateways serve too."""

from dexter.ai.media.jobs import QUESTION, VERDICT_TOKENS, Question, Request, Verdict, declined
from dexter.ai.media.model import MediaModel
from dexter.system.jsontext import JsonObject


def questions(job: Question) -> JsonObject:
    criteria = {label: meaning or label for label, meaning in job.labels.items()}
    return {QUESTION: {"type": "choice", "instructions": job.instructions, "criteria": criteria}}


def request(model: MediaModel, job: Question) -> Request:
    body = {"model": model.id, "state": job.text, "questions": questions(job)}
    return Request("systemone", body | model.routes, VERDICT_TOKENS)


def answer(payload: JsonObject, job: Question) -> Verdict:
    given = payload["answers"][QUESTION]
    if given["type"] == "refusal":
        raise declined()
    return job.verdict(given["choice"], given.get("probabilities") or {})
