"""The scripted model. Each agent's steps follow from its prompt, as a real model's would."""

import re
from typing import Any

from dexter.demo import project
from dexter.testing import Call, Request, Step

CODE = "words.sh"


def answer(request: Request) -> Step:
    prompt, turn = asked(request)
    planned = steps(prompt)
    return planned[turn] if turn < len(planned) else "Done."


def asked(request: Request) -> tuple[str, int]:
    """An agent's prompt, and how many replies it has had."""
    messages = request.json["messages"]
    content = next(message["content"] for message in messages if message["role"] == "user")
    prompt = content if isinstance(content, str) else "".join(part["text"] for part in content)
    return prompt, sum(message["role"] == "assistant" for message in messages)


def position(prompt: str) -> tuple[str, str, int | None]:
    """The stage, the feature and the phase."""
    header, phase = dict(_header(prompt)), re.search(r"\((\d+) of \d+\)", prompt)
    feature = header.get("Feature", "").partition("-")[2]
    return header["Stage"], feature, int(phase[1]) if phase else None


def _header(prompt: str) -> list[tuple[str, str]]:
    return re.findall(r"(\w+): (.*)", prompt.partition("\n\n")[0])


def steps(prompt: str) -> list[Call]:
    stage, feature, phase = position(prompt)
    documents = [
        _write(path, project.DOCUMENTS[stage, "survey" if "survey" in path else feature])
        for key, path in _header(prompt)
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
            return _code(feature, phase)
        case "verify":
            return [Call("read", {"path": CODE}), _submit(failures=[])]
        case _:
            return documents


def _code(feature: str, phase: int | None) -> list[Call]:
    """With no phase it is a fix. The first go at `top` forgets letter case, and says it is done."""
    if (feature, phase) == ("count", 1):
        return [_write(CODE, project.SPLITTING)]
    test = Call("bash", {"command": f"sh tests/{feature}.sh"})
    if feature == "count":
        return [*edit(*project.COUNT_COMMAND), test]
    return edit(*project.TOP_COMMAND) if phase else [test, *edit(*project.TOP_FIX), test]


def _write(path: str, content: str) -> Call:
    return Call("write", {"path": path, "content": content})


def edit(old: str, new: str) -> list[Call]:
    edits = [{"oldText": old, "newText": new}]
    return [Call("read", {"path": CODE}), Call("edit", {"path": CODE, "edits": edits})]


def _submit(**value: Any) -> Call:
    return Call("submit", value)
