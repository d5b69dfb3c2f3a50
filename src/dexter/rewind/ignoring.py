"""Which files a snapshot passes over: those that the user's own git would, and our own."""

import codecs
import os
import re
from contextlib import suppress

from dexter.guard.places import real
from dexter.rewind.store import Store
from dexter.system.git_command import split_names
from dexter.system.paths import agent_dir

ALWAYS_IGNORED = ("node_modules/", ".venv/", "__pycache__/", ".dexter-*.tmp")
"""A project's ignore files outrank these."""


async def write_rules(store: Store) -> None:
    """Give the shadow repository the rules that are not in the project's `.gitignore` files."""
    named = await store.ask_users_git("config", "-z", "--path", "--get", "core.excludesFile")
    sources = [store.root / name for name in split_names(named)]
    if folders := store.places.git_folders:
        sources.append(folders[1] / "info" / "exclude")
    rules = [rule.encode() for rule in ALWAYS_IGNORED]
    for source in filter(os.path.isfile, sources):
        with suppress(OSError):
            rules.append(source.read_bytes().removeprefix(codecs.BOM_UTF8))
    ours = [(agent_dir(), "")]
    if store.session:
        ours += [(store.session, ""), (store.session.parent, "/*Z_*.jsonl")]  # and its forks
    for path, below in ours:
        if real(path).is_relative_to(store.root):
            names = real(path).relative_to(store.root).parts
            literal = "".join("/" + re.sub(r"[\\*?\[ ]", r"\\\g<0>", name) for name in names)
            rules.append(os.fsencode(literal + below))
    (store.repository / "info" / "exclude").write_bytes(b"\n".join([*rules, b""]))


async def tracked_though_ignored(store: Store) -> list[str]:
    """Files that the user's repository holds count, whatever a rule says."""
    if not store.places.git_folders:
        return []
    ours = [f"--exclude={rule}" for rule in ALWAYS_IGNORED]
    words = ("ls-files", "-z", "--cached", "--ignored", "--exclude-standard", *ours)
    return split_names(await store.ask_users_git(*words))
