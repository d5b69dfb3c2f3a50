"""Small suites for `dexter eval`, and a scripted model that any harness can use on them."""

import json
import re
from pathlib import Path

from dexter.testing import Call
from tests.support.command import dexter
from tests.support.repos import write

_SHELLS = {"bash": "command", "Bash": "command", "exec_command": "cmd"}
_RESULT = re.compile(rb'"(role":\s*"tool|tool_result|function_call_output)"')


def task(name="one", suite="suite", prompt=None, fields=""):
    """It is solved once `answer` holds its name."""
    folder, check = Path(suite, name), 'check: cmp answer "$CHECK/expected"'
    write(folder / "task.md", f"---\n{check}\n{fields}\n---\n{prompt or f'Solve <{name}>.'}\n")
    write(folder / "start/answer", "wrong\n")
    write(folder / "solution/answer", f"{name}\n")
    write(folder / "check/expected", f"{name}\n")
    return folder


def agent(command="echo {task} > answer", words="STATUS: done"):
    """Runs one command with the harness's shell tool, and then says the words."""

    def step(request):
        names = (tool.get("function", tool).get("name") for tool in request.json.get("tools", ()))
        shell = next((name for name in names if name in _SHELLS), None)
        if not shell or _RESULT.search(request.body):
            return words
        name = re.findall(r"Solve <([\w-]+)>", json.dumps(request.json))[-1]
        return Call(shell, {_SHELLS[shell]: command.replace("{task}", name)})

    return step


def evaluate(*arguments, sandbox=False):
    """The result has the `report`."""
    new = ("--suite", "suite", *["--no-sandbox"] * (not sandbox)) * ("--resume" not in arguments)
    done = dexter("eval", "--json", *new, *arguments)
    done.report = json.loads(done.stdout) if done.stdout else None
    return done


def verdicts(done):
    return sorted(
        (t["task"], t["contestant"], t["passed"], t["claim"]) for t in done.report["trials"]
    )
