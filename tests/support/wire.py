"""Spelling out a server's events, and running a prompt against them."""

import io
import json

import PIL.Image

import dexter
from dexter.ai import catalog
from dexter.ai.messages import AssistantMessage
from dexter.testing import Raw

OPENAI, ANTHROPIC = "scripted/model", "scripted-anthropic/model"
DONE = b"data: [DONE]\n\n"


class Run:
    """A finished run and its events."""

    def __init__(self, result, events):
        self.result, self.events = result, events
        self.status, self.answer, self.error = result.status, result.answer, result.error

    def of(self, kind):
        return [event for event in self.events if event.type == kind]

    @property
    def replies(self):
        """Every attempt, failed or not."""
        messages = (event.message for event in self.of("message_end"))
        return [message for message in messages if isinstance(message, AssistantMessage)]

    @property
    def notices(self):
        return [event.message for event in self.of("notice")]


async def run(model=None, prompt="hello", **options):
    events = []
    result = await dexter.run(dexter.Task(prompt, model=model, **options), events.append)
    return Run(result, events)


def chunk(finish=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


def call_chunk(name=None, arguments=None, **fields):
    return chunk(tool_calls=[{**fields, "function": {"name": name, "arguments": arguments}}])


def usage_chunk(prompt=100, completion=10, **fields):
    usage = {"prompt_tokens": prompt, "completion_tokens": completion, **fields}
    return {"choices": [], "usage": usage}


def chunks(*events, finish="stop"):
    """A whole chat completion."""
    return Raw([*events, chunk(finish), DONE])


def block(index, opening, *deltas):
    return [
        {"type": "content_block_start", "index": index, "content_block": opening},
        *({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": index},
    ]


def blocks(*content, stop="end_turn", first_usage=None, last_usage=None):
    """A whole Anthropic message, each block complete in its opening event."""
    usage = first_usage or {"input_tokens": 100, "output_tokens": 1}
    ending = {"delta": {"stop_reason": stop}, "usage": last_usage or {"output_tokens": 10}}
    return Raw(
        [
            {"type": "message_start", "message": {"usage": usage}},
            *(event for index, opening in enumerate(content) for event in block(index, opening)),
            {"type": "message_delta", **ending},
            {"type": "message_stop"},
        ]
    )


def text_block(text):
    return {"type": "text", "text": text}


def picture(kind="PNG", size=(8, 8), **options):
    PIL.Image.new("RGB", size, "red").save(output := io.BytesIO(), kind, **options)
    return output.getvalue()


def sent(request, role):
    return [message for message in request.json["messages"] if message["role"] == role]


def parts(request, kind):
    """Every content part of a type, also inside tool results."""

    def walk(content):
        for part in content if isinstance(content, list) else ():
            yield part
            yield from walk(part.get("content"))

    return [part for part in walk(request.json["messages"]) if part.get("type") == kind]


def images(request):
    return parts(request, "image") + parts(request, "image_url")


def output_limit(request):
    return request.json.get("max_tokens") or request.json["max_completion_tokens"]


def write_providers(agent_dir, providers):
    (agent_dir / "models.json").write_text(json.dumps({"providers": providers}))


def provider(server, *models, **fields):
    """A chat-completions provider at `server`. A model is an id or an entry."""
    rows = [{"id": m, "contextWindow": 128_000} if isinstance(m, str) else m for m in models]
    row = {"api": "openai-completions", "baseUrl": f"{server.url}/v1", **fields}
    return row | ({"models": rows} if rows else {})


HOSTED = [name for name, row in catalog.provider_rows().items() if not row.get("local")]


def redirect_catalog(agent_dir, server, providers=None, **shared):
    """Point every hosted provider at `server`, so that a key can never leave this machine."""
    rows = {name: {"baseUrl": f"{server.url}/{name}/v1", **shared} for name in HOSTED}
    own = {name: rows.get(name, {}) | row for name, row in (providers or {}).items()}
    write_providers(agent_dir, own | {name: rows[name] for name in rows if name not in own})
