"""Which of a repository's GGUF files make up the model that the user means."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from dexter.system.errors import InputError

PREFERRED_QUANTS = ("Q4_K_M", "Q4_K_XL", "Q4_K_S", "Q4_0", "MXFP4", "Q5_K_M", "Q6_K", "Q8_0")
_ENDING = re.compile(r"(?:-\d{5}-of-(\d{5}))?\.gguf\Z", re.IGNORECASE)
# Image encoders, calibration data and draft heads come as GGUF files too.
_COMPANION = re.compile(r"mmproj|\A(?:mtp-|imatrix)|[._-]imatrix\Z", re.IGNORECASE)
_MAX_OFFERED = 12


def model_name(file: str) -> str:
    """The file's name without its folder, part number and extension."""
    return _ENDING.sub("", PurePosixPath(file).name)


def select(repo: str, files: Iterable[str], wanted: str) -> list[str]:
    """One file, or every part of a split one. `wanted` is a quantisation, a file or empty."""
    models = _models(files)
    if not models:
        raise InputError(
            f"{repo} has no GGUF model; name a repository that has, which often ends in -GGUF."
        )
    if wanted:
        stem = _ENDING.sub("", wanted).lower()
        found = [name for name in models if stem in (name.lower(), model_name(name).lower())]
        found = found or _of_quant(models, wanted)
    else:
        found = next(filter(None, (_of_quant(models, q) for q in PREFERRED_QUANTS)), list(models))
    if len({model_name(name) for name in found}) == 1:
        return models[found[0]]
    names = list(dict.fromkeys(map(model_name, found or models)))
    offered = ", ".join(names[:_MAX_OFFERED]) + ", …" * (len(names) > _MAX_OFFERED)
    problem = "several models that fit" if found else f"no model {wanted!r}"
    raise InputError(f"{repo} has {problem}; write {repo}:NAME with one of {offered}.")


def _models(files: Iterable[str]) -> dict[str, list[str]]:
    """Each complete model, by its path without the ending. A whole file beats its split copy."""
    groups: dict[tuple[int, str], list[str]] = {}
    for file in sorted(files):
        if (ending := _ENDING.search(file)) and not _COMPANION.search(model_name(file)):
            groups.setdefault((int(ending[1] or 1), file[: ending.start()]), []).append(file)
    models: dict[str, list[str]] = {}
    for (count, name), parts in sorted(groups.items()):
        if len(parts) == count:
            models.setdefault(name, parts)
    return models


def _of_quant(models: Iterable[str], quant: str) -> list[str]:
    """`Q6_K` is not `Q6_K_L`, and `F16` is not `BF16`."""
    word = re.compile(rf"(?<![a-z\d]){re.escape(quant)}(?!\w)", re.IGNORECASE)
    return [name for name in models if word.search(name)]
