"""A router in use: the real model behind each of its lanes, and the lane of each request."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from msgspec import Struct
from msgspec.structs import replace

from dexter.agent.session.entries import LANE, Custom, MessageEntry
from dexter.agent.session.log import SessionLog
from dexter.ai.choice import Models, NoModel, Purpose, Router
from dexter.ai.messages import Message, UserMessage
from dexter.ai.model import THINKING_LEVELS, Model, ThinkingLevel
from dexter.guard.ledger import Ledger
from dexter.system import debuglog
from dexter.system.errors import DexterError, InputError

LANE_ENTRY_VERSION = 1


class Lane(Struct, frozen=True):
    name: str
    model: Model
    thinking: ThinkingLevel | None
    """None to follow the session's level."""

    def level(self, wanted: ThinkingLevel) -> ThinkingLevel:
        return self.model.supported_level(self.thinking or wanted)


class Routing:
    def __init__(
        self, router: Router, models: Models, ledger: Ledger, default: Callable[[], str | None]
    ) -> None:
        """`default` gives the model that the settings name."""
        self._router, self._models, self._ledger, self._default = router, models, ledger, default
        self._found: dict[str | None, tuple[Model, ThinkingLevel | None]] = {}
        """By the name asked for, since a look-up may ask a server."""
        self.lanes: dict[str, Lane] = {}

    @property
    def model(self) -> Model:
        """What the session plans with. It has the smallest window, so any lane can go next."""
        models = [lane.model for lane in self.lanes.values()]
        free = [lane.model for lane in self.lanes.values() if not lane.thinking]
        levels = {model.supported_level(level) for model in free for level in THINKING_LEVELS}
        return replace(
            self._router.model,
            context_window=min(model.context_window for model in models),
            reasoning=any(model.reasoning for model in free),
            thinking_level_map={n: n if n in levels else None for n in THINKING_LEVELS},
            cost=models[0].cost if all(model.cost for model in models) else None,
        )

    async def resolve(self) -> None:
        """Read the lanes anew. Raises `InputError` unless every one of them can be used."""
        with self._blamed():
            names = dict(self._router.lanes())
            if not names or not all(map(_is_lane, names.items())):
                raise TypeError("lanes() must map one or more names to a model's name or None")
        self.lanes = {lane: await self._lane(lane, name) for lane, name in names.items()}

    async def choose(self, purpose: Purpose, log: SessionLog) -> Lane:
        """A turn's lane is recorded if it is not that of the turn before."""
        with self._blamed():
            chosen = self._router.choose(purpose, _since_user_spoke(log))
            name = await chosen if inspect.isawaitable(chosen) else chosen
            if name not in self.lanes:
                raise ValueError(f"{name!r} is none of its lanes")
        if purpose == "turn" and name != _recorded(log):
            log.append(Custom(LANE, {"version": LANE_ENTRY_VERSION, "lane": name}))
        return self.lanes[name]

    def latest(self, log: SessionLog) -> Lane | None:
        """That of the last turn."""
        return self.lanes.get(_recorded(log))

    def narrow(self, model: Model, narrower: Model) -> None:
        """Keep what a server has said of a model's window."""
        for name, (found, level) in self._found.items():
            if found == model:
                self._found[name] = narrower, level
        for lane in self.lanes.values():
            if lane.model == model:
                self.lanes[lane.name] = replace(lane, model=narrower)

    async def _lane(self, lane: str, name: str | None) -> Lane:
        if name is None and (default := self._default()) and not self._models.router(default):
            name = default
        try:
            if name not in self._found:
                self._found[name] = await self._models.real(name)
            self._ledger.check_priced(self._found[name][0])
        except NoModel:
            raise
        except InputError as error:
            raise InputError(f"The {lane} lane of {self._router.model}: {error}") from None
        return Lane(lane, *self._found[name])

    @contextmanager
    def _blamed(self) -> Iterator[None]:
        """No request can go on without its router, so an extension's fault ends the run."""
        try:
            yield
        except DexterError:
            raise
        except (Exception, SystemExit) as error:
            fault = f"The router {self._router.model} failed ({debuglog.record(error)})"
            raise DexterError(f"{fault}; choose another model") from error


def _is_lane(item: tuple[object, object]) -> bool:
    lane, model = item
    return bool(lane) and isinstance(lane, str) and isinstance(model, str | None)


def _recorded(log: SessionLog) -> str:
    data = log.view.customs.get(LANE)
    return str(data.get("lane")) if isinstance(data, Mapping) else ""


def _since_user_spoke(log: SessionLog) -> list[Message]:
    """From the log, not the view: a compaction or a nudge does not start the work afresh."""
    messages: list[Message] = []
    for entry in log.back_from(log.leaf):
        if isinstance(entry, MessageEntry) and isinstance(entry.message, Message):
            messages.append(entry.message)
            if isinstance(entry.message, UserMessage):
                break
    return messages[::-1]
