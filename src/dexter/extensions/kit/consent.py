"""The one policy for the user's own browser, which `troy` and the `browser_*` tools both obey.

Only tabs that the agent opened are read or touched, changes are granted by origin, and what may
pay, delete or send needs the user's word each time. Nothing here reads a model's arguments.
"""

import re
from collections.abc import Collection, Mapping
from typing import Literal, TypeVar

from msgspec import Struct

from dexter.agent.tool import ToolError
from dexter.extensions.kit import addresses
from dexter.extensions.kit.addresses import Address, Location
from dexter.guard.effects import Operates, Visits
from dexter.guard.permissions import Permissions
from dexter.runtime.admission import Permit
from dexter.system.text import one_line

Tab = TypeVar("Tab")
_LABEL_CHARS = 80
_DEEDS = {
    deed: re.compile(rf"(?<![a-z])(?:{'|'.join(words.split())})(?![a-z])".replace("_", r"[\W_]*"))
    for deed, words in {
        "pay": "pay buy purchase check_out order_now place_(?:\\w+_)?order complete_order "
        "subscribe upgrade renew donate transfer withdraw book reserve bid sell "
        "kaufen bezahlen zahlungspflichtig payer acheter pagar comprar 支付 购买 購入",
        "delete": "delete remove erase destroy discard trash wipe purge revoke terminate reset "
        "deactivate unsubscribe (?:close|cancel)_(?:\\w+_)?(?:account|order|plan|subscription) "
        "löschen supprimer eliminar borrar excluir удалить 删除 削除",
        "send": "send resend submit post publish reply share invite tweet merge deploy "
        "senden absenden envoyer enviar отправить 发送 送信",
        "confirm something": "confirm yes ok okay approve authori[sz]e proceed",
    }.items()
}
_MOVING = re.compile(r"(Shift\+)?(Tab|Escape|Arrow(Up|Down|Left|Right)|Page(Up|Down)|Home|End)")
_EDITING = re.compile(
    r"(Shift\+)?([^\r\n]|Space|Backspace|Delete)|(Control|Meta|ControlOrMeta)\+[aAzZ]"
)


class Control(Struct, frozen=True):
    """What a page says of an element. With no label, nothing is known of it."""

    label: str = ""
    kind: Literal["text", "search", "other"] = "other"
    """`text` and `search` take typing."""
    href: str = ""
    submits: bool = False
    """It submits a form that is not a search."""


def own_tab(tabs: Mapping[str, Tab], name: str) -> Tab:
    """`tabs` are those that the agent opened."""
    if name not in tabs:
        yours = f"Yours are: {', '.join(tabs)}." if tabs else "You have none open."
        raise ToolError(f"Only tabs that you opened can be used, not {one_line(name, 20)}. {yours}")
    return tabs[name]


def change(url: str, deed: str = "", *, signed_in: bool = True) -> Operates:
    return Operates(addresses.parse(url).origin, signed_in, deed)


def clicking(control: Control) -> str:
    """The deed that a click may be, or nothing. So with the functions below."""
    if control.kind != "other":
        return ""
    path = re.sub(r"^\w+://[^/]*", "", control.href)
    deed = _named(control.label) or ("delete" if _named(path) == "delete" else "")
    if not deed and control.submits:
        deed = "send a form"
    if not (deed or control.href or any(map(str.isalpha, control.label)) or _paging(control)):
        deed = "do anything"
    return deed and by_pressing(deed, control)


def by_pressing(deed: str, control: Control) -> str:
    return f"{deed} by pressing {_shown(control)}"


def pressing(key: str, control: Control) -> str:
    """Enter sends in a chat, and single keys delete in a mail program."""
    if _MOVING.fullmatch(key) or (control.kind != "other" and _EDITING.fullmatch(key)):
        return ""
    if key == "Enter" and control.kind == "search":
        return ""
    if key in ("Enter", "Space", " ") and control.kind == "other" and control.label:
        return clicking(control)
    deed = "send" if key == "Enter" and control.kind == "text" else "do anything"
    return f"{deed} by pressing the key {one_line(key, 30)} in {_shown(control)}"


def choosing(option: str, control: Control) -> str:
    deed = _named(option)
    return deed and f'{deed} by choosing "{one_line(option, _LABEL_CHARS)}" in {_shown(control)}'


def agreeing(control: Control) -> str:
    return f"confirm whatever the page asks after {_shown(control)}"


def _named(text: str) -> str:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower()
    return next((deed for deed, pattern in _DEEDS.items() if pattern.search(words)), "")


def _paging(control: Control) -> bool:
    """A page's or a day's number, and no price."""
    return control.label.strip().isdigit()


def _shown(control: Control) -> str:
    label = one_line(control.label, _LABEL_CHARS)
    return f'"{label}"' if label else "a control without a label"


class Reach:
    """Where one browser may go. A page needs many requests, so an origin is asked about once."""

    def __init__(self, permissions: Permissions, devtools_ports: Collection[int]) -> None:
        self._permissions, self._devtools_ports = permissions, devtools_ports
        self._approved: set[str] = set()
        self._locations: dict[str, Location] = {}

    def is_local(self, address: Address) -> bool:
        return (location := self._locations.get(address.origin)) is not None and location.loopback

    async def allows(self, address: Address, *, local: bool) -> bool:
        """Without a question. With `local`, this machine counts as no private place."""
        if address.origin in self._approved:
            return True
        if not self._free(Visits(address.origin)):
            return False
        return (visit := await self._visit(address, local)) is not None and self._free(visit)

    async def ask(self, address: Address, permit: Permit, *, local: bool) -> None:
        if await self.allows(address, local=local):
            return
        await permit(Visits(address.origin))
        if (visit := await self._visit(address, local)) is None:
            raise ToolError(f"Not run: {address.origin} controls the user's own tabs.")
        await permit(visit)
        self._approved.add(address.origin)

    def _free(self, visit: Visits) -> bool:
        return not self._permissions.judge_more("", [visit], read_only=False)

    async def _visit(self, address: Address, local: bool) -> Visits | None:
        """None if nobody can allow it."""
        location = self._locations.get(address.origin) or await addresses.locate(address)
        self._locations[address.origin] = location
        if location.loopback and address.port in self._devtools_ports:
            return None
        return Visits(address.origin) if local and location.loopback else location.visit
