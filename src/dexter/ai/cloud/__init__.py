"""Clouds whose own libraries find the credentials. A library loads only when it is needed."""

import importlib
import os
from collections.abc import Mapping
from typing import Protocol

from msgspec import Struct

from dexter.ai.access import Access
from dexter.ai.model import Model


class Cloud(Struct, frozen=True):
    name: str
    variables: tuple[str, ...]
    """Any of these says that there are credentials."""
    files: tuple[tuple[str, str, str], ...]
    """So does any of these: a variable that moves it, the usual place, and the rest of its path."""
    remembered: tuple[str, ...]
    """The variables that a login stores. None is a secret."""

    def is_set_up(self, env: Mapping[str, str]) -> bool:
        """Judged without the network, so a machine's own role is not seen."""
        paths = ((env.get(variable) or usual) + rest for variable, usual, rest in self.files)
        return any(map(env.get, self.variables)) or any(
            os.path.isfile(os.path.expanduser(path)) for path in paths
        )


CLOUDS = {
    "aws": Cloud(
        "AWS",
        (
            *("AWS_ACCESS_KEY_ID", "AWS_PROFILE", "AWS_WEB_IDENTITY_TOKEN_FILE"),
            *("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI"),
        ),
        (
            ("AWS_CONFIG_FILE", "~/.aws/config", ""),
            ("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials", ""),
        ),
        ("AWS_PROFILE", "AWS_REGION"),
    ),
    "google": Cloud(
        "Google Cloud",
        ("GOOGLE_APPLICATION_CREDENTIALS",),
        (("CLOUDSDK_CONFIG", "~/.config/gcloud", "/application_default_credentials.json"),),
        ("GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_LOCATION"),
    ),
}


class Account(Protocol):
    """What a cloud's module offers as `Account(own)`, given the variables of the login."""

    secrets: set[str]
    """Every one that it has used."""

    def address(self, model: Model) -> str:
        """For a request that has a key, and so needs no library."""

    async def access(self, model: Model, headers: dict[str, str]) -> Access: ...

    def refuse(self) -> None:
        """The server did not take the credentials, so they are to be found anew."""


def require_extra() -> None:
    from dexter.system import extras

    extras.require("cloud", "A cloud's credentials", "botocore", "google.auth", "requests")


def account(cloud: str, own: Mapping[str, str]) -> Account:
    made: Account = importlib.import_module(f"{__name__}.{cloud}").Account(own)
    return made
