"""Starting a loop as the page does, and following its trail."""

from pathlib import Path

from dexter.autonomy.trail import reading, starting
from dexter.system import services
from tests.support.waiting import wait_until


def started(*words):
    return starting.start(words, Path.cwd())


def question(id, after=None):
    """The first that waits, other than that one."""

    def waiting():
        trail = reading.summary(id)
        assert not trail.closed, trail.closed
        return next((asked for asked in trail.questions if asked != after), None)

    return wait_until(waiting)


def ended(id):
    """Once nothing of its process is left, not even a zombie."""
    pid = reading.summary(id).opened.pid
    wait_until(lambda: not (Path(f"/proc/{pid}").exists() or services.names()))
    return reading.summary(id)


def entries_of(id, kind):
    return [entry for entry in reading.entries(id).entries if isinstance(entry, kind)]


def stop_all():
    for name in services.names():
        services.stop(name)
