"""pi's own decision API: System One's questions and answers, about a JSON object."""

from dexter.ai.media import system_one
from dexter.ai.media.jobs import VERDICT_TOKENS, Question, Request
from dexter.ai.media.model import MediaModel
from dexter.ai.media.system_one import answer

__all__ = ["answer", "request"]


def request(model: MediaModel, job: Question) -> Request:
    context = {"state": {"text": job.text}, "questions": system_one.questions(job)}
    return Request("decision", {"model": model.id, "context": context}, VERDICT_TOKENS)
