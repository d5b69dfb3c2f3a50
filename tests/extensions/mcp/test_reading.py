"""Names, schemas and entries, on seeded random input."""

import json
import random
import re
from contextlib import suppress
from pathlib import Path

import pytest

from dexter.agent.arguments import checker
from dexter.extensions.mcp.entry import checked
from dexter.extensions.mcp.names import full_names, prefix_of
from dexter.extensions.mcp.schemas import normalised
from dexter.extensions.mcp.trust import problems
from dexter.runtime.mcp_servers import Declared, find_servers
from dexter.system.errors import InputError


def junk(chance, keys, leaves, depth=3):
    if not depth or chance.random() < 0.3:
        return chance.choice(leaves)
    if chance.random() < 0.3:
        return [junk(chance, keys, leaves, depth - 1) for _ in range(chance.randrange(3))]
    return {key: junk(chance, keys, leaves, depth - 1) for key in chance.sample(keys, 2)}


def test_any_names_become_distinct_ones_that_providers_take():
    chance = random.Random(1)

    def word():
        return "".join(chance.choices("aA_.-é /", k=chance.choice([0, 1, 2, 3, 70])))

    for _ in range(300):
        prefix, names = prefix_of(word()), {word() for _ in range(12)}
        assert prefix.count("__") == 2
        assert not prefix.endswith("___")
        full = full_names(prefix, names)
        assert len({name.lower() for name in full.values()}) == len(names)
        assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) for name in full.values())
        assert all(name.startswith(prefix) for name in full.values())
        assert full == full_names(prefix, sorted(names))


def test_any_schema_becomes_a_plain_object_or_is_refused():
    chance, taken = random.Random(2), 0
    keys = ["type", "properties", "oneOf", "allOf", "anyOf", "$ref", "items", "required", "x"]
    leaves = ["object", "array", "#", "#/x", None, True, 3, {}, {"type": "array"}]
    for _ in range(3000):
        if isinstance(schema := junk(chance, keys, leaves), dict):
            with suppress(ValueError):
                plain, taken = normalised(schema), taken + 1
                assert plain["type"] == "object"
                assert not plain.keys() & {"oneOf", "allOf", "anyOf", "$ref"}
    assert taken > 100


def test_a_merged_schema_takes_what_each_alternative_took():
    def shape(kind, field):
        fields = {"kind": {"const": kind}, field: {"type": "array"}}
        return {"properties": fields, "required": ["kind", field]}

    schema = {"$defs": {"a": shape("a", "x")}, "oneOf": [{"$ref": "#/$defs/a"}, shape("b", "y")]}
    faults = checker(plain := normalised(schema))
    assert faults({"kind": "a", "x": []}) == faults({"kind": "b", "y": [1]}) == []
    assert faults({"kind": "c"})
    assert faults({})
    assert plain["properties"]["y"] == {"type": "array", "items": {}}


def test_any_entry_is_read_or_gives_one_sentence():
    chance, refusals = random.Random(3), []
    keys = ["command", "args", "env", "url", "headers", "type", "timeout", "oauth", "cwd"]
    leaves = ["x", "http://[", "http://h:1/", "${", "${A:-b}", "${B}", "~", "sse", None, -1, True]
    for _ in range(3000):
        if isinstance(entry := junk(chance, keys, leaves, 2), dict):
            try:
                read = checked("s", Declared(entry, Path("f")))
                assert bool(read.command) != bool(read.url)
            except InputError as error:
                refusals.append(str(error))
    assert refusals
    assert all(re.fullmatch(r"The MCP server s in f .+; .+\.", text) for text in refusals)


@pytest.mark.parametrize(
    ("text", "names", "problem"),
    [
        ('\ufeff{\r\n// mine\r\n"mcpServers": {"a": {"command": "x",},}}\r\n\r\n', ["a"], None),
        ("", [], None),
        ('{"mcpServers": {"a": 1, "b": {"command": "x"}}}', ["b"], "a in .* is not an object"),
        ('{"mcpServers": {"a b": {"command": "x"}, "a_b": {}}}', ["a b", "a_b"], "rename one"),
        ('{"mcpServers": {"a": {"disabled": true}}}', ["a"], None),
        ('{"servers": {}}', [], 'needs an object "mcpServers"'),
        ('{"mcpServers": {', [], "is not valid JSON"),
        (json.dumps({"mcpServers": dict.fromkeys(range(201))}), [], "more than 200 servers"),
    ],
    ids=range(8),
)
def test_files_are_read_as_people_save_them(agent_dir, project, text, names, problem):
    (agent_dir / "mcp.json").write_bytes(text.encode())
    found = find_servers(project, None)
    assert list(found.declared) == names
    assert [bool(re.search(problem, said)) for said in problems(found)] == [True] * bool(problem)
