"""Spelling any name or path so that git's ignore files and settings take it literally."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path


def ignore_rules(names: Iterable[str]) -> bytes:
    """To append to an ignore file. The names start at the top of the checkout."""
    rules = (re.sub(r"[\\*?\[ ]", r"\\\g<0>", name).replace("\n", "?") for name in names)
    return os.fsencode("".join(f"\n/{rule}" for rule in rules) + "\n")


def config_value(path: Path) -> str:
    return '"' + re.sub(r'["\\]', r"\\\g<0>", str(path)).replace("\n", "\\n") + '"'


def config_variables(environment: Mapping[str, str], settings: Mapping[str, str]) -> dict[str, str]:
    """For settings after those that the environment has. Unlike `-c`, these can hold any text and
    are not in `ps`."""
    given = environment.get("GIT_CONFIG_COUNT", "")
    variables: dict[str, str] = {}
    for number, (key, value) in enumerate(settings.items(), int(given) if given.isdecimal() else 0):
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        variables["GIT_CONFIG_COUNT"] = str(number + 1)
    return variables
