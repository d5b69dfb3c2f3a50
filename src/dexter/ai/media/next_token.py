"""A chat model as a classifier. Each label gets a letter, and the first token answers.

The probabilities are those of the letters as that token, so they need the server's `logprobs`.
"""

import math
import re
from pathlib import Path
from string import ascii_uppercase

from dexter.ai.failures import Fault, ModelError
from dexter.ai.media.jobs import Question, Request, Verdict
from dexter.ai.media.model import MediaModel
from dexter.ai.messages import UserMessage
from dexter.ai.model import Model
from dexter.ai.prompt import Prompt
from dexter.ai.request import Drafter
from dexter.ai.wire import Tuning
from dexter.system import jsontext
from dexter.system.errors import InputError
from dexter.system.jsontext import JsonObject

_LLAMA_CPP = ("llama.cpp", "local")
"""The providers that are that server."""
_RANKED_TOKENS = 20
"""OpenAI and Ollama list no more."""
OUTPUT_TOKENS = 16
"""Some of OpenRouter's providers refuse a lower limit."""
_LETTER = re.compile(r"\s*([A-Z])(?:[.:)]|\s*$)")
_LEAST_SHARE = 0.5
"""With less on all the letters together, the model was about to say something else."""


def request(model: MediaModel, job: Question) -> Request:
    body = chat_body(model.as_chat, job)
    if model.provider in _LLAMA_CPP or model.api == "llama-cpp-classify":
        body["chat_template_kwargs"] = {"enable_thinking": False}
    most = OUTPUT_TOKENS if model.compat.supports_max_output_tokens else model.max_tokens
    if model.api == "llama-cpp-classify":  # its `baseUrl` may lack the version
        return Request("v1/chat/completions", body, most, above="/v1")
    return Request("chat/completions", body, most)


def answer(payload: JsonObject, job: Question) -> Verdict:
    choice = payload["choices"][0]
    return verdict(job, (choice.get("logprobs") or {}).get("content"), choice["message"])


def chat_body(model: Model, job: Question) -> JsonObject:
    if len(job.labels) > _RANKED_TOKENS:
        raise InputError(f"{model} is a chat model; give it at most {_RANKED_TOKENS} labels.")
    options = "\n".join(
        f"{letter}. {label}: {job.labels[label]}".removesuffix(": ")
        for letter, label in _lettered(job).items()
    )
    template = Path(__file__).with_name("next_token.md").read_text("utf-8").strip()
    prompt = template.format(text=job.text, question=job.instructions, options=options)
    asked = Prompt("", (), [UserMessage(prompt)])
    draft = Drafter().draft(model, asked, Tuning(cache="none"))
    fields = jsontext.loads(draft.body(OUTPUT_TOKENS))
    body = {name: value for name, value in fields.items() if not name.startswith("stream")}
    return body | {"logprobs": True, "top_logprobs": _RANKED_TOKENS}


def verdict(job: Question, tokens: list[JsonObject] | None, message: JsonObject) -> Verdict:
    labels = _lettered(job)
    weights: dict[str, float] = {}
    if tokens:
        for rival in tokens[0]["top_logprobs"]:
            if label := labels.get(rival["token"].strip()):
                weights[label] = weights.get(label, 0) + math.exp(rival["logprob"])
    if (total := sum(weights.values())) >= _LEAST_SHARE:
        chances = {label: weight / total for label, weight in weights.items()}
        return job.verdict(max(chances, key=chances.__getitem__), chances)
    written = _LETTER.match(message.get("content") or "")
    if written and (label := labels.get(written[1])):
        return job.verdict(label, {})
    remedy = "use a classifier, or a chat model that answers at once"
    raise ModelError(f"The model did not answer with a label; {remedy}", Fault.FATAL)


def _lettered(job: Question) -> dict[str, str]:
    return dict(zip(ascii_uppercase, job.labels, strict=False))
