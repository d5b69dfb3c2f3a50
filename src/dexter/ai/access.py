"""What lets one request in: its address, its headers and, where a cloud wants one, a signature."""

import re
from collections.abc import Callable, Mapping

from msgspec import Struct

from dexter.ai.failures import ModelError
from dexter.ai.model import Model
from dexter.system.errors import InputError
from dexter.system.patterns import lazy

PLACEHOLDER = lazy(r"\{([A-Z][A-Z0-9_]*)\}")
"""A variable in a base URL."""
_URL_PART = lazy(r"\w[\w.:-]*", re.ASCII)
Signer = Callable[[str, Mapping[str, str], bytes], Mapping[str, str]]
"""From a request's URL, headers and body to the headers to send."""


class Access(Struct, frozen=True):
    base_url: str
    """The model's, with its `{PLACEHOLDERS}` filled in."""
    headers: dict[str, str] = {}
    signer: Signer | None = None
    provenance: str = ""
    """A sentence on which key this is, and how to replace it."""

    def explained(self, error: ModelError) -> ModelError:
        """The same error. If the server refused the key, it now says which that was."""
        if self.provenance and (error.status == 401 or str(error).endswith("check the key")):
            error.args = (f"{error}. {self.provenance}",)
        return error

    def headers_for(self, url: str, body: bytes) -> Mapping[str, str]:
        return self.signer(url, self.headers, body) if self.signer else self.headers


def filled_url(model: Model, env: Mapping[str, str]) -> str:
    return PLACEHOLDER.sub(lambda found: url_part(model.provider, found[1], env), model.base_url)


def url_part(provider: str, variable: str, env: Mapping[str, str]) -> str:
    """The variable's value, which must not be able to send the key to another host."""
    if not (value := env.get(variable, "").strip()):
        raise InputError(f"The address of {provider} needs the variable {variable}; set it.")
    if not _URL_PART.fullmatch(value):
        raise InputError(
            f"{variable} is one part of the address of {provider}; give the name alone, in "
            "letters, digits, dots and hyphens."
        )
    return value
