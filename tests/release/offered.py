"""What Dexter offers today, by the name of the file that pins it.

Each function takes the scripted server, and gives tuples of a subject and its traits.
"""

import ast
import asyncio
import inspect
import json
import os
import textwrap
import typing
from types import SimpleNamespace
from unittest import mock

import msgspec

import dexter as sdk
from dexter.agent.arguments import spec_of
from dexter.autonomy.build.report import Report as BuildReport
from dexter.autonomy.keepalive.report import Report as KeepaliveReport
from dexter.autonomy.schedule.status import Status, Unreadable
from dexter.autonomy.timeline.graph import Timeline
from dexter.autonomy.vortex.report import Report as VortexReport
from dexter.cli import commands, doctor, entry, usage
from dexter.doctor.checks import Line
from dexter.evals.report import Report as EvalReport
from dexter.extensions.kit import FAMILIES
from dexter.frontends.rpc import commands as rpc
from dexter.frontends.tui.commands import BY_NAME
from dexter.frontends.tui.keymap import ACTIONS
from dexter.runtime.settings import Settings
from dexter.swarm.summary import summary
from dexter.system.paths import Place
from scripts import references
from tests.release import pinning, python_api
from tests.support.command import dexter, json_lines
from tests.support.fanouts import fanout
from tests.support.packages import skill_text
from tests.support.repos import write


def command_line(server):
    for parser in commands.parsers().values():
        words = _WORDS[parser._words and parser._words[0]]
        yield parser.prog, *words, *(f"choice={word}" for word in parser.word_choices)
        for action in parser._actions:
            takes = {0: ["switch"], "?": ["switch", "value"]}.get(action.nargs, ["value"])
            repeats = "Append" in type(action).__name__ or "Extend" in type(action).__name__
            choices = [f"choice={choice}" for choice in action.choices or ()]
            need = "required" if action.required else "optional"
            for flag in action.option_strings:
                yield f"{parser.prog} > {flag}", need, *takes, repeats and "repeats", *choices
    for alias, name in commands._ALIASES.items():
        yield f"dexter {alias}", f"means={name}"
    for error in (sdk.DexterError, sdk.InputError, sdk.LimitReached):
        yield f"exit code of {error.__name__}", f"is={error.exit_code}"
    yield "exit code of signal N", f"is={entry.SIGNAL_EXIT}+N"


_WORDS = {
    None: ["words=0"],
    "one": ["words=1"],
    "at most one": ["words=0", "words=1"],
    "at least one": ["words=1", "words=many"],
    "any": ["words=0", "words=1", "words=many"],
}


def configuration(server):
    documented = {row[0].partition(".")[0].removesuffix("[]") for row in references.setting_rows()}
    schema = _schema(Settings)
    fields = schema["$defs"]["Settings"]["properties"]
    for name in fields.keys() - documented:
        del fields[name]
    yield from _described("settings.json", schema)
    yield from ((f"${name}", "read") for name in references.READ_VARIABLES)
    yield from ((f"${name}", "set") for name in references.GIVEN_VARIABLES)
    yield from ((f"keybindings.json > {action}",) for action in ACTIONS)
    yield from ((f"agent folder > {place.value[0]}",) for place in Place)


def protocols(server):
    from dexter.frontends.mcp_server.server import _list
    from dexter.frontends.web.app import ROUTES

    for route in ROUTES:
        yield from _described(f"{route.method} {route.path}", _schema(route.shape))
    for tool in asyncio.run(_list(None, None)).tools:
        yield from _described(f"mcp {tool.name}", tool.input_schema)
    for name, method in vars(rpc.Commands).items():
        if name.startswith("_do_"):
            yield (subject := f"rpc {name.removeprefix('_do_')}",)
            for field, has_default in _taken(method):
                yield f"{subject} > {field}", "optional" if has_default else "required"


def _taken(function):
    """The fields that it takes from its request, also through functions of its module."""
    for node in ast.walk(ast.parse(textwrap.dedent(inspect.getsource(function)))):
        match node:
            case ast.Call(ast.Attribute(attr="take"), [ast.Constant(field), _, *default], named):
                yield field, bool(default or named)
            case ast.Call(ast.Name(name), [ast.Name("request")]) if hasattr(rpc, name):
                yield from _taken(getattr(rpc, name))


