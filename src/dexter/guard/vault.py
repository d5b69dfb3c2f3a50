"""The user's secrets on disk: every name, and each value that no keychain holds."""

from contextlib import suppress

from msgspec import Struct

from dexter.ai.credentials import MIN_SECRET_CHARS
from dexter.guard.masking import significant_length
from dexter.system.documents import read_document, update_document
from dexter.system.errors import InputError
from dexter.system.files import PRIVATE_FILE
from dexter.system.jsontext import JsonObject
from dexter.system.paths import Place
from dexter.system.patterns import lazy

VAULT_VERSION = 1
MAX_NAME_CHARS = 64
MAX_VALUE_BYTES = 32 * 1024
_NAME = lazy(rf"[A-Za-z_][A-Za-z0-9_]{{0,{MAX_NAME_CHARS - 1}}}")
# The shell would act on these or overwrite them, and the loader reads its own outside a sandbox.
_TAKEN = lazy(
    r"PATH|HOME|(OLD)?PWD|SHELL(OPTS)?|SHLVL|IFS|ENV|CDPATH|TMPDIR|PS[0-4]|E?UID|PPID|RANDOM|_"
    r"|SECONDS|LINENO|LANG|BASH(OPTS|PID|_\w+)?|(LC|LD|DYLD)_\w+|DEXTER_SOURCE|_dexter_source"
)
# LaunchDarkly's keys start with LD_ too.
_CREDENTIAL = lazy(r"\w+_(KEY|TOKEN|SECRET|PASSWORD)")


class Entry(Struct, frozen=True):
    """It has one of the two."""

    value: str | None = None
    account: str | None = None
    """Its name in the keychain."""


class _Vault(Struct):
    secrets: dict[str, Entry] = {}


def entries() -> dict[str, Entry]:
    """Sorted by name. The keychain is not touched."""
    path = Place.SECRETS.path
    found = dict(sorted(read_document(path, _Vault, VAULT_VERSION).secrets.items()))
    for name, entry in found.items():
        try:
            require_name(name)
            if entry.account is None:
                require_value(entry.value or "")
        except InputError as error:
            raise InputError(f"{path} has a wrong entry. {error}") from None
    return found


def require_name(name: str) -> None:
    """A wrong name is not quoted, since it may be a value that was put in its place."""
    if not _NAME.fullmatch(name):
        raise InputError(
            f"A secret's name becomes a variable, so use up to {MAX_NAME_CHARS} letters, digits "
            "and underscores, with no digit first, as in DEPLOY_TOKEN."
        )
    if _TAKEN.fullmatch(name) and not _CREDENTIAL.fullmatch(name):
        raise InputError(f"The variable {name} has a meaning to the shell; choose another name.")


def require_value(value: str) -> None:
    if not value.strip():
        raise InputError("The value is empty; type it at the prompt, or pipe it in.")
    if "\0" in value:
        raise InputError("The value holds a NUL, which no variable can; store it as base64.")
    if len(value.encode()) > MAX_VALUE_BYTES:
        raise InputError(f"The value is over {MAX_VALUE_BYTES >> 10} KB; keep it in a file.")
    if significant_length(value) < MIN_SECRET_CHARS:
        raise InputError(
            "The value is too short to mask without hiding innocent text; use one of at least "
            f"{MIN_SECRET_CHARS} characters, not counting blanks."
        )


def record(name: str, entry: Entry | None) -> None:
    """None removes the name."""

    def change(document: JsonObject) -> None:
        document.setdefault("version", VAULT_VERSION)
        secrets = document.setdefault("secrets", {})
        if entry is None:
            secrets.pop(name, None)
            return
        fields = secrets.setdefault(name, {})
        for field in Entry.__struct_fields__:
            fields.pop(field, None)
        fields.update({"account": entry.account} if entry.account else {"value": entry.value})

    with suppress(FileNotFoundError):
        Place.SECRETS.path.chmod(PRIVATE_FILE)  # a rewrite keeps the mode that it finds
    update_document(Place.SECRETS.path, change, VAULT_VERSION)
