"""The requests of one tool call. Each is judged before it leaves, after a redirect too."""

import re
from collections.abc import Awaitable, Callable

from msgspec.structs import replace

from dexter.agent.tool import ToolContext, ToolError
from dexter.extensions.kit import addresses
from dexter.extensions.kit.addresses import Address, Location
from dexter.extensions.kit.web import Profile, sending
from dexter.extensions.kit.web.sending import MAX_BODY_BYTES, Reply, Request
from dexter.runtime.admission import Permit
from dexter.runtime.extension_api import ExtensionAPI

MAX_REDIRECTS = 10
_REDIRECTS = (301, 302, 303, 307, 308)
_WITHOUT_SCHEME = re.compile(r"[\w-]++(?:\.[\w-]++)++(?::[0-9]++)?(?:[/?#]|$)")


class Client:
    def __init__(self, permit: Permit, mask: Callable[[str], str], profile: Profile | None) -> None:
        self.mask, self._permit, self._profile = mask, permit, profile
        self._admitted: dict[str, Location | str] = {}
        """For each origin, where it is, or why it was refused."""
        self._cookies: tuple[str, ...] = ()
        """Some sites set one and redirect to see it. They end with the call."""

    def address(self, url: str) -> Address:
        """Of a URL that the model gave."""
        address = addresses.parse("https://" * bool(_WITHOUT_SCHEME.match(url)) + url)
        addresses.require_no_secret(self.mask, url)  # as given, since a host loses its capitals
        if address.has_user:
            raise ToolError("Not sent: these tools sign in nowhere, and the URL holds a user name.")
        return address

    async def request(self, address: Address) -> Request:
        """One that may be sent."""
        addresses.require_no_secret(self.mask, address.url)
        if address.origin not in self._admitted:
            try:
                self._admitted[address.origin] = await addresses.admit(address, self._permit)
            except ToolError as refusal:
                self._admitted[address.origin] = str(refusal)
        if isinstance(location := self._admitted[address.origin], str):
            raise ToolError(location)
        return Request(address, location, self._profile, cookies=self._cookies)

    async def get(
        self,
        address: Address,
        before: Callable[[Address], Awaitable[None]] | None = None,
        max_bytes: int = MAX_BODY_BYTES,
    ) -> Reply:
        """The reply at the end of the redirects. `before` hears of each request, and may raise."""
        for _ in range(MAX_REDIRECTS + 1):
            if before:
                await before(address)
            reply = await sending.send(replace(await self.request(address), max_bytes=max_bytes))
            self._cookies = reply.cookies
            if reply.status not in _REDIRECTS or not (target := reply.headers.get("location")):
                return reply
            try:
                onward = addresses.parse(target, address)
            except ToolError:
                raise ToolError(f"{address.origin} redirects to no http or https URL.") from None
            address = replace(onward, fragment=onward.fragment or address.fragment)
        raise ToolError(f"{address.origin} redirects in a loop, or over {MAX_REDIRECTS} times.")


def for_call(
    api: ExtensionAPI, tool: str, args: object, context: ToolContext, profile: Profile | None
) -> Client:
    parts = api.session._parts
    return Client(parts.admission.permit_for(tool, args, context), parts.secrets.mask, profile)
