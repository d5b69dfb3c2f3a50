"""The docs' generated parts are current, their links lead somewhere and their examples run."""

import re
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest

import dexter
from dexter import Options, Task, events, hooks
from dexter.ai.providers import Providers
from dexter.extensions.mcp.entry import Entry, UnsetVariable, each_checked
from dexter.runtime.mcp_servers import find_servers
from dexter.runtime.settings import Settings, load_settings
from dexter.system.documents import parse_document
from dexter.system.paths import Place
from dexter.testing import Call, Reply
from scripts import docs, references
from scripts.peers import ROOT
from tests.support.command_lines import invocations, refusal
from tests.support.requests import tool_results, user_texts


def page(name):
    return (ROOT / "docs" / name).read_text()


def name_of(path):
    return str(path.relative_to(ROOT))


def examples(name):
    return re.findall(r"```python\n(.*?)```", page(name), re.DOTALL)


def blocks(language):
    """Of all pages, with the name of each one's page."""
    fenced = rf"^```(?:{language})\n(.*?)^```"
    texts = {name_of(path): path.read_text() for path in docs.pages()}
    return [(n, b) for n, text in texts.items() for b in re.findall(fenced, text, re.S | re.M)]


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True)


@pytest.mark.parametrize("path", docs.pages(), ids=name_of)
def test_a_page_is_current_and_its_links_lead_somewhere(path):
    text = path.read_text()
    assert docs.regenerated(text) == text, "run `make docs`"
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        linked = path.parent / target if target else path
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]
    assert path.name == "README.md" or f"({name_of(path)})" in (ROOT / "README.md").read_text()


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("sdk.md", [name for name in Options.__struct_fields__ if name[0] != "_"]),
        ("extensions.md", [name for name in hooks.__all__ if name != "Hook"]),
        ("extensions.md", [name for name in vars(dexter.ExtensionAPI) if name[0] != "_"]),
        ("sdk.md", [name for name in vars(dexter.Session) if name[0] != "_"]),
    ],
)
def test_a_reference_names_everything(name, words):
    assert [word for word in words if not re.search(rf"`(await )?{word}\b", page(name))] == []


def test_every_command_in_a_shell_block_parses():
    for made_by_a_guide in ("kit/prompts", "kit/skills"):
        (Path.home() / made_by_a_guide).mkdir(parents=True)
    shown = [words for _, block in blocks("sh|bash|shell") for words in invocations(block)]
    assert len(shown) > 50
    assert [(words, fault) for words in shown if (fault := refusal(words))] == []


def settings_load(document):
    load_settings()
    nested = {f"{k}.{n}" for k, v in document.items() if isinstance(v, dict) for n in v}
    unknown = {*document, *nested} - {name for name, *_ in references.setting_rows()}
    assert {name for name in unknown if not name.startswith("thinkingBudgets.")} == set()


def models_load(document):
    providers = Providers({})
    for name, row in document["providers"].items():
        listed = providers.listed(name)
        for model in row.get("models", ()):
            if model.get("type", "chat") == "chat":
                assert providers.build(name, listed[model["id"]]).id == model["id"]


def servers_load(document):
    declared = find_servers(Path.cwd(), None).declared
    assert declared.keys() == document["mcpServers"].keys()
    for _, entry in each_checked(declared):
        assert isinstance(entry, Entry) or isinstance(entry.__cause__, UnsetVariable), entry


@pytest.mark.parametrize(
    ("place", "keys", "load"),
    [
        (Place.SETTINGS, [f.encode_name for f in msgspec.structs.fields(Settings)], settings_load),
        (Place.MODELS, ["providers"], models_load),
        (Place.MCP, ["mcpServers"], servers_load),
    ],
    ids=["settings", "models", "mcp"],
)
def test_every_configuration_in_a_json_block_loads(place, keys, load):
    opening = re.compile(rf'\{{\s*(//.*\s*)*"({"|".join(keys)})"')
    shown = [(name, block) for name, block in blocks("jsonc?") if opening.match(block)]
    assert len(shown) >= 2
    for name, block in shown:
        place.path.write_text(block)
        load(parse_document(block, name, dict))


def test_each_variable_in_the_source_is_listed_or_private():
    source = "".join(path.read_text() for path in (ROOT / "src/dexter").rglob("*.py"))
    private = {"DEXTER_SOURCE", "DEXTER_KEYCHAIN_VALUE", "DEXTER_DRIVER_NODE", "DEXTER_HARBOR_KEY"}
    listed = {*references.READ_VARIABLES, *references.GIVEN_VARIABLES}
    assert set(re.findall(r"\bDEXTER_[A-Z][A-Z_]*", source)) == listed | private


def test_the_sdk_examples_run(server):
    task, conversation, test = examples("sdk.md")
    server.script(Call("submit", {"count": 3}), Call("ls"), "MIT.", "Yes.")
    assert python("-c", task).stdout.startswith("done {'count': 3} 0.00")
    assert python("-c", conversation).stdout == "running ls\nYes.\n"
    Path("test_example.py").write_text(test)
    assert "1 passed" in python("-m", "pytest", "--basetemp=temporary").stdout


async def test_the_extension_examples_work(server, agent_dir):
    (agent_dir / "extensions").mkdir()
    for number, source in enumerate(examples("extensions.md")):
        (agent_dir / "extensions" / f"example{number}.py").write_text(source)
    Path("a.txt").write_text("one two three")
    calls = [
        Call("count_words", {"path": "a.txt"}),
        Call("write", {"path": "a.lock", "content": ""}),
    ]
    server.script(Reply(calls=calls), "Fine.")
    heard = []
    assert (await dexter.run(Task("/review"), heard.append)).answer == "Fine."
    assert not any(isinstance(event, events.Notice) for event in heard)
    assert user_texts(server.requests[0])[0].startswith("Review this change:")
    counted, blocked = tool_results(server.requests[1])
    assert (counted, "Lock files are generated" in blocked) == ("3 words", True)
