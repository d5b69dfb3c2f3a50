"""Asking a running server which models it has, and how large their windows really are."""

import asyncio
from collections.abc import Mapping
from typing import Any

from dexter.ai.transport import Transport, TransportError
from dexter.system import jsontext
from dexter.system.jsontext import JsonObject

ANSWER_SECONDS = 3.0
LOAD_SECONDS = 600.0
OLLAMA_SMALLEST_DEFAULT_WINDOW = 4096
_MAX_ANSWER_BYTES = 16 * 1024 * 1024


class Server:
    """An OpenAI-compatible server, which may be llama.cpp, Ollama, vLLM or LM Studio."""

    def __init__(self, transport: Transport, base_url: str, headers: Mapping[str, str]) -> None:
        self._transport, self._headers = transport, headers
        self._base_url = base_url.rstrip("/")
        self._root = self._base_url.removesuffix("/v1")
        self._listing: dict[str, JsonObject] = {}

    async def models(self) -> list[str]:
        """The ids on offer, the most likely first. Empty if nothing answers."""
        listing = _objects(await self._ask(f"{self._base_url}/models"), "data")
        self._listing = {row["id"]: row for row in listing if isinstance(row.get("id"), str)}
        return list(self._listing)

    async def best_model(self) -> str | None:
        """A model that calls tools, preferring one that is already loaded."""
        ids = await self.models()
        if not ids or not await self._is_ollama(ids[0]):
            return next((name for name in ids if "embed" not in name.lower()), None)
        loaded = await self._ollama_loaded()
        for name in sorted(ids, key=lambda name: name not in loaded):
            shown = await self._ask(f"{self._root}/api/show", {"model": name})
            # A cloud model would send the user's code away without their asking.
            if "tools" in shown.get("capabilities", ()) and not shown.get("remote_host"):
                return name
        return None

    async def describe(self, name: str) -> JsonObject:
        """The fields of a models.json entry that the server can tell."""
        if not self._listing:
            await self.models()
        row = self._listing.get(name) or self._listing.get(f"{name}:latest")
        if row is None and len(self._listing) == 1:  # llama.cpp answers to any name
            row = next(r for r in self._listing.values())
            row = row if row.get("owned_by") == "llamacpp" else None
        if row is None:
            return {}
        if await self._is_ollama(row["id"]):
            return await self._describe_ollama(row["id"])
        found: JsonObject = {}
        window = row.get("max_model_len") or row.get("context_length") or _dig(row, "meta", "n_ctx")
        if row.get("owned_by") == "llamacpp":
            props = await self._ask(f"{self._root}/props")
            window = _dig(props, "default_generation_settings", "n_ctx") or window
            if _dig(props, "modalities", "vision"):
                found["input"] = ["text", "image"]
        elif not window:
            window = await self._lm_studio_window(row["id"])
        return found | ({"contextWindow": window} if isinstance(window, int) and window > 0 else {})

    async def _is_ollama(self, name: str) -> bool:
        # Ollama always tags its ids, so other servers are spared the question.
        return ":" in name and "version" in await self._ask(f"{self._root}/api/version")

    async def _ollama_loaded(self) -> dict[str, Any]:
        running = _objects(await self._ask(f"{self._root}/api/ps"), "models")
        return {str(row.get("name")): row.get("context_length") for row in running}

    async def _describe_ollama(self, name: str) -> JsonObject:
        """Ollama settles a window when it loads the model, by the memory that it finds."""
        shown = await self._ask(f"{self._root}/api/show", {"model": name})
        if name not in (loaded := await self._ollama_loaded()):
            await self._ask(f"{self._root}/api/generate", {"model": name}, LOAD_SECONDS)
            loaded = await self._ollama_loaded()
        abilities = shown.get("capabilities", ())
        return {
            "contextWindow": loaded.get(name) or OLLAMA_SMALLEST_DEFAULT_WINDOW,
            "input": ["text", "image"] if "vision" in abilities else ["text"],
            "reasoning": "thinking" in abilities,
            "thinkingLevelMap": {"off": "none", "minimal": None},
        }

    async def _lm_studio_window(self, name: str) -> Any:
        for model in _objects(await self._ask(f"{self._root}/api/v1/models"), "models"):
            for instance in _objects(model, "loaded_instances"):
                if name in (instance.get("id"), model.get("key")):
                    return _dig(instance, "config", "context_length")
        return None

    async def _ask(
        self, url: str, payload: JsonObject | None = None, seconds: float = ANSWER_SECONDS
    ) -> JsonObject:
        """The JSON object at `url`, or `{}` if there is none."""
        body = None if payload is None else jsontext.encode(payload)
        try:
            with self._transport.request(url, self._headers, body) as response:
                async with asyncio.timeout(seconds):
                    answer = jsontext.loads(await response.read(_MAX_ANSWER_BYTES))
        except (TransportError, TimeoutError, ValueError):
            return {}
        return answer if response.status == 200 and isinstance(answer, dict) else {}


def _objects(holder: JsonObject, key: str) -> list[JsonObject]:
    items = holder.get(key)
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def _dig(holder: JsonObject, outer: str, inner: str) -> Any:
    value = holder.get(outer)
    return value.get(inner) if isinstance(value, dict) else None
