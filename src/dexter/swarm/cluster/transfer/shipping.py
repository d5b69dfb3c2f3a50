"""The commit that holds a run: its manifest, and as its parent the code."""

from collections.abc import Sequence

from msgspec.structs import replace

from dexter.swarm.cluster.transfer.manifest import Manifest, Terms, manifest_of
from dexter.swarm.cluster.transfer.origin import Origin
from dexter.swarm.cluster.transfer.wrapping import TooLarge, compressed, wrap
from dexter.swarm.task import Task
from dexter.system import trees
from dexter.system.errors import InputError
from dexter.system.git_command import join_names, split_names
from dexter.system.text import listed

MAX_UNCOMMITTED_BYTES = 1 << 30


async def shipment_commit(origin: Origin, tasks: Sequence[Task], terms: Terms, key: bytes) -> str:
    """Raises `InputError` if something cannot travel. Uncommitted changes are in it only if a
    task is to see them."""
    manifest = manifest_of(tasks, terms, origin.top)
    await _require_seen(origin, manifest)
    if not (head := await origin.git.commit_of("HEAD")):
        raise InputError(f"{origin.top} has no commit yet, which --cluster needs; make one.")
    code = head
    async with origin.apart() as (git, folder):
        changed = await origin.uncommitted(git, folder)
        filtered = await git.names("ls-files", "-z", "--", ":(attr:filter=lfs)")
        left = [name for name in changed if name.endswith("/") or origin.withholds(name)]
        if (taken := set(changed).difference(left)) and not all(task.isolation for task in tasks):
            _require_small(origin, taken)
            tree = await origin.tree(git, head, taken)
            code = await trees.commit(origin.git, tree, b"Save the uncommitted changes\n", head)
    notes = _lack("the content of files in Git LFS", filtered)
    manifest = replace(
        manifest,
        head=head,
        key=key,
        notes=notes + _lack("uncommitted keys, hidden files and nested repositories", left),
        isolated_notes=notes + _lack("the checkout's uncommitted changes", changed),
    )
    try:
        return await wrap(origin.git, compressed(manifest), code)
    except TooLarge as error:
        raise InputError(f"The list of tasks cannot be sent. {error}; split it.") from None


def _lack(what: str, names: list[str]) -> tuple[str, ...]:
    return (f"The worker's copy lacks {what} ({listed(names)}).",) if names else ()


async def _require_seen(origin: Origin, manifest: Manifest) -> None:
    folders = join_names({f"./{kind['cwd']}" for kind in manifest.kinds if kind["cwd"] != "."})
    ran = await origin.git.attempt("check-ignore", "-z", "--stdin", given=folders)
    if ignored := split_names(ran.output):
        raise InputError(f"Git ignores {listed(ignored)}, so no worker has it; work elsewhere.")


def _require_small(origin: Origin, names: set[str]) -> None:
    sizes = {name: (origin.top / name).lstat().st_size for name in names if origin.has_file(name)}
    if sum(sizes.values()) > MAX_UNCOMMITTED_BYTES:
        raise InputError(
            f"The uncommitted files are over {MAX_UNCOMMITTED_BYTES >> 30} GB; have git ignore "
            f"some, such as {listed([max(sizes, key=sizes.__getitem__)])}."
        )
