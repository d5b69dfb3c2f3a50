"""The words of `/cron add`. Prompts hold apostrophes and checks hold quotes, so no shell's rules
apply: both are taken as typed."""

import argparse
import re
from collections.abc import Callable
from typing import Any

from dexter.autonomy.cron import times
from dexter.autonomy.cron.jobs import Job
from dexter.system.amounts import count, dollars
from dexter.system.errors import InputError
from dexter.system.text import one_line, printable, well_formed

MAX_CHARS = 20_000
EXAMPLE = "/cron add 0 3 * * * Fix what fails --check make test"
_CLOSING = {'"': '"', "'": "'", "`": "`", "“": "”", "\u2018": "\u2019"}
_CHECK = re.compile(r"(?<!\S)--check(?:=|\s|$)")
_READERS: dict[str, Callable[[str], object]] = {
    "attempts": count,
    "max-cost": dollars,
    "max-tokens": count,
    "protect": str,
}
_OPTION = rf"""--({"|".join(_READERS)})(?:=|\s++)("[^"]*+"|'[^']*+'|\S++)"""
_LEADING, _TRAILING = re.compile(rf"{_OPTION}\s*+"), re.compile(rf"(?<!\S){_OPTION}\Z")
_MAX_OPTIONS = 50


def job_in(text: str) -> Job:
    """Raises `InputError`."""
    if len(text) > MAX_CHARS:
        raise InputError(
            f"A job holds at most {MAX_CHARS:,} characters; name a file in its prompt."
        )
    options: dict[str, Any] = {}
    rest = _without_options(printable(well_formed(text)), options)
    if not rest:
        raise InputError(f"A job needs a schedule, a prompt and a check, as in `{EXAMPLE}`.")
    schedule, rest = _schedule(rest)
    rest = _without_options(rest, options)
    found = _CHECK.search(rest, _quote_end(rest))
    prompt = _bare(_without_options(rest[: found.start()] if found else rest, options))
    check = _bare(rest[found.end() :]) if found else ""
    if not (prompt and check):
        lacking = "a check, which decides when it is done" if prompt else "a prompt"
        raise InputError(f"A job needs {lacking}, as in `{EXAMPLE}`.")
    return Job(schedule=schedule, prompt=prompt, check=check, **options)


def options_in(text: str) -> dict[str, Any]:
    """As fields of a job. Raises `InputError` if there is anything else."""
    options: dict[str, Any] = {}
    if rest := _without_options(printable(well_formed(text[:MAX_CHARS])), options):
        known = ", ".join(f"--{name}" for name in _READERS)
        raise InputError(f"`{one_line(rest, 40)}` is no option with a value; use {known}.")
    return options


def _without_options(text: str, options: dict[str, Any]) -> str:
    """Those at either end are moved to `options`."""
    for _ in range(_MAX_OPTIONS):
        text = text.strip()
        if not (found := _LEADING.match(text) or _TRAILING.search(text)):
            return text
        text, name = text[: found.start()] + text[found.end() :], found[1]
        if len(found[2]) > 1 and found[2][-1] in "\"'" and found[2][0] != found[2][-1]:
            return text + found[0]  # it ends a quoted prompt or check
        try:
            value = _READERS[name](_bare(found[2]))
        except argparse.ArgumentTypeError as error:
            raise InputError(f"--{name}: {one_line(str(error))}.") from None
        if not value:
            raise InputError(f"With that --{name}, the job could do nothing; give another.")
        several = name == "protect"
        options[name.replace("-", "_")] = (*options.get(name, ()), value) if several else value
    raise InputError(f"A job takes fewer than {_MAX_OPTIONS} options; use wider patterns.")


def _schedule(text: str) -> tuple[str, str]:
    if end := _quote_end(text):
        return times.normal(text[1 : end - 1]), text[end:]
    fields = 1 if text.startswith("@") else times.FIELDS
    words = text.split(maxsplit=fields)
    schedule, rest = times.normal(" ".join(words[:fields])), "".join(words[fields:])
    if re.match(r"[*?]\s", rest):
        raise InputError(f"A schedule has five fields, and no seconds, as in `{EXAMPLE}`.")
    return schedule, rest


def _quote_end(text: str) -> int:
    """Just past the quotation with which it starts, or 0."""
    return text.find(closing, 1) + 1 if (closing := _CLOSING.get(text[:1])) else 0


def _bare(text: str) -> str:
    text = text.strip()
    return text[1:-1].strip() if text and _quote_end(text) == len(text) else text
