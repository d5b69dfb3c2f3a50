"""Downloading from the Hugging Face Hub, or the mirror that `HF_ENDPOINT` names."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import huggingface_hub as hub
from huggingface_hub import constants, errors

from dexter.extensions.local.selection import select
from dexter.system.errors import DexterError, InputError
from dexter.system.text import one_line

Say = Callable[[str], None]
_LISTING_SECONDS = 30.0
_REASON_CHARS = 200


def fetch_gguf(repo: str, wanted: str, say: Say) -> Path:
    """The model's file, or the first of its parts, in the Hub's own cache.

    What is there already is used without asking the Hub, so a later start works offline.
    """
    for folder, files in _cached(repo):
        with suppress(InputError):
            return folder / select(repo, files, wanted)[0]
    with _explained(repo):
        info = hub.model_info(repo, timeout=_LISTING_SECONDS)
    files = select(repo, [file.rfilename for file in info.siblings or ()], wanted)
    return download(repo, files, info.sha, say)[0]


def download(
    repo: str,
    files: Sequence[str],
    revision: str | None,
    say: Say,
    folder: Path | None = None,
    room_factor: float = 1.0,
) -> list[Path]:
    """Into `folder`, else the cache, if `room_factor` times the download's size is free there."""
    with _explained(repo):
        plans = [
            hub.hf_hub_download(repo, file, revision=revision, local_dir=folder, dry_run=True)
            for file in files
        ]
    size = sum(plan.file_size or 0 for plan in plans if plan.will_download)
    _require_room(folder or Path(constants.HF_HUB_CACHE), round(size * room_factor))
    what = f"{files[0]} from {repo}" if len(files) == 1 else f"{len(files)} files from {repo}"
    say(f"Downloading {what} ({_amount(size)})…")
    with _explained(repo):
        return [
            Path(hub.hf_hub_download(repo, file, revision=revision, local_dir=folder))
            for file in files
        ]


def _cached(repo: str) -> Iterator[tuple[Path, list[str]]]:
    """Each stored revision with its files, the newest first."""
    snapshots = Path(constants.HF_HUB_CACHE, f"models--{repo.replace('/', '--')}", "snapshots")
    for folder in sorted(snapshots.glob("*"), key=lambda path: -path.stat().st_mtime):
        yield folder, [str(f.relative_to(folder)) for f in folder.rglob("*") if f.is_file()]


def _require_room(folder: Path, size: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if (free := shutil.disk_usage(folder).free) < size:
        raise DexterError(
            f"The model needs {_amount(size)} in {folder} and {_amount(free)} is free; make room."
        )


def _amount(size: int) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"


@contextmanager
def _explained(repo: str) -> Iterator[None]:
    try:
        yield
    except errors.HFValidationError as error:
        raise InputError(f"{repo} is not a repository name; write it as OWNER/NAME.") from error
    except errors.GatedRepoError as error:
        raise InputError(
            f"{repo} is gated; accept its terms at {constants.ENDPOINT}/{repo} and set HF_TOKEN."
        ) from error
    except errors.RepositoryNotFoundError as error:
        raise InputError(
            f"{constants.ENDPOINT} has no repository {repo}; check the name, or set HF_TOKEN if "
            "it is private."
        ) from error
    except Exception as error:  # each of the Hub's HTTP clients has its own family of errors
        reason = one_line(str(error.__cause__ or error).strip().split("\n")[0], _REASON_CHARS)
        raise DexterError(
            f"Could not download {repo} from {constants.ENDPOINT} ({reason.rstrip('.')}); check "
            "the network and the disk, then try again."
        ) from error
