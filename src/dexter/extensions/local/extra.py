"""The packages of the extra `local`."""

from dexter.system import extras


def require_extra() -> None:
    extras.require("local", "Local models", "gguf", "huggingface_hub", "numpy", "xllamacpp")
