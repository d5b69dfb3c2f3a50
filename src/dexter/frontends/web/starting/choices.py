"""The fields of the build form, and the flags of `dexter build` that they stand for."""

import argparse
from collections.abc import Sequence
from typing import Annotated

from msgspec import Meta, Struct, structs

from dexter.guard.settings import Mode
from dexter.runtime.options import with_provider

MAX_FIELD_CHARS = 10_000
Field = Annotated[str, Meta(max_length=MAX_FIELD_CHARS, pattern=r"\A[^\x00]*\Z")]


class Choices(Struct, frozen=True, kw_only=True, rename="camel", forbid_unknown_fields=True):
    """Each is named like its flag. The command judges the values, so they are text."""

    check: Field = ""
    setup: Field = ""
    model: Field = ""
    max_cost: Field = ""
    max_tokens: Field = ""
    permissions: Mode | None = None
    auto: bool = False
    worktree: bool = False
    step: bool = False
    no_sandbox: bool = False

    @property
    def flags(self) -> list[str]:
        """A value is joined to its flag, so that none can be taken for another."""
        given = ((_flag(name), value) for name, value in structs.asdict(self).items())
        chosen = ((f, v.strip() if isinstance(v, str) else v) for f, v in given if v)
        return [flag if value is True else f"{flag}={value}" for flag, value in chosen if value]


def chosen_in(words: Sequence[str]) -> tuple[Choices, list[str]]:
    """For the words of a `dexter build` that got under way. Also gives those that no field has."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    for name, default in structs.asdict(Choices()).items():
        action = "store_true" if default is False else "store"
        parser.add_argument(_flag(name), action=action, default=default)
    parser.add_argument("--provider")
    parser.add_argument("--sandbox", dest="no_sandbox", action="store_false")
    known, rest = parser.parse_known_args(words[1:])
    fields = vars(known)
    fields["model"] = with_provider(fields.pop("provider"), known.model)
    fields["permissions"] = known.permissions and known.permissions.lower()
    return Choices(**fields), rest


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
