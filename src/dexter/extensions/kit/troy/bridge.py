"""Requests to Troy's bridge, and its answers in one shape for all its variants."""

import asyncio
from typing import Any

import msgspec
from msgspec import Struct

from dexter.agent.tool import ToolError
from dexter.ai.transport import Transport, TransportError
from dexter.extensions.kit.troy import endpoint
from dexter.extensions.kit.troy.endpoint import Endpoint
from dexter.system.jsontext import JsonObject
from dexter.system.text import one_line

MAX_REQUEST_BYTES = 64 * 1024
MAX_ANSWER_BYTES = 32 * 1024**2
ANSWER_SECONDS = 45.0
"""Troy's longest wait is 30 s."""
_STATUSES = {
    401: "Troy refused the token in its endpoint file. The user should restart Troy.",
    404: "This version of Troy cannot do that.",
    429: "Troy has had too many requests. Wait a minute.",
}


class Answer(Struct, frozen=True):
    fields: JsonObject

    def text(self, *names: str) -> str:
        """The first of these fields that holds text."""
        found = (self.fields.get(name) for name in names)
        return next((value for value in found if value and isinstance(value, str)), "")

    def rows(self, *names: str) -> list["Answer"]:
        """The objects in those of these fields that are lists."""
        lists = (value for name in names if isinstance(value := self.fields.get(name), list))
        return [Answer(row) for rows in lists for row in rows if isinstance(row, dict)]

    @property
    def failure(self) -> str:
        """Troy's words, if it refused or failed."""
        if self.fields.get("ok") is False or self.fields.get("error"):
            return self.text("error", "note", "reason") or "no reason given"
        return ""


class Bridge:
    def __init__(self, found: Endpoint) -> None:
        self.endpoint = found
        self.origin = f"http://127.0.0.1:{found.agent_port}"

    async def send(self, route: str, **fields: Any) -> Answer:
        """It is never sent twice. A refusal is an answer; all else raises `ToolError`."""
        if len(body := msgspec.json.encode(fields)) > MAX_REQUEST_BYTES:
            raise ToolError(f"Troy takes at most {MAX_REQUEST_BYTES >> 10} KB in one request.")
        token, transport = self.endpoint.agent_token or "", Transport()
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                with transport.request(self.origin + route, {"x-troy-agent": token}, body) as got:
                    data = await got.read(MAX_ANSWER_BYTES)
        except TimeoutError:
            raise ToolError(
                f"Troy did not answer in {ANSWER_SECONDS:g} s. It may have acted: read the page."
            ) from None
        except TransportError as error:
            maybe = " It may have acted: read the page." * error.sent
            raise ToolError(f"Troy's bridge does not answer: {error}.{maybe}") from None
        finally:
            await transport.close()
        if got.status in _STATUSES:
            raise ToolError(_STATUSES[got.status])
        try:
            answer = Answer(
                msgspec.json.decode(data.replace(token.encode(), b"[token]"), type=dict)
            )
        except (ValueError, RecursionError):
            raise ToolError(
                f"Troy's answer (HTTP {got.status}) is no JSON object of at most "
                f"{MAX_ANSWER_BYTES >> 20} MB."
            ) from None
        if got.status != 200:
            raise ToolError(f"Troy failed with HTTP {got.status}: {one_line(answer.failure)}")
        return answer

    async def need(self, route: str, **fields: Any) -> Answer:
        answer = await self.send(route, **fields)
        if answer.failure:
            raise ToolError(f"Troy refused: {one_line(answer.failure)}")
        return answer

    async def open(self, url: str) -> Any:
        """The new tab's id, of whichever type Troy gives it."""
        if not isinstance(tab := (await self.need("/open", url=url)).fields.get("id"), int | str):
            raise ToolError("Troy did not say which tab it opened, so that tab cannot be used.")
        return tab

    async def tool(self, tab: object, name: str, arguments: JsonObject) -> Answer:
        """Without a tab, Troy would take the one that the user is looking at."""
        return await self.send("/tool", name=name, tool=name, args=arguments, tabId=tab)


def find() -> Bridge:
    found = list(endpoint.running())
    if not (usable := [one for one in found if one.has_bridge]):
        state = "runs without its agent bridge" if found else "is not running"
        raise ToolError(
            f"Troy {state}, and only the user can change that. {endpoint.HOW_TO_START} "
            "The browser_* tools need no Troy."
        )
    return Bridge(usable[0])
