"""Giving a loop's command a trail."""

from collections.abc import Callable

from dexter.autonomy.trail.lifetime import trailing
from dexter.frontends.stdio import Stdout

Main = Callable[[list[str], Stdout], int]


def trailed(main: Main) -> Main:
    """A trail that its starter opened hears even of a bad flag. Any other is opened only once the
    flags are understood, since a mistyped one may be followed by a key."""

    def run(arguments: list[str], stdout: Stdout) -> int:
        with trailing() as trail:
            trail.code = main(arguments, stdout)
        return trail.code

    return run
