"""The actions of `troy`."""

import asyncio

from msgspec import Struct
from msgspec.structs import replace

from dexter.agent.tool import ToolContext, ToolError, ToolOutput
from dexter.ai.messages import Image
from dexter.extensions.kit import addresses, consent, quoting
from dexter.extensions.kit.browser.choice import devtools_ports
from dexter.extensions.kit.consent import Control, Reach
from dexter.extensions.kit.troy import Op, Request, bridge, wording
from dexter.extensions.kit.troy.bridge import Answer, Bridge
from dexter.extensions.kit.troy.tabs import Tab, Tabs
from dexter.runtime.admission import Permit
from dexter.runtime.session import Session
from dexter.system import clock
from dexter.system.jsontext import JsonObject
from dexter.system.text import one_line

MAX_RESULT_BYTES = 15_000
_NEEDS = {
    **dict.fromkeys(("open", "navigate", "forget"), "url"),
    **dict.fromkeys(("find", "recall"), "query"),
    **dict.fromkeys(("click", "fill", "select", "hover"), "ref"),
    "press": "key",
    "wait": "text",
    "act": "ops",
}
_SUSPECTED = {
    "submit": "send a form",
    "commerce": "pay",
    "message": "send",
    "account": "change an account",
    "destructive": "delete",
}
"""The refusals that `allowSubmit` lifts. Troy gives them before it acts."""


class Outcome(Struct, frozen=True):
    text: str
    source: str = "Troy"
    note: str = ""
    """Our own words, outside the frame."""
    failed: bool = False
    images: tuple[Image, ...] = ()


class Troy:
    _bridge: Bridge
    _tabs: Tabs

    def __init__(self, session: Session) -> None:
        self._admission, self._mask = session._parts.admission, session._parts.secrets.mask
        self._connected = False
        self._last = Outcome(""), ""
        self._turn = asyncio.Lock()
        session._parts.setup.sources.push_async_callback(self._close)

    async def run(self, args: Request, context: ToolContext) -> ToolOutput:
        async with self._turn:
            if not args.offset:  # reading again would void the refs of the first part
                _require_arguments(args)
                texts = (op.text for op in args.ops)
                addresses.require_no_secret(self._mask, args.url, args.text, *texts)
                self._connect()
                outcome = await self._act(args, self._admission.permit_for("troy", args, context))
                self._last = replace(outcome, text=self._mask(outcome.text)), clock.iso_now()
            outcome, time = self._last
        most = min(context.max_bytes, MAX_RESULT_BYTES)
        part, rest = quoting.portion(outcome.text, args.offset, most)
        more = f"For the rest, call again with offset {rest}. " if rest else ""
        text = quoting.quoted(f"{outcome.source} at {time}", part, (more + outcome.note).strip())
        return ToolOutput(text, images=outcome.images, is_error=outcome.failed)

    def _connect(self) -> None:
        """A new Troy gives the same ids to the user's tabs, so ours are forgotten."""
        found = bridge.find()
        if not self._connected or found.endpoint != self._bridge.endpoint:
            self._bridge, self._connected = found, True
            self._tabs = Tabs(found, Reach(self._admission.permissions, devtools_ports()))

    async def _close(self) -> None:
        if self._connected:
            await self._tabs.close_all()

    async def _act(self, args: Request, permit: Permit) -> Outcome:
        match args.action:
            case "status":
                engine = (await self._bridge.need("/health")).text("engine")
                kind = f"Troy Advanced ({engine})" if engine else "Troy"
                return Outcome(f"{kind} {self._bridge.endpoint.version} answers.")
            case "tabs":
                every = await self._tabs.refresh()
                lines = [
                    f"- tab {name} {one_line(every[name].text('title'))} {tab.url}"
                    for name, tab in self._tabs.own.items()
                ]
                others = f"Tabs that are not yours, and not shown: {len(every) - len(lines)}."
                return Outcome("\n".join(lines) or "You have none open.", note=others)
            case "open":
                tab = await self._tabs.open(args.url, permit)
                return await self._read(tab, "page_read", {}, permit)
            case "recall":
                site = {"origin": addresses.parse(args.url).origin} if args.url else {}
                answer = await self._bridge.need("/recall", query=args.query, **site)
                return Outcome(wording.memories(answer), "Troy's memory")
            case "forget":  # with an origin that it cannot parse, Troy would forget every site
                erasing = consent.change(args.url, "erase what Troy remembers of the pages")
                await permit(erasing)
                await self._bridge.need("/forget", origin=erasing.origin)
                return Outcome(f"{erasing.origin} is forgotten.")
            case _:
                return await self._in_tab(await self._tabs.choose(str(args.tab)), args, permit)

    async def _in_tab(self, tab: Tab, args: Request, permit: Permit) -> Outcome:
        match args.action:
            case "close":
                await self._tabs.close(tab)
                return Outcome(f"Tab {tab.id} is closed.")
            case "navigate":
                return await self._navigate(tab, args.url, permit)
            case "read":
                return await self._read(tab, "page_read", {}, permit)
            case "find":
                return await self._read(tab, "page_find", {"query": args.query}, permit)
            case "text":
                return await self._read(tab, "page_text", _given(ref=args.ref), permit)
            case "screenshot":
                return await self._read(tab, "page_screenshot", _given(ref=args.ref), permit)
            case "click" | "fill" | "select" | "press" as op:
                return await self._batch(tab, [Op(op, args.ref, args.text, args.key)], permit)
            case _:
                return await self._batch(tab, args.ops, permit)

    async def _read(self, tab: Tab, tool: str, arguments: JsonObject, permit: Permit) -> Outcome:
        await self._tabs.arrive(tab, permit)
        answer = await self._bridge.tool(tab.id, tool, arguments)
        if answer.failure:
            return Outcome(answer.failure, _source(tab), _advice(answer), failed=True)
        if tool == "page_screenshot":
            if not answer.text("data"):
                raise ToolError("Troy gave no image, or one too large. Try it with a ref.")
            image = Image(answer.text("data"), answer.text("mimeType") or "image/png")
            return Outcome(
                f"Title: {one_line(answer.text('title'))}", _source(tab), images=(image,)
            )
        if tool == "page_read":
            tab.controls.clear()
        for element in answer.rows(*wording.ELEMENT_LISTS):
            tab.controls[element.text("ref")] = wording.control(element)
        tab.controls.pop("", None)
        return Outcome(wording.page(answer), _source(tab), wording.left_out(answer))

    async def _navigate(self, tab: Tab, url: str, permit: Permit) -> Outcome:
        if url in ("back", "forward"):
            answer = await self._bridge.tool(tab.id, "page_history", {"direction": url})
            await self._tabs.grant_after(answer, permit)
        else:
            where = {"url": await self._tabs.destination(url, permit)}
            answer = await self._bridge.tool(tab.id, "page_navigate", where)
            # This alone is refused before it is done.
            if await self._tabs.grant_after(answer, permit):
                answer = await self._bridge.tool(tab.id, "page_navigate", where)
        if answer.failure:
            return Outcome(answer.failure, _source(tab), _advice(answer), failed=True)
        return await self._read(tab, "page_read", {}, permit)

    async def _batch(self, tab: Tab, ops: list[Op], permit: Permit) -> Outcome:
        """One by one and not as `page_act`, so that each is judged where the tab is by then."""
        lines: list[str] = []
        for op in ops:
            try:
                answer = await self._operate(tab, op, permit)
            except ToolError as error:
                if not lines:
                    raise
                return Outcome(
                    "\n".join(lines), _source(tab), f"Op {len(lines) + 1}: {error}", True
                )
            name = " ".join(filter(None, (op.op, op.key, op.ref)))
            lines.append(f"{name}: {answer.failure or wording.outcome(answer)}")
            if answer.failure:
                later = " The later ops were not run." * (len(lines) < len(ops))
                return Outcome("\n".join(lines), _source(tab), _advice(answer) + later, failed=True)
        return Outcome("\n".join(lines), _source(tab), "Use read to see the page now.")

    async def _operate(self, tab: Tab, op: Op, permit: Permit) -> Answer:
        await self._tabs.arrive(tab, permit)
        if op.ref and op.ref not in tab.controls:
            raise ToolError(f"{one_line(op.ref, 20)} is no ref of this tab. Use read or find.")
        control = tab.controls.get(op.ref, Control())
        arguments, deed = _translated(op, control)
        if op.op not in ("wait", "scroll", "hover"):
            await self._tabs.approve(tab, deed, permit)
        confirmed = {"allowSubmit": True} if deed and op.op == "click" else {}
        answer = await self._bridge.tool(tab.id, f"page_{op.op}", arguments | confirmed)
        if op.op == "click" and not deed and (suspected := _SUSPECTED.get(answer.text("code"))):
            await self._tabs.approve(tab, consent.by_pressing(suspected, control), permit)
            answer = await self._bridge.tool(
                tab.id, "page_click", arguments | {"allowSubmit": True}
            )
        await self._tabs.grant_after(answer, permit)
        return answer


