"""What one step changed. Only git's objects are read, and nothing of the repository's runs."""

import tempfile

from msgspec import Struct
from msgspec.structs import replace

from dexter.autonomy import records
from dexter.autonomy.repository import Repository
from dexter.autonomy.timeline.branches import git_of
from dexter.system.errors import InputError
from dexter.system.git_command import Git
from dexter.system.text import well_formed

MAX_PATCH_BYTES = 1 << 20
MAX_FILE_BYTES = 512 << 10
"""A larger file counts as binary, so that one lock file does not crowd out the rest."""
MAX_DOCUMENTS = 8
MAX_DOCUMENT_BYTES = 60_000
_SECONDS = 30
_COMPARE = ("diff-tree", "-r", "--root", "--no-commit-id", "--no-ext-diff", "--no-textconv", "-M")
_OPTIONS = (f"core.bigFileThreshold={MAX_FILE_BYTES}", "core.quotePath=false")


class Document(Struct, frozen=True):
    name: str
    text: str | None
    """None if it is too long."""


class Changes(Struct, frozen=True):
    sides: tuple[str, ...]
    """The commit at which the attempt began, if there is one, and the step's own."""
    run: str | None
    agent_commits: int
    patch: str
    cut: bool
    documents: tuple[Document, ...]
    """The Markdown files that it added or changed."""
    more_documents: int


async def of(repository: Repository, commit: str) -> Changes | None:
    """Of the whole attempt, with the agent's own commits. None if there is no such commit."""
    git = git_of(repository)
    offline = {**git.variables, "GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""}
    git = replace(git, variables=offline, options=_OPTIONS, seconds=_SECONDS)
    if await git.commit_of(commit) != commit:
        return None
    said = ("log", "-1", "--no-show-signature", "--encoding=UTF-8", "--format=%B", commit, "--")
    try:
        envelope = records.envelope_in(well_formed(await git.text(*said)), commit)
    except InputError:  # a later Dexter's
        envelope = None
    own = max(envelope.agent_commits, 0) if envelope else 0
    if not (base := await git.commit_of(f"{commit}~{own + 1}")):
        own, base = 0, await git.commit_of(f"{commit}^")
    sides = (base, commit) if base else (commit,)
    with tempfile.NamedTemporaryFile() as file:
        await git.run(*_COMPARE, "--patch", f"--output={file.name}", *sides, "--")
        patch = file.read(MAX_PATCH_BYTES + 1)
    if cut := len(patch) > MAX_PATCH_BYTES:
        patch = patch[: patch.rfind(b"\n") + 1]
    run, files = envelope.run if envelope else None, await _markdown_files(git, sides)
    documents, more = await _documents(git, files[:MAX_DOCUMENTS]), len(files[MAX_DOCUMENTS:])
    return Changes(sides, run, own, patch.decode(errors="replace"), cut, documents, more)


async def _markdown_files(git: Git, sides: tuple[str, ...]) -> list[tuple[str, str]]:
    """The blob and the name of each. Links are left out."""
    wanted = ("-z", "--no-renames", "--diff-filter=AM", *sides, "--", ":(icase)*.md")
    fields = await git.names(*_COMPARE, *wanted)
    entries = ((line.split(), name) for line, name in zip(fields[::2], fields[1::2], strict=True))
    return [(entry[3], name) for entry, name in entries if entry[1].startswith("100")]


async def _documents(git: Git, files: list[tuple[str, str]]) -> tuple[Document, ...]:
    if not files:
        return ()
    blobs = "".join(f"{blob}\n" for blob, _ in files).encode()
    sizes = await git.text("cat-file", "--batch-check=%(objectsize)", given=blobs)
    documents = []
    for (blob, name), size in zip(files, sizes.split("\n"), strict=True):
        fits = int(size) <= MAX_DOCUMENT_BYTES
        text = (await git.run("cat-file", "blob", blob)).decode(errors="replace") if fits else None
        documents.append(Document(well_formed(name), text))
    return tuple(documents)
