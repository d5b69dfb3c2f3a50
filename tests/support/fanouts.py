"""Running `dexter fanout` and reading its report."""

import json

from tests.support.command import dexter


def listed(*tasks):
    """A string stands for a task with only those words."""
    return json.dumps([{"task": task} if isinstance(task, str) else task for task in tasks])


def fanout(tasks, *flags, **options):
    """The finished process, and its report."""
    done = dexter("fanout", "--json", *flags, stdin=listed(*tasks), **options)
    assert done.stdout, done.stderr
    return done, json.loads(done.stdout)


def resume(run, *flags, **options):
    return fanout([], "--resume", run, *flags, **options)


def statuses(report):
    return [task["status"] for task in report["tasks"]]
