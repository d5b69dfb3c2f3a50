"""The two tools at work in a session."""

import asyncio
import base64
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dexter.agent.tool import ToolContext, ToolError, ToolOutput
from dexter.ai.catalog import MediaKind
from dexter.ai.failures import Fault, ModelError
from dexter.ai.media.choice import SETTINGS
from dexter.ai.media.jobs import MAX_TEXT_BYTES, Verdict
from dexter.ai.media.model import MediaModel
from dexter.ai.messages import Image
from dexter.extensions.media import Classify, Draw, saving
from dexter.extensions.media.gate import MediaGate
from dexter.runtime.session import Session
from dexter.system.errors import DexterError, InputError, LimitReached
from dexter.system.files import read_user_text
from dexter.system.paths import Place
from dexter.tools.disk import require_file, shown
from dexter.tools.workspace import resolve

MAX_FILES = 100
_SHOWN_LABELS = 5
_OF_ONE_TEXT = (Fault.OVERFLOW, Fault.TOO_LARGE)
_NO, _YES = "No", "Yes, for this session"


class Tools:
    def __init__(self, session: Session) -> None:
        self._parts = parts = session._parts
        self._gate = MediaGate(
            parts.setup.settings,
            parts.providers,
            parts.credentials,
            parts.models,
            parts.transport,
            parts.secrets,
            parts.conversation.gate,
        )
        self._accepted: set[str] = set()
        self._asking = asyncio.Lock()

    async def draw(self, args: Draw, context: ToolContext) -> ToolOutput:
        path = resolve(context.cwd, args.path, may_be_new=True)
        saving.require_room(path)
        given = [_file(context.cwd, name) for name in args.images]
        with _told_to_the_model():
            model = await self._model("image")
            picture = await self._gate.draw(model, args.prompt, given, args.aspect_ratio)
        seen = (Image(base64.b64encode(picture.data).decode(), picture.mime_type),)
        try:
            saving.save_new(path, picture)
        except (OSError, ValueError) as error:
            why = getattr(error, "strerror", None) or error
            text = f"The image is made and paid for, but not saved as {path} ({why})."
            return ToolOutput(f"{text} {saving.rescue(picture)}", images=seen, is_error=True)
        return ToolOutput(f"Saved {shown(context.cwd, path)}, made by {model}.", images=seen)

    async def classify(self, args: Classify, context: ToolContext) -> ToolOutput:
        if bool(args.text) == bool(args.paths) or len(args.paths) > MAX_FILES:
            raise ToolError(f"Give either `text`, or up to {MAX_FILES} `paths`.")
        pairs = (label.partition(": ") for label in args.labels)
        labels = {label.strip(): meaning.strip() for label, _, meaning in pairs}
        gate = self._gate
        with _told_to_the_model():
            question, model = gate.question(labels, args.question), await self._model("classifier")
            if args.text:
                asked = gate.about(question, args.text, model)
                return ToolOutput(_words(await gate.classify(model, asked)))
        lines, failed = [], 0
        for name in args.paths:
            try:
                text = read_user_text(_file(context.cwd, name), MAX_TEXT_BYTES)
                asked = gate.about(question, text, model)
            except (ToolError, InputError, OSError) as error:
                lines.append(f"{name}: not classified. {error}")
                failed += 1
                continue
            try:
                lines.append(f"{name}: {_words(await gate.classify(model, asked))}")
            except DexterError as error:
                if not (isinstance(error, ModelError) and error.fault in _OF_ONE_TEXT):
                    lines.append(f"Stopped at {name}. {error}")
                    capped = isinstance(error, LimitReached)
                    return ToolOutput("\n".join(lines), is_error=True, _capped=capped)
                lines.append(f"{name}: not classified. {error}")
                failed += 1
            context.update("\n".join(lines))
        return ToolOutput("\n".join(lines), is_error=failed == len(lines))

    async def _model(self, kind: MediaKind) -> MediaModel:
        """A key that lies in the environment is no consent to send the project's data there."""
        models = self._gate.models(kind)
        if name := self._gate.setting(kind):
            return await models.named(name)
        in_use = [model.provider for model in self._parts.conversation.real_models]
        model = models.default(in_use)
        if model.provider not in in_use and str(model) not in models.own:
            await self._require_consent(kind, model)
        return model

    async def _require_consent(self, kind: MediaKind, model: MediaModel) -> None:
        ui = self._parts.setup.ui
        remedy = f'set "{SETTINGS[kind]}": "{model}" in {Place.SETTINGS.path}'
        what = f"{model.provider} is not this session's provider"
        async with self._asking:
            if str(model) in self._accepted:
                return
            if not ui.interactive:
                self._parts.bus.warn(f"A call was refused, since {what}. To allow it, {remedy}.")
                raise ToolError(f"Not run: {what}, and nobody is here to approve it.")
            title = f"Send prompts and files to {model}?\n{what}. For good, {remedy}."
            if await ui.select(title, [_NO, _YES]) != _YES:
                raise ToolError(f"Not run: the user declined to use {model}.")
            self._accepted.add(str(model))


@contextmanager
def _told_to_the_model() -> Iterator[None]:
    """Also a cap that has no room for this request, since it may have room for more turns."""
    try:
        yield
    except DexterError as error:
        raise ToolError(str(error)) from error


def _file(cwd: Path, name: str) -> Path:
    require_file(path := resolve(cwd, name))
    return path


def _words(verdict: Verdict) -> str:
    likeliest = list(verdict.probabilities.items())[:_SHOWN_LABELS]
    chances = ", ".join(f"{label} {chance:.2f}" for label, chance in likeliest)
    return f"{verdict.label} ({chances or 'no probabilities'})"
