"""From a name, or from the keys at hand, to one image model or classifier."""

from collections.abc import Callable

import msgspec
from msgspec.structs import replace

from dexter.ai import catalog
from dexter.ai.catalog import MediaKind
from dexter.ai.choice import Models
from dexter.ai.credentials import Credentials
from dexter.ai.media import PROTOCOLS
from dexter.ai.media.model import MediaModel
from dexter.ai.model import Model
from dexter.ai.providers import Providers, converted, merged
from dexter.ai.suggestions import nearest
from dexter.system.errors import InputError
from dexter.system.jsontext import JsonObject
from dexter.system.paths import Place

SETTINGS: dict[MediaKind, str] = {"image": "imageModel", "classifier": "classifierModel"}
_NOUNS: dict[MediaKind, str] = {"image": "image model", "classifier": "classifier"}
_SHOWN_KEYS = 2
_INSTEAD: dict[MediaKind, str] = {
    "image": "",
    "classifier": " A chat model can choose a label itself, as with a task's `schema`.",
}


class MediaModels:
    def __init__(
        self, kind: MediaKind, providers: Providers, credentials: Credentials, chat: Models
    ) -> None:
        self._kind, self._providers, self._credentials = kind, providers, credentials
        self._chat = chat
        shipped = catalog.media_rows(kind)
        own = [
            row | {"provider": name}
            for name, provider in providers.rows.items()
            for row in provider.media
            if row.get("type") == kind
        ]
        if not all(row.get("id") and isinstance(row["id"], str) for row in own):
            raise InputError(f"A model of type {kind} has no `id`; add one in {Place.MODELS.path}.")
        self._rows = {f"{row['provider']}/{row['id']}": row for row in (*shipped, *own)}
        self.own = [f"{row['provider']}/{row['id']}" for row in own]
        """The names of those that the user or an extension added."""

    async def named(self, name: str) -> MediaModel:
        """`provider/id`, or a provider for its default. A classifier may be a chat model."""
        wanted = name.strip().lower()
        found = next((known for known in self._rows if known.lower() == wanted), None)
        if found := found or self._default_of(wanted):
            return self._build(self._rows[found])
        ids: dict[str, list[str]] = {}
        for row in self._rows.values():
            ids.setdefault(row["provider"], []).append(row["id"])
        owner = next((n for n in self._providers.rows if wanted.split("/")[0] == n.lower()), None)
        if self._kind == "classifier" and owner:
            try:
                return self._as_classifier((await self._chat.named(name.strip()))[0])
            except InputError:
                if owner not in ids or self._providers.rows[owner].local:
                    raise  # it knows more, such as that the server is down
        near = nearest(wanted, ids, self._credentials.available)
        listing = f"see `dexter --list-models type:{self._kind}`"
        hint = f"choose {' or '.join(near)}" if near else listing
        missing = f"There is no {_NOUNS[self._kind]} {name!r}; {hint}, or add it to models.json."
        raise InputError(missing + _INSTEAD[self._kind])

    def default(self, preferred: list[str]) -> MediaModel:
        """The user's own, else that of a `preferred` provider, else of any other with a key."""
        others = (name for name in self._providers.rows if not self._chat.has_incidental_key(name))
        defaults = filter(None, map(self._default_of, [*preferred, *others]))
        rows = [self._rows[name] for name in (*self.own, *defaults)]
        for row in rows:
            if self._credentials.available(row["provider"]):
                return self._build(row)
        keys = dict.fromkeys(filter(None, (self._credentials.missing(r["provider"]) for r in rows)))
        some = " or ".join(list(keys)[:_SHOWN_KEYS])
        raise InputError(
            f"No {_NOUNS[self._kind]} is set up; set a key such as {some}, or name one as "
            f"`{SETTINGS[self._kind]}` in {Place.SETTINGS.path}.{_INSTEAD[self._kind]}"
        )

    def listing(self, warn: Callable[[str], None]) -> list[MediaModel]:
        """Those that have a key come first. One that is set up wrongly gives a warning."""
        found = []
        for row in self._rows.values():
            try:
                found.append(self._build(row))
            except InputError as error:
                warn(str(error))
        return sorted(found, key=lambda model: not self._credentials.available(model.provider))

    def _default_of(self, provider: str) -> str | None:
        names = [name for name, row in self._rows.items() if row["provider"].lower() == provider]
        own = (name for name in names if name in self.own)
        liked = (name for name in names if self._rows[name].get("default"))
        return next(iter([*own, *liked, *names]), None)

    def _as_classifier(self, chat: Model) -> MediaModel:
        if chat.api not in PROTOCOLS["classifier"]:
            raise InputError(
                f"{chat} speaks {chat.api}, so it cannot be a classifier; name one that speaks "
                f"chat completions or runs on Ollama.{_INSTEAD['classifier']}"
            )
        return self._checked(msgspec.to_builtins(chat))

    def _build(self, row: JsonObject) -> MediaModel:
        provider = self._providers.rows[row["provider"]]
        written = merged(row, provider.model_overrides.get(row["id"], {}))
        built = msgspec.to_builtins(self._providers.build(row["provider"], row))
        return self._checked(built | {k: written[k] for k in ("cost", "output") if k in written})

    def _checked(self, row: JsonObject) -> MediaModel:
        what, apis = f"The model {row['provider']}/{row['id']}", PROTOCOLS[self._kind]
        if row["api"] not in apis:
            raise InputError(
                f"{what} needs an `api` of {', '.join(apis)}; set it in {Place.MODELS.path}."
            )
        model = converted(row, MediaModel, what)
        unpriced = self._kind == "image" and model.cost and model.cost.omits_output
        return replace(model, cost=None) if unpriced else model
