"""The one way to an image model or a classifier: masked, through the ledger, and retried."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from dexter.agent.gate import Gate
from dexter.agent.size import BYTES_PER_TOKEN
from dexter.ai import failures
from dexter.ai.catalog import MediaKind
from dexter.ai.choice import Models
from dexter.ai.credentials import Credentials
from dexter.ai.failures import Fault, ModelError
from dexter.ai.image_types import MAX_SOURCE_BYTES
from dexter.ai.images import prepare_image
from dexter.ai.media import billing, wire_for
from dexter.ai.media.choice import MediaModels
from dexter.ai.media.exchange import Lost, post
from dexter.ai.media.jobs import (
    MAX_INPUT_IMAGES,
    MAX_TEXT_BYTES,
    AspectRatio,
    Drawing,
    Picture,
    Question,
    Request,
    Verdict,
)
from dexter.ai.media.model import MediaModel
from dexter.ai.messages import Image
from dexter.ai.providers import Providers
from dexter.ai.request import HIDDEN_TOOL_PROMPT_TOKENS, token_bound
from dexter.ai.stream import usual_idle_seconds
from dexter.ai.transport import Transport
from dexter.ai.wire.openai_completions import routing
from dexter.guard.secrets import Secrets
from dexter.guard.spend import Spend, as_spend
from dexter.runtime.settings import Settings
from dexter.system import jsontext
from dexter.system.errors import InputError
from dexter.system.files import read_user_bytes
from dexter.system.jsontext import JsonObject
from dexter.system.paths import Place
from dexter.system.text import byte_length, one_line, well_formed

_USUAL_QUESTION = "Which label fits the text best?"


class MediaGate(Struct, frozen=True):
    settings: Settings
    providers: Providers
    credentials: Credentials
    chat: Models
    transport: Transport
    secrets: Secrets
    gate: Gate

    @property
    def spend(self) -> Spend:
        return self.gate.ledger.spend

    def models(self, kind: MediaKind) -> MediaModels:
        return MediaModels(kind, self.providers, self.credentials, self.chat)

    def setting(self, kind: MediaKind) -> str | None:
        return self.settings.image_model if kind == "image" else self.settings.classifier_model

    async def draw(
        self, model: MediaModel, prompt: str, paths: Sequence[Path], ratio: AspectRatio | None
    ) -> Picture:
        if len(paths) > MAX_INPUT_IMAGES:
            raise InputError(f"There are {len(paths)} images; give at most {MAX_INPUT_IMAGES}.")
        if paths and "image" not in model.input:
            raise InputError(f"{model} takes no images; leave them out, or use another model.")
        job = Drawing(self._masked(prompt), tuple(map(_image_at, paths)), ratio)
        picture: Picture = await self._ask("image", model, job, job.images)
        return picture

    def question(self, labels: Mapping[str, str], instructions: str) -> Question:
        masked = {self._masked(label): self._masked(meaning) for label, meaning in labels.items()}
        return Question(self._masked(instructions) or _USUAL_QUESTION, masked)

    def about(self, question: Question, text: str, model: MediaModel) -> Question:
        """Raises `InputError` if this text cannot be asked about, though another may."""
        if not text.strip():
            raise InputError("The text is empty; give something to classify.")
        if (size := byte_length(text)) > MAX_TEXT_BYTES:
            raise InputError(f"The text is over {MAX_TEXT_BYTES >> 20} MB; give a part of it.")
        if (tokens := size // BYTES_PER_TOKEN) > model.context_window:
            raise InputError(
                f"The text takes about {tokens} tokens and the window of {model} holds "
                f"{model.context_window}; give a part of it."
            )
        return replace(question, text=self._masked(text))

    async def classify(self, model: MediaModel, question: Question) -> Verdict:
        verdict: Verdict = await self._ask("classifier", model, question, ())
        return verdict

    def _masked(self, text: str) -> str:
        return self.secrets.mask(well_formed(text))

    async def _ask(
        self, kind: MediaKind, model: MediaModel, job: object, images: Sequence[Image]
    ) -> Any:
        wire = wire_for(kind, model.api)
        routes = routing(model, hold_price=self.gate.ledger.caps_cost)
        compat = replace(model.compat, open_router_routing=routes)
        request = wire.request(replace(model, compat=compat), job)
        # The agent can go on without an image or a label, so it does not wait an outage out.
        retry = replace(self.settings.retry, wait_out=False)

        async def send() -> JsonObject:
            with self._explained(model):
                return await self._attempt(kind, model, request, images)

        payload = await self.gate.retried(model.as_chat, send, retry)
        with self._explained(model):
            if error := payload.get("error") or payload.get("errors"):
                raise failures.from_payload(error)
            usage = billing.usage_of(model, payload)
            if kind == "classifier" and usage and usage.prompt >= model.context_window:
                # Ollama's chat completions cut such a text without a word, and judge its end.
                full = f"The text fills the window of {model.context_window} tokens"
                raise ModelError(f"{full}; give a part of it", Fault.OVERFLOW)
            try:
                return wire.answer(payload, job)
            except failures.MALFORMED as error:
                why = one_line(repr(error))
                raise ModelError(f"The answer is malformed ({why})", Fault.FATAL) from error

    @contextmanager
    def _explained(self, model: MediaModel) -> Iterator[None]:
        try:
            yield
        except ModelError as error:
            error.args = (f"{model}: {self.secrets.mask(str(error))}",)  # some servers quote keys
            raise

    async def _attempt(
        self, kind: MediaKind, model: MediaModel, request: Request, images: Sequence[Image]
    ) -> JsonObject:
        ledger, price = self.gate.ledger, billing.ceiling(model, request)
        if model.cost and not price and ledger.caps_cost:
            raise InputError(
                f"Nothing bounds what {model} bills for an image, so --max-cost cannot hold; use "
                f"another model, or give this one a `cost.perImage` in {Place.MODELS.path}."
            )
        access, body = await self.credentials.access(model.as_chat), jsontext.encode(request.body)
        most = token_bound(body, images) + HIDDEN_TOOL_PROMPT_TOKENS
        seconds = self.gate.idle_seconds() or usual_idle_seconds(access.base_url)
        whole = replace(model.compat, supports_max_output_tokens=False)
        billed = replace(model, cost=price, max_tokens=request.max_output, compat=whole)
        held = await ledger.reserve(billed, kind, most, request.max_output)
        spend = held.in_full()
        try:
            payload = await post(self.transport, access, request, body, seconds)
            if usage := billing.usage_of(model, payload):
                spend = as_spend(usage)
            return payload
        except (ModelError, InputError) as error:
            spend = spend if isinstance(error, Lost) else Spend()
            raise
        finally:
            ledger.settle(held, spend)


def _image_at(path: Path) -> Image:
    try:
        return prepare_image(read_user_bytes(path, MAX_SOURCE_BYTES))
    except ValueError as reason:
        raise InputError(f"Cannot send {path}: {reason}.") from reason