def tools(server):
    async def opened():
        async with sdk.open_session() as session:
            await (toolbox := session._parts.toolbox)._gather(FAMILIES)
            return toolbox.enabled, session._parts.commands

    enabled, added = asyncio.run(opened())
    for tool in enabled:
        yield from _described(f"tool {tool.name}", spec_of(tool).parameters)
    yield from ((f"/{name}",) for name in (*BY_NAME, *added))


def reports(server):
    """From its type where a report has one, and else from the command's output."""
    shapes = {
        "build --json": BuildReport,
        "keepalive --json": KeepaliveReport,
        "vortex --json": VortexReport,
        "timeline --json": Timeline,
        "eval --json": EvalReport,
        "keepalive status --json > repositories": Status,
        "keepalive status --json > unreadable": Unreadable,
        "doctor --json > findings": Line,
    }
    for subject, shape in shapes.items():
        yield from _described(subject, _schema(shape), given=False)
    for shape in typing.get_args(sdk.events.Event):
        if shape is not sdk.events.Notice:
            subject = f"--mode json {shape.__struct_config__.tag}"
            yield from _described(subject, _schema(shape), given=False, depth=1)
    for name in ("AssistantMessage", "ToolResultMessage", "UserMessage"):
        yield from _described(f"--mode json {name}", _schema(getattr(sdk.messages, name)), False)
    server.script("Fine.")
    yield from _printed("fanout --json", fanout(["Look."])[1])
    noted = SimpleNamespace(
        task=sdk.Task("Look."), result=sdk.Result(status="done", notes=("A note.",))
    )
    yield from _printed("fanout --json > tasks", summary(noted))
    write("kit/skills/one/SKILL.md", skill_text("one"))
    Place.SETTINGS.path.write_text(json.dumps({"packages": [os.path.abspath("kit")]}))
    for words in ("list", "skills", "keepalive status --all"):
        printed = json_lines(dexter(*words.split(), "--json").stdout)[0]
        yield from _printed(f"{words.removesuffix(' --all')} --json", printed)
    spent = json.loads(dexter("usage", "--json").stdout)
    for group in spent.keys() - {"version", "total"}:
        spent[group] = list(spent[group].values())
    yield from _printed("usage --json", spent)
    yield from _printed("usage --json > cacheMisses", usage._miss_fields(sdk.Spend()))
    yield from _printed("doctor --json", _doctor_without_checks())


def _doctor_without_checks():
    lines = []
    with mock.patch.object(doctor, "examine"):
        doctor.main(["--json"], SimpleNamespace(print=lines.append))
    return json.loads(lines[0])


def _printed(subject, value):
    yield (subject,)
    for item in value if isinstance(value, list) else [value]:
        for name, inner in item.items() if isinstance(item, dict) else ():
            yield from _printed(f"{subject} > {name}", inner)


def _schema(shape):
    return msgspec.json.schema(shape, schema_hook=lambda kind: {"type": "string"})


def _described(subject, schema, given=True, depth=6, definitions=None):
    """Of a JSON schema. Only what is `given` to Dexter can be required."""
    definitions = definitions or schema.get("$defs")
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]]
    kinds = schema.get("type", [])
    yield subject, *(f"type={kind}" for kind in ([kinds] if isinstance(kinds, str) else kinds))
    yield subject, *(f"choice={str(value).replace(' ', '_')}" for value in schema.get("enum", ()))
    inner = (schema.get("items"), schema.get("additionalProperties"), *schema.get("anyOf", ()))
    for part in (part for part in inner if isinstance(part, dict)):
        yield from _described(subject, part, given, depth, definitions)
    for name, field in schema.get("properties", {}).items() if depth else ():
        need = "required" if name in schema.get("required", ()) else "optional"
        yield f"{subject} > {name}", given and need
        yield from _described(f"{subject} > {name}", field, given, depth - 1, definitions)


AREAS = {
    "python": lambda server: python_api.facts(),
    "command_line": command_line,
    "configuration": configuration,
    "protocols": protocols,
    "tools": tools,
    "reports": reports,
}
_found = {}


def offered(area, server):
    if area not in _found:
        _found[area] = pinning.gathered(AREAS[area](server))
    return _found[area]
