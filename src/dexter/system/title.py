"""What other processes can see of this one."""

_pending = False


def hide_before_first_command() -> None:
    """For the `dexter` command alone: a program that uses the SDK keeps its own title."""
    global _pending
    _pending = True


def before_command() -> None:
    """Else `pkill -f node` would end an agent whose prompt mentions node. This also overwrites the
    copy of the environment, with its keys, that /proc shows."""
    global _pending
    if _pending:
        import setproctitle

        setproctitle.setproctitle("dexter")
        _pending = False
