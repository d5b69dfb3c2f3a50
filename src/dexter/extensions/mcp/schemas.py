"""Making a tool's schema one that every provider accepts. Its server checks the arguments too, so a
looser schema loses nothing."""

from typing import Any

from dexter.agent.arguments import checker
from dexter.system import jsontext
from dexter.system.jsontext import JsonObject

MAX_SCHEMA_BYTES = 256 * 1024
_UNIONS = ("allOf", "anyOf", "oneOf")
_NOT_AT_THE_ROOT = (*_UNIONS, "$ref", "not", "enum", "const")
_HOLD_SCHEMAS = (*_UNIONS, "items", "prefixItems", "additionalProperties", "not", "then", "else")
_NAME_SCHEMAS = ("properties", "patternProperties", "$defs", "definitions")
_MAX_PARTS = 1000


def normalised(schema: object) -> JsonObject:
    """Raises `ValueError` if that cannot be done."""
    if len(jsontext.encode(schema)) > MAX_SCHEMA_BYTES:
        raise ValueError(f"it is larger than {MAX_SCHEMA_BYTES >> 10} KB")
    if not isinstance(schema, dict) or schema.get("type", "object") != "object":
        raise ValueError("it does not describe an object")
    try:
        properties, required = _Fields(schema).of(schema)
        root = {key: value for key, value in schema.items() if key not in _NOT_AT_THE_ROOT}
        root |= {"type": "object", "properties": properties, "required": required}
        mended: JsonObject = _mended(root)
    except (TypeError, LookupError, AttributeError, RecursionError) as error:
        raise ValueError("it is not a JSON schema") from error
    if not required:
        del mended["required"]
    checker(mended)
    return mended


class _Fields:
    """Those of all the alternatives together. One is required only if it is in each."""

    def __init__(self, root: JsonObject) -> None:
        self._root, self._left = root, _MAX_PARTS

    def of(self, node: JsonObject) -> tuple[JsonObject, list[str]]:
        self._left -= 1
        if self._left < 0:
            raise ValueError("it refers to itself, or has too many parts")
        properties, required = dict(node.get("properties") or {}), list(node.get("required") or ())
        referred = [self._at(node["$ref"])] if "$ref" in node else []
        for more, needed in map(self.of, [*referred, *node.get("allOf", ())]):
            properties, required = more | properties, required + needed
        for kind in ("anyOf", "oneOf"):
            options = [self.of(option) for option in node.get(kind, ())]
            for name in dict.fromkeys(name for fields, _ in options for name in fields):
                forms = {jsontext.dumps(f[name]): f[name] for f, _ in options if name in f}
                first, *others = forms.values()
                properties.setdefault(name, {"anyOf": [first, *others]} if others else first)
            common = (name for _, needed in options[:1] for name in needed)
            required += [name for name in common if all(name in needed for _, needed in options)]
        return properties, list(dict.fromkeys(required))

    def _at(self, reference: str) -> Any:
        node, (start, *steps) = self._root, reference.split("/")
        if start != "#":
            raise ValueError("it refers to another document")
        for step in steps:
            node = node[step.replace("~1", "/").replace("~0", "~")]
        return node


def _mended(node: Any) -> Any:
    if isinstance(node, list):
        return [_mended(item) for item in node]
    if not isinstance(node, dict):
        return node
    mended = node | {key: _mended(node[key]) for key in _HOLD_SCHEMAS if key in node}
    for key in _NAME_SCHEMAS:
        if key in node:
            mended[key] = {name: _mended(one) for name, one in node[key].items()}
    if isinstance(node.get("required"), bool):  # as in draft 3
        del mended["required"]
    kinds = node.get("type")
    if "array" in (kinds if isinstance(kinds, list) else [kinds]):
        mended.setdefault("items", {})
    return mended
