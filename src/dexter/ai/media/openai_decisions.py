"""OpenAI's decisions API."""

from dexter.ai.media.jobs import VERDICT_TOKENS, Question, Request, Verdict, declined
from dexter.ai.media.model import MediaModel
from dexter.system.jsontext import JsonObject


def request(model: MediaModel, job: Question) -> Request:
    choices = [
        {"value": label, "description": meaning} if meaning else {"value": label}
        for label, meaning in job.labels.items()
    ]
    question = {"type": "choice", "instructions": job.instructions, "choices": choices}
    body = {"model": model.id, "input": job.text, "questions": [question]}
    return Request("decisions", body, VERDICT_TOKENS)


def answer(payload: JsonObject, job: Question) -> Verdict:
    given = payload["answers"][0]
    if given["type"] == "refusal":
        raise declined()
    chances = {entry["value"]: entry["probability"] for entry in given["probabilities"]}
    return job.verdict(given["choice"], chances)
