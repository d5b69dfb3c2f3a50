"""The libraries that the extra `cluster` installs."""

from dexter.system import extras


def require_extra(who: str = "Workers") -> None:
    extras.require("cluster", who, "temporalio", "cryptography")


def require_for_runs() -> None:
    require_extra("Runs on a cluster")
