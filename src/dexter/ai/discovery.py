"""Asking a running server which models it has, and how large their windows really are."""

import asyncio
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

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
        self._listing: dict[str, JsonObject] | None = None
        self.status = 0
        """Of the latest response, or 0 if there was none."""

    async def models(self) -> list[str]:
        """The ids on offer, the most likely first. Empty if nothing answers."""
        return list(await self._rows())

    async def best_model(self) -> str | None:
        """A model that calls tools, preferring one that is already loaded."""
        rows = await self._rows()
        if not rows or not await self._is_ollama(next(iter(rows))):
            ids = sorted(rows, key=lambda name: _dig(rows[name], "status", "value") != "loaded")
            return next((name for name in ids if "embed" not in name.lower()), None)
        loaded = await self._ollama_loaded()
        for name in sorted(rows, key=lambda name: name not in loaded):
            shown = await self._ask(f"{self._root}/api/show", {"model": name})
            # A cloud model would send the user's code away without their asking.
            if "tools" in _list(shown, "capabilities") and not shown.get("remote_host"):
                return name
        return None

    async def describe(self, name: str) -> JsonObject:
        """The fields of a models.json entry that the server can tell."""
        rows = await self._rows()
        row = rows.get(name) or rows.get(f"{name}:latest")
        if row is None and len(rows) == 1:  # llama.cpp answers to any name
            row = next((r for r in rows.values() if r.get("owned_by") == "llamacpp"), None)
        if row is None:
            return {}
        if row.get("owned_by") == "llamacpp":
            return await self._describe_llama_cpp(row)
        if await self._is_ollama(row["id"]):
            return await self._describe_ollama(row["id"])
        listed = _facts(row.get("max_model_len") or row.get("context_length"))
        return listed or await self._describe_lm_studio(row["id"])

    async def _rows(self) -> dict[str, JsonObject]:
        if self._listing is None:
            listing = _objects(await self._ask(f"{self._base_url}/models"), "data")
            self._listing = {row["id"]: row for row in listing if isinstance(row.get("id"), str)}
        return self._listing

    async def _describe_llama_cpp(self, row: JsonObject) -> JsonObject:
        """In front of several models, the server loads the one that it is asked about."""
        url = f"{self._root}/props?model={quote(row['id'])}"
        props = await self._ask(url, seconds=LOAD_SECONDS if "status" in row else ANSWER_SECONDS)
        window = _dig(props, "default_generation_settings", "n_ctx") or _dig(row, "meta", "n_ctx")
        return _facts(window, _dig(props, "modalities", "vision"))

    async def _is_ollama(self, name: str) -> bool:
        # Ollama always tags its ids, so other servers are spared the question.
        return ":" in name and "version" in await self._ask(f"{self._root}/api/version")

    async def _ollama_loaded(self) -> dict[str, Any]:
        running = _objects(await self._ask(f"{self._root}/api/ps"), "models")
        return {str(row.get("name")): row.get("context_length") for row in running}

    async def _describe_ollama(self, name: str) -> JsonObject:
        """Ollama settles a window when it loads the model, by the memory that it finds."""
        shown = await self._ask(f"{self._root}/api/show", {"model": name})
        if shown.get("remote_host"):  # never loaded here, and served with its whole window
            family = _dig(shown, "model_info", "general.architecture")
            window = _dig(shown, "model_info", f"{family}.context_length")
        else:
            if name not in (loaded := await self._ollama_loaded()):
                await self._ask(f"{self._root}/api/generate", {"model": name}, LOAD_SECONDS)
                loaded = await self._ollama_loaded()
            window = loaded.get(name)
        abilities = _list(shown, "capabilities")
        return {
            "contextWindow": OLLAMA_SMALLEST_DEFAULT_WINDOW,
            "reasoning": "thinking" in abilities,
            "thinkingLevelMap": {"off": "none", "minimal": None},
            **_facts(window, "vision" in abilities),
        }

    async def _describe_lm_studio(self, name: str) -> JsonObject:
        for model in _objects(await self._ask(f"{self._root}/api/v1/models"), "models"):
            for instance in _objects(model, "loaded_instances"):
                if name in (instance.get("id"), model.get("key")):
                    window = _dig(instance, "config", "context_length")
                    return _facts(window, _dig(model, "capabilities", "vision"))
        return {}

    async def _ask(
        self, url: str, payload: JsonObject | None = None, seconds: float = ANSWER_SECONDS
    ) -> JsonObject:
        """The JSON object at `url`, or `{}` if there is none."""
        self.status = 0
        body = None if payload is None else jsontext.encode(payload)
        try:
            with self._transport.request(url, self._headers, body) as response:
                async with asyncio.timeout(seconds):
                    answer = jsontext.loads(await response.read(_MAX_ANSWER_BYTES))
        except (TransportError, TimeoutError, ValueError):
            return {}
        self.status = response.status
        return answer if response.status == 200 and isinstance(answer, dict) else {}


def _facts(window: Any, sees_images: Any = False) -> JsonObject:
    found: JsonObject = {"input": ["text", "image"]} if sees_images else {}
    return found | ({"contextWindow": window} if type(window) is int and window > 0 else {})


def _list(holder: JsonObject, key: str) -> list[Any]:
    items = holder.get(key)
    return items if isinstance(items, list) else []


def _objects(holder: JsonObject, key: str) -> list[JsonObject]:
    return [item for item in _list(holder, key) if isinstance(item, dict)]


def _dig(holder: JsonObject, outer: str, inner: str) -> Any:
    value = holder.get(outer)
    return value.get(inner) if isinstance(value, dict) else None
