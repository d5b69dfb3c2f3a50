"""The `submit` tool, through which a run with an output schema ends."""

from typing import Any

from dexter.agent.arguments import checker
from dexter.agent.tool import Tool, ToolContext, ToolOutput, no_effects
from dexter.system.errors import InputError
from dexter.system.jsontext import JsonObject

_NOT_AT_THE_ROOT = ("oneOf", "anyOf", "allOf", "enum", "not", "$ref")


def tool(schema: JsonObject) -> Tool:
    try:
        checker(schema)
    except ValueError as error:
        raise InputError(f"The output schema is not valid ({error}); correct it.") from error
    # Providers take only a plain object as a tool's parameters.
    wrapped = schema.get("type") != "object" or any(key in schema for key in _NOT_AT_THE_ROOT)

    async def run(arguments: JsonObject, context: ToolContext) -> ToolOutput:
        return ToolOutput(
            "Accepted.", details=arguments["value"] if wrapped else arguments, _final=True
        )

    description = "Hand in your final result. The task ends only when you call this."
    return Tool(
        "submit",
        description,
        _wrap(schema) if wrapped else schema,
        run,
        listed=True,
        effects=no_effects,
    )


def _wrap(schema: JsonObject) -> JsonObject:
    inner = {key: value for key, value in schema.items() if key not in ("$schema", "$id")}
    dialect = {"$schema": schema["$schema"]} if "$schema" in schema else {}
    properties = {"value": _moved(inner)}
    return {**dialect, "type": "object", "properties": properties, "required": ["value"]}


def _moved(node: Any) -> Any:
    """Make the schema's references to its own parts follow it below `value`."""
    if isinstance(node, list):
        return [_moved(item) for item in node]
    if not isinstance(node, dict):
        return node
    moved = {key: _moved(value) for key, value in node.items()}
    reference = moved.get("$ref")
    if isinstance(reference, str) and (reference == "#" or reference.startswith("#/")):
        moved["$ref"] = f"#/properties/value{reference[1:]}"
    return moved
