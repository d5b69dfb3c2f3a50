"""Why no sandbox can start, and what the user can do about it."""

from contextlib import suppress
from pathlib import Path

from dexter.system.errors import InputError
from dexter.system.text import one_line

_SHOWN_CHARS = 200
_CONTAINER_MARKS = (".dockerenv", "run/.containerenv", "run/secrets/kubernetes.io")
_SWITCHES = (("user.max_user_namespaces", "15000"), ("kernel.unprivileged_userns_clone", "1"))


def unavailable(cause: str, remedy: str) -> InputError:
    return InputError(
        f"No sandbox can start, since {cause}; {remedy}, or run unconfined with --no-sandbox."
    )


def quoted(output: str) -> str:
    return one_line(output.strip(), _SHOWN_CHARS) or "no message"


def bubblewrap_failure(output: str, root: Path = Path("/")) -> InputError:
    """bubblewrap's words are much the same for every cause, so the system's files decide."""

    def setting(name: str) -> str:
        with suppress(OSError):
            return (root / "proc/sys" / name.replace(".", "/")).read_text().strip()
        return ""

    said = f"({quoted(output)})"
    if any(word in output for word in ("namespace", "not permitted", "Permission denied")):
        for name, value in _SWITCHES:
            if setting(name) == "0":
                remedy = f"run `sudo sysctl {name}={value}`"
                return unavailable(f"user namespaces are off {said}", remedy)
        if any((root / mark).exists() for mark in _CONTAINER_MARKS):
            remedy = "start it with --security-opt set to unconfined for seccomp, apparmor and"
            return unavailable(f"this container forbids it {said}", f"{remedy} systempaths")
        if setting(name := "kernel.apparmor_restrict_unprivileged_userns") == "1":
            remedy = f"give bwrap a profile that allows `userns`, or run `sudo sysctl {name}=0`"
            return unavailable(f"AppArmor restricts user namespaces {said}", remedy)
    remedy = "upgrade or reinstall your system's bubblewrap package"
    return unavailable(f"bubblewrap failed {said}", remedy)
