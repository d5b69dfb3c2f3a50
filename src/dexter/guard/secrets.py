"""The secret values that a session knows of, and keeping them out of text."""

from collections.abc import Sequence

from dexter.ai.credentials import Credentials


class Secrets:
    def __init__(self, credentials: Credentials) -> None:
        self._credentials = credentials

    @property
    def names(self) -> Sequence[str]:
        return ()

    def mask(self, text: str) -> str:
        return self._credentials.mask(text)
