"""What the stages submit."""

from typing import Any

from dexter.system.jsontext import JsonObject


def _object(required: str, **properties: Any) -> JsonObject:
    return {"type": "object", "properties": properties, "required": required.split()}


def _text(description: str) -> JsonObject:
    return {"type": "string", "description": description}


def _list(items: JsonObject, **more: Any) -> JsonObject:
    return {"type": "array", "items": items, **more}


QUESTIONS = _object(
    "",
    questions=_list(
        _object(
            "question",
            question=_text("For the user."),
            assumption=_text("What holds if they do not answer."),
        )
    ),
)
COMMANDS = _object(
    "check",
    check=_text("One shell command that runs all tests, and exits 0 only if they pass."),
    setup=_text("One shell command that installs dependencies, if any are needed."),
)
FEATURES = _object(
    "features",
    features=_list(
        _object(
            "criteria",
            id=_text("Short and unique, such as product-search."),
            title=_text("One line."),
            stories=_list(_text("Who wants what, and why.")),
            criteria=_list(_text("Behaviour that a test can observe."), minItems=1),
            dependsOn=_list(_text("The id of an earlier feature that it cannot do without.")),
        ),
        minItems=1,
    ),
)
DECISION = _object(
    "decision",
    decision={"type": "string", "enum": ["RESUME_FEATURE", "REPLAN_FEATURE"]},
    reason=_text("The cause of the failure, for the next agent."),
)
ACCEPTANCE = _object(
    "",
    acceptance=_object(
        "files command",
        files=_list(_text("A test file or fixture that you wrote."), minItems=1),
        command=_text("One shell command that runs just those tests."),
    ),
)
FAILURES = _object("failures", failures=_list(_text("A criterion that is not met, with evidence.")))