def _require_arguments(args: Request) -> None:
    for kind, given in [(args.action, args), *((op.op, op) for op in args.ops)]:
        if kind in _NEEDS and not getattr(given, _NEEDS[kind]):
            raise ToolError(f"Not run: {kind} needs `{_NEEDS[kind]}`.")


def _translated(op: Op, control: Control) -> tuple[JsonObject, str]:
    """The arguments of Troy's tool, which are only ever these, and the deed that it may be."""
    ref = _given(ref=op.ref)
    match op.op:
        case "click":
            return ref, consent.clicking(control)
        case "fill":
            return ref | {"text": op.text}, ""
        case "select":
            return ref | {"value": op.text}, consent.choosing(op.text, control)
        case "press":
            return ref | {"key": op.key}, consent.pressing(op.key, control)
        case "hover":
            return ref, ""
        case "scroll":
            return ref | _given(direction=op.text), ""
        case "wait":
            return {"text": op.text}, ""


def _advice(answer: Answer) -> str:
    if answer.text("code") == "origin":
        return (
            "The site is granted now. Troy may have acted already: use read before you repeat it."
        )
    if answer.failure.startswith("unknown tool"):
        return "This version of Troy cannot do that."
    if answer.text("code") in ("sensitive", "download", "scheme", *_SUSPECTED):
        return "Troy does not let an agent do this. Leave it to the user."
    return "Use read to see the page now."


def _source(tab: Tab) -> str:
    return f"{one_line(tab.url, 300)} in Troy's tab {tab.id}"


def _given(**fields: str) -> JsonObject:
    return {name: value for name, value in fields.items() if value}
