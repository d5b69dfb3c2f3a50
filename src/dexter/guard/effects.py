"""What a tool call is about to do, in the terms in which permissions judge it."""

from pathlib import Path

from msgspec import Struct


class Reads(Struct, frozen=True):
    """A file's content or a folder's names reach the model."""

    path: Path
    below: bool = False
    """So does the content of every file below it."""


class Writes(Struct, frozen=True):
    """A file or folder is made or changed."""

    path: Path


class Deletes(Struct, frozen=True):
    """It goes, with all that is below it. A symlink goes itself."""

    path: Path


class Script(Struct, frozen=True):
    """Shell source is run in the working directory. It is judged by what it is made of."""

    source: str


class Runs(Struct, frozen=True):
    """One program of a script."""

    words: tuple[str, ...]
    """As rules match them: unquoted, without the program's folder or git's own options."""
    changes: bool = True
    """False only if it is known to change nothing but what `Writes` and `Deletes` name."""
    risk: str = ""
    """Why it needs approval, as the words after "it": `pushes to a remote`."""
    stem: int = 0
    """How many words name the action in a rule for its kind: 2 for `git push *`. 0 means all."""
    opaque: bool = False
    """The words do not show what will run, so no wildcard allows it."""


class UsesSecret(Struct, frozen=True):
    name: str


class Delegates(Struct, frozen=True):
    """Subagents work meanwhile. Each of their calls is judged on its own."""


class Destroys(Struct, frozen=True):
    """The tool's own server says that the call may destroy something, and not what."""

    risk: str = "is marked destructive by its server"


class Visits(Struct, frozen=True):
    """A web server is asked for something."""

    origin: str
    """`scheme://host[:port]`."""
    private: str = ""
    """What makes the address no public one, as the words after "which is"."""


class Operates(Struct, frozen=True):
    """Something is clicked or typed in a page."""

    origin: str
    signed_in: bool
    """The browser is the user's own."""
    deed: str = ""
    """What may not be undone, as the words after "it may": `pay`."""


Effect = (
    Reads | Writes | Deletes | Script | Runs | UsesSecret | Delegates | Destroys | Visits | Operates
)
