"""Scripting a model for many agents at once, and finding what they leave behind."""

import os
import subprocess
from pathlib import Path

from dexter.testing import Call, Raw

HANG = Raw([], then="hang")


def text(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(p.get("text", "") for p in content)


def prompt_of(request):
    return next(text(m) for m in request.json["messages"] if m["role"] == "user")


def results_in(request):
    """The tool results so far, in OpenAI's protocol."""
    return [text(m) for m in request.json["messages"] if m["role"] == "tool"]


def tools_of(request):
    return [tool["function"]["name"] for tool in request.json.get("tools", ())]


def by_prompt(**scripts):
    """A step for every request. The first word of an agent's prompt names its script, a list of
    steps. Past its end the agent repeats its last tool result, or else its prompt."""

    def step(request):
        prompt = prompt_of(request)
        script = scripts.get(prompt.split()[0], ())
        turn = sum(m["role"] == "assistant" for m in request.json["messages"])
        return script[turn] if turn < len(script) else (results_in(request) or [prompt])[-1]

    return step


def parallel(*prompts, **fields):
    return Call("subagent", {"tasks": [{"task": prompt} for prompt in prompts], **fields})


def bash(command):
    return Call("bash", {"command": command})


def tree_of(pid):
    """The ids of a process and of all below it."""
    listing = subprocess.run(["/bin/ps", "-eo", "pid=,ppid="], capture_output=True, text=True)
    pairs = [tuple(map(int, line.split())) for line in listing.stdout.splitlines()]
    found = [pid]
    for above in found:
        found += [child for child, parent in pairs if parent == above]
    return found


def private_temporary_folder(tmp_path, monkeypatch):
    folder = Path(tmp_path) / "tmp"
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", os.fspath(folder))
    return folder
