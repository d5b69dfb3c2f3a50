"""`dexter.generate_image` and `dexter.classify`. Each call is a run with a ledger of its own."""

import os
import warnings
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from msgspec import Struct

from dexter.agent.brake import Brake
from dexter.agent.gate import Gate
from dexter.agent.hooks import Hooks
from dexter.ai.catalog import MediaKind
from dexter.ai.choice import Models
from dexter.ai.credentials import Credentials
from dexter.ai.media.jobs import AspectRatio
from dexter.ai.media.model import MediaModel
from dexter.ai.providers import Providers
from dexter.ai.transport import Transport
from dexter.extensions import local
from dexter.extensions.media.gate import MediaGate
from dexter.guard.ledger import Ledger, new_ledger_path
from dexter.guard.limits import Limits
from dexter.guard.secrets import Secrets
from dexter.guard.spend import Spend
from dexter.runtime.nesting import require_the_user
from dexter.runtime.settings import load_settings
from dexter.system.errors import InputError


class GeneratedImage(Struct, frozen=True, kw_only=True):
    data: bytes
    """The file's content, as the provider made it."""
    mime_type: str
    model: str
    """`provider/id`."""
    usage: Spend

    def __repr__(self) -> str:
        return f"GeneratedImage({len(self.data)} bytes of {self.mime_type} by {self.model})"


class Classification(Struct, frozen=True, kw_only=True):
    label: str
    probabilities: Mapping[str, float]
    """By label, highest first. It holds only what the model gave, which may be nothing."""
    model: str
    """`provider/id`."""
    usage: Spend


async def generate_image(
    prompt: str,
    *,
    images: Sequence[str | Path] = (),
    aspect_ratio: AspectRatio | None = None,
    model: str | None = None,
    limits: Limits | None = None,
) -> GeneratedImage:
    """Make one image, from the prompt and any image files. Raises `DexterError`."""
    if not isinstance(prompt, str):
        raise InputError("`prompt` takes a string.")
    if isinstance(images, str | Path) or not all(isinstance(one, str | Path) for one in images):
        raise InputError("`images` takes a list of paths; save any bytes to a file first.")
    paths = [Path(os.path.expanduser(image)) for image in images]
    async with _opened("image", model, limits) as (gate, chosen):
        made = await gate.draw(chosen, prompt, paths, aspect_ratio)
        return GeneratedImage(
            data=made.data, mime_type=made.mime_type, model=str(chosen), usage=gate.spend
        )


async def classify(
    text: str,
    *,
    labels: Sequence[str] | Mapping[str, str],
    question: str = "",
    model: str | None = None,
    limits: Limits | None = None,
) -> Classification:
    """Choose one of the labels, which a mapping gives with their meanings. Raises `DexterError`."""
    meanings = labels if isinstance(labels, Mapping) else dict.fromkeys(labels, "")
    texts = (text, question, *meanings, *meanings.values())
    if isinstance(labels, str) or not all(isinstance(given, str) for given in texts):
        raise InputError("`text` takes a string, and `labels` a list or a dict of strings.")
    async with _opened("classifier", model, limits) as (gate, chosen):
        asked = gate.about(gate.question(meanings, question), text, chosen)
        verdict = await gate.classify(chosen, asked)
        return Classification(
            label=verdict.label,
            probabilities=verdict.probabilities,
            model=str(chosen),
            usage=gate.spend,
        )


@asynccontextmanager
async def _opened(
    kind: MediaKind, name: str | None, limits: Limits | None
) -> AsyncIterator[tuple[MediaGate, MediaModel]]:
    require_the_user("ask a model outside that agent's caps")
    if not isinstance(limits := limits or Limits(), Limits):
        raise InputError("`limits` takes a `dexter.Limits`; make one.")
    async with AsyncExitStack() as closing:
        providers, transport = Providers(local.providers()), Transport()
        closing.push_async_callback(transport.close)
        ledger = Ledger.at(new_ledger_path(), limits, Path.cwd())
        closing.callback(ledger.close)
        credentials = Credentials(providers)
        chat, secrets = Models(providers, credentials, transport), Secrets(credentials, _warn)
        settings = load_settings()
        inner = Gate(transport, credentials, secrets, ledger, Hooks(_warn), settings, _ignore)
        gate = MediaGate(settings, providers, credentials, chat, transport, secrets, inner)
        async with Brake(limits).applied():
            await secrets.load()
            models, name = gate.models(kind), name or gate.setting(kind)
            yield gate, await models.named(name) if name else models.default([])


def _ignore(event: object) -> None:
    """The only events are those of retries, for which a caller has no listener."""


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=1)
