"""System One on Cloudflare Workers AI."""

from dexter.ai.media import system_one
from dexter.ai.media.jobs import VERDICT_TOKENS, Question, Request
from dexter.ai.media.model import MediaModel
from dexter.ai.media.system_one import answer

__all__ = ["answer", "request"]


def request(model: MediaModel, job: Question) -> Request:
    given = {"state": job.text, "questions": system_one.questions(job)}
    return Request("run", {"model": model.id, "input": given}, VERDICT_TOKENS, envelope="result")
