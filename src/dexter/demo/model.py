"""The scripted model. Each agent's steps follow from its prompt, as a real model's would."""

import re
from typing import Any

from dexter.demo import project
from dexter.testing import Call, Request, Step

_CODE = "words.sh"


def answer(request: Request) -> Step:
    messages = request.json["messages"]
    content = next(message["content"] for message in messages if message["role"] == "user")
    prompt = content if isinstance(content, str) else "".join(part["text"] for part in content)
    turn, steps = sum(message["role"] == "assistant" for message in messages), _steps(prompt)
    return steps[turn] if turn < len(steps) else "Done."


def _steps(prompt: str) -> list[Call]:
    header = [line.split(": ", 1) for line in prompt.partition("\n\n")[0].split("\n")]
    stage, feature = header[0][1], dict(header).get("Feature", "").partition("-")[2]
    documents = [
        _write(path, project.DOCUMENTS[stage, "survey" if "survey" in path else feature])
        for key, path in header
        if key == "Write"
    ]
    test = f"tests/{feature}.sh"
    match stage:
        case "clarify":
            return [*documents, _submit(questions=[project.QUESTION])]
        case "manifest_extraction":
            return [_submit(features=project.FEATURES)]
        case "tasks":
            acceptance = {"files": [test], "command": f"sh {test}"}
            return [
                *documents,
                _write(test, project.TESTS[feature]),
                _submit(acceptance=acceptance),
            ]
        case "implement":
            phase = re.search(r"\((\d+) of \d+\)", prompt)
            return _code(feature, int(phase[1]) if phase else None)
        case "verify":
            return [Call("read", {"path": _CODE}), _submit(failures=[])]
        case _:
            return documents


def _code(feature: str, phase: int | None) -> list[Call]:
    """With no phase it is a fix. The first go at `top` forgets letter case, and says it is done."""
    if (feature, phase) == ("count", 1):
        return [_write(_CODE, project.SPLITTING)]
    test = Call("bash", {"command": f"sh tests/{feature}.sh"})
    if feature == "count":
        return [*_edit(*project.COUNT_COMMAND), test]
    return _edit(*project.TOP_COMMAND) if phase else [test, *_edit(*project.TOP_FIX), test]


def _write(path: str, content: str) -> Call:
    return Call("write", {"path": path, "content": content})


def _edit(old: str, new: str) -> list[Call]:
    edits = [{"oldText": old, "newText": new}]
    return [Call("read", {"path": _CODE}), Call("edit", {"path": _CODE, "edits": edits})]


def _submit(**value: Any) -> Call:
    return Call("submit", value)
