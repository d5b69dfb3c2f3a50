"""A server for image models and classifiers, and what each protocol answers."""

import base64
import io
import json
from collections import deque

import PIL.Image

from dexter.testing import Raw, ScriptedServer, streams


def picture(kind="PNG", colour="red"):
    PIL.Image.new("RGB", (8, 8), colour).save(data := io.BytesIO(), kind)
    return data.getvalue()


PNG = picture()
KEY = "studio-key-123"
IMAGE_PRICE = {"input": 8, "output": 10, "imageOutput": 30}
CHANCES = {"bug": 0.25, "wish": 0.75}


def as_json(value, status=200, **headers):
    return streams.as_json(value, status, headers)


def drawn(api="openai-images", data=PNG, **usage):
    """An answer that takes 100 tokens in and 1,000 out."""
    encoded = base64.b64encode(data).decode()
    counts = {"prompt_tokens": 100, "completion_tokens": 1000, "total_tokens": 1100} | usage
    if api == "pi-image":
        block = {"type": "image", "data": encoded, "mimeType": "image/png"}
        return {"output": [block], "usage": {"input": 100, "output": 1000} | usage}
    if api == "openrouter-chat-images":
        images = [{"image_url": {"url": f"data:image/png;base64,{encoded}"}}]
        return completion({"content": "Here.", "images": images}, usage=counts)
    if api == "openai-images":
        details = {"input_tokens_details": {"image_tokens": 0, "text_tokens": 100}}
        counts = {"input_tokens": 100, "output_tokens": 1000, "total_tokens": 1100} | details
    return {"created": 1, "data": [{"b64_json": encoded}], "usage": counts}


def completion(message, usage=None, **choice):
    choice = {
        "index": 0,
        "finish_reason": "stop",
        "message": {"role": "assistant"} | message,
    } | choice
    usage = usage or {"prompt_tokens": 100, "completion_tokens": 1, "total_tokens": 101}
    head = {"id": "1", "object": "chat.completion", "created": 1, "model": "m"}
    return head | {"system_fingerprint": None, "choices": [choice], "usage": usage}


def judged(api="typesafe-system-one", **changes):
    """An answer that takes 100 tokens in."""
    answer = {"type": "choice", "choice": "wish", "confidence": 0.5, "probabilities": CHANCES}
    usage = {"input_tokens": 100, "output_tokens": 0}
    if api == "openai-decisions":
        listed = [{"value": label, "probability": p} for label, p in CHANCES.items()]
        usage |= {
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": 100,
        }
        return {"model": "m", "answers": [answer | {"probabilities": listed}], "usage": usage}
    usage = {"input": 100, "output": 0} if api == "pi-decision" else usage
    output = {"model": "m", "answers": {"label": answer | changes}, "usage": usage}
    if api == "cloudflare-workers-ai-system-one":
        return {"success": True, "errors": [], "result": {"state": "Completed", "result": output}}
    return output


class Studio(ScriptedServer):
    """Answers any path with the next of `answers`: JSON, a `Raw`, or a function giving one."""

    def __init__(self, agent_dir):
        super().__init__()
        self.answers, self._path = deque(), agent_dir / "models.json"

    def provide(self, name, **fields):
        document = json.loads(self._path.read_text()) if self._path.exists() else {"providers": {}}
        document["providers"][name] = {"baseUrl": f"{self.url}/v1", "apiKey": KEY, **fields}
        self._path.write_text(json.dumps(document))

    def offer(self, image="openai-images", classifier="typesafe-system-one", **fields):
        """As `studio/painter` and `studio/judge`. `fields` are the painter's."""
        painter = {"type": "image", "id": "painter", "api": image, "cost": IMAGE_PRICE}
        painter |= {"input": ["text", "image"], "output": ["image", "text"], **fields}
        judge = {"type": "classifier", "id": "judge", "api": classifier}
        self.provide("studio", models=[painter, judge | {"cost": {"input": 2, "output": 0}}])

    def _answer(self, request):
        self.requests.append(request)
        answer = self.answers.popleft() if self.answers else as_json("unscripted", 400)
        answer = answer(request) if callable(answer) else answer
        return answer if isinstance(answer, Raw) else as_json(answer)
