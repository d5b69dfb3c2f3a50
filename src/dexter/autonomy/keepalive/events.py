"""What keepalive's commits record."""

from typing import Literal

from msgspec import Struct

from dexter.autonomy.failure import Signature
from dexter.autonomy.terms import Terms

LOOP = "keepalive"
Proof = Literal["red-to-green", "broke-nothing"]


class _Event(
    Struct, frozen=True, kw_only=True, tag_field="type", rename="camel", omit_defaults=True
):
    main: str | None = None
    """The user's branch."""
    folder: str = ""
    terms: Terms | None = None


class Merged(_Event, frozen=True, kw_only=True, tag="merged"):
    """The user's branch, into the lasting one."""


class Ticked(_Event, frozen=True, kw_only=True, tag="ticked"):
    item: str
    """Its key."""
    proof: Proof
    own_checks: tuple[str, ...] = ()
    attempts: int = 1
    changed_tests: tuple[str, ...] = ()
    deleted_tests: tuple[str, ...] = ()
    written_scripts: tuple[str, ...] = ()
    """Those that its own checks execute, and that its worker wrote."""
    flaky: tuple[str, ...] = ()


class Blocked(_Event, frozen=True, kw_only=True, tag="blocked"):
    item: str
    reason: str
    signature: Signature
    branch: str | None = None
    """Where its work is."""


class Failed(_Event, frozen=True, kw_only=True, tag="failed"):
    """On the item's own branch."""

    item: str
    round: int
    """How often the item had been ticked or blocked before."""
    base: str
    """The commit on which the work was done."""
    reason: str
    signatures: tuple[Signature, ...]
    """Of the round's failed attempts, this one last."""
    final: bool = False
    restored: tuple[str, ...] = ()


Event = Merged | Ticked | Blocked | Failed
