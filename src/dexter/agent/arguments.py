"""A tool's schema, and checking a model's arguments against it."""

import functools
from collections.abc import Callable
from typing import Any

import msgspec
from msgspec import Struct

from dexter.agent.tool import Tool, ToolError
from dexter.ai.messages import ToolSpec
from dexter.system import jsontext
from dexter.system.jsontext import JsonObject
from dexter.system.text import one_line

_MAX_PROBLEMS = 5
_PYTHON_TYPES: dict[str, tuple[type, ...]] = {
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "array": (list,),
    "object": (dict,),
}


def spec_of(tool: Tool) -> ToolSpec:
    shape = tool.parameters
    schema = shape if isinstance(shape, dict) else struct_schema(shape)
    return ToolSpec(tool.name, tool.description, schema)


@functools.cache
def struct_schema(shape: type[Struct]) -> JsonObject:
    """msgspec's schema, with references inlined and without the bytes that tell a model nothing."""
    schema = msgspec.json.schema(shape)
    definitions = schema["$defs"]

    def slim(node: JsonObject, within: tuple[str, ...]) -> JsonObject:
        node = dict(node)
        if reference := node.pop("$ref", None):
            if reference in within:
                return {"type": "object"}  # a type that contains itself
            target = definitions[reference.rpartition("/")[2]]
            own = {key: value for key, value in target.items() if key != "description"}
            return slim(own | node, (*within, reference))
        options = [option for option in node.pop("anyOf", ()) if option != {"type": "null"}]
        if len(options) == 1:
            return slim(options[0] | node, within)
        if options:
            node["anyOf"] = [slim(option, within) for option in options]
        if "prefixItems" in node:
            node["prefixItems"] = [slim(item, within) for item in node["prefixItems"]]
        if "properties" in node:
            node["properties"] = {k: slim(v, within) for k, v in node["properties"].items()}
        for key in ("items", "additionalProperties"):
            if isinstance(node.get(key), dict):
                node[key] = slim(node[key], within)
        idle = {"title", "discriminator"} | {k for k in ("default", "required") if not node.get(k)}
        return {key: value for key, value in node.items() if key not in idle}

    return slim({"$ref": schema["$ref"]}, ())


def checker(schema: JsonObject) -> Callable[[Any], list[str]]:
    """A function that lists a value's problems. Raises ValueError if the schema is invalid."""
    import jsonschema_rs

    try:
        validator = jsonschema_rs.validator_for(schema, offline=True)
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        raise ValueError(one_line(str(error).partition("\n")[0], 300)) from error

    def problems(value: Any) -> list[str]:
        found = zip(validator.iter_errors(value), range(_MAX_PROBLEMS), strict=False)
        return [
            f"{one_line(error.message, 300)} at `/{'/'.join(map(str, error.instance_path))}`"
            for error, _ in found
        ]

    return problems


def normalised(tool: Tool, arguments: JsonObject) -> JsonObject:
    """A copy of the arguments in the form that the tool expects, as far as nothing is lost."""
    prepared = tool.prepare(dict(arguments)) if tool.prepare else arguments
    result: JsonObject = _coerce(prepared, spec_of(tool).parameters)
    return result


def parsed(tool: Tool, arguments: JsonObject) -> object:
    """What `tool.run` takes. Raises `ToolError` with the expected shape."""
    if isinstance(tool.parameters, dict):
        if not (problems := checker(tool.parameters)(arguments)):
            return arguments
    else:
        try:
            return msgspec.convert(arguments, tool.parameters)
        except msgspec.ValidationError as error:
            problems = [str(error)]
    expected = jsontext.dumps(spec_of(tool).parameters)
    raise ToolError(f"Invalid arguments for {tool.name}: {'; '.join(problems)}\nSchema: {expected}")


def unknown(tool: Tool, arguments: JsonObject) -> list[str]:
    """The names that `parsed` drops. A tool with a JSON schema gets every argument."""
    if isinstance(tool.parameters, dict):
        return []
    known = (*tool.parameters.__struct_encode_fields__, tool.parameters.__struct_config__.tag_field)
    return [name for name in arguments if name not in known]


def _coerce(value: Any, schema: Any) -> Any:
    schema = schema if isinstance(schema, dict) else {}
    kind = schema.get("type")
    if isinstance(value, str) and isinstance(kind, str) and kind in _PYTHON_TYPES:
        try:
            read = jsontext.loads(value)
        except ValueError:
            return value
        value = read if type(read) in _PYTHON_TYPES[kind] else value
    if kind == "integer" and isinstance(value, float) and value.is_integer():
        return int(value)
    if isinstance(value, list):
        return [_coerce(item, schema.get("items")) for item in value]
    if isinstance(value, dict):
        fields, required = schema.get("properties", {}), schema.get("required", ())
        return {
            name: _coerce(item, fields.get(name))
            for name, item in value.items()
            if item is not None or name in required or not _excludes_null(fields.get(name))
        }
    return value


def _excludes_null(schema: Any) -> bool:
    """Models write null for an argument that they mean to leave out."""
    kind = schema.get("type") if isinstance(schema, dict) else None
    return isinstance(kind, str) and kind != "null"
