"""Errors meant for the user. Each message is one sentence with the cause and the remedy."""


class DexterError(Exception):
    """Something failed that the user can understand and act on."""

    exit_code = 1


class InputError(DexterError):
    """A flag, file or setting is invalid."""

    exit_code = 2


class LaterVersion(InputError):
    """A stored file has a version that this Dexter does not know."""

    def __init__(self, what: object) -> None:
        super().__init__(f"{what} is from a later Dexter; upgrade this one.")


class LimitReached(DexterError):
    """A cap stopped the work, which can be resumed."""

    exit_code = 3


class ToolError(Exception):
    """A failure whose message tells the model what to do instead."""


class LinkLost(ToolError, DexterError):
    """The other machine cannot be reached. It is no `OSError`, so that no look-up takes it for a
    missing file."""


def sentence(text: str) -> str:
    return text if text.endswith((".", "?", "!")) else f"{text}."
