"""The bundled skills name only skills, commands and arguments that exist."""

import json
import re

import msgspec
import pytest

from dexter.extensions.learning import GraphArguments
from dexter.extensions.skills.catalog import BUNDLED
from dexter.extensions.vortex import Arguments
from dexter.system.frontmatter import read_frontmatter
from tests.support.command import dexter
from tests.support.repos import write
from tests.support.sessions import fresh

TEXTS = {path.parent.name: path.read_text() for path in BUNDLED.glob("*/SKILL.md")}
ALL = "\n".join(TEXTS.values())


async def test_each_loads_is_listed_and_names_only_others_that_exist(server):
    prompt, told = await fresh(server)
    assert len(TEXTS) >= 12 and not told
    for name, text in TEXTS.items():
        fields = read_frontmatter(BUNDLED / name / "SKILL.md", dict)[0]
        assert fields["name"] == name and name in prompt
        named = [*fields.get("related_skills", ()), *re.findall(r"skill\s`([\w-]+)`", text)]
        assert set(named) <= TEXTS.keys()


def test_the_commands_have_the_flags_that_are_shown():
    shown = re.findall(r"^ *dexter ([a-z]+) (.*)", ALL, re.MULTILINE)
    assert len(shown) >= 3
    for command, rest in shown:
        known = dexter(command, "--help").stdout
        assert [flag for flag in re.findall(r" (--[\w-]+)", f" {rest}") if flag not in known] == []


@pytest.mark.parametrize(
    ("tool", "shape"), [("vortex", Arguments), ("learning_graph", GraphArguments)]
)
def test_the_calls_fit_their_tools(tool, shape):
    (call,) = map(json.loads, re.findall(rf"```json {tool}\n(.*?)```", ALL, re.DOTALL))
    assert call.keys() <= msgspec.to_builtins(msgspec.convert(call, shape)).keys()


async def test_the_extension_that_is_shown_loads(server):
    sources = re.findall(r"```python\n(.*?)```", TEXTS["extending-dexter"], re.DOTALL)
    assert (await fresh(server, extensions=[write("shown.py", sources[0])]))[1] == ""
