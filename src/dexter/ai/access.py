"""What lets one request in: its address, its headers and, where a cloud wants one, a signature."""

from collections.abc import Callable, Mapping

from msgspec import Struct

Signer = Callable[[str, Mapping[str, str], bytes], Mapping[str, str]]
"""From a request's URL, headers and body to the headers to send."""


class Access(Struct, frozen=True):
    base_url: str
    """The model's, with its `{PLACEHOLDERS}` filled in."""
    headers: dict[str, str] = {}
    signer: Signer | None = None

    def headers_for(self, url: str, body: bytes) -> Mapping[str, str]:
        return self.signer(url, self.headers, body) if self.signer else self.headers
