"""The docs' generated parts are current, their links lead somewhere and their examples run."""

import re
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest

import dexter
from dexter import Options, Task, events, hooks
from dexter.runtime.settings import Settings
from dexter.testing import Call, Reply
from scripts import docs
from scripts.peers import ROOT
from tests.support.requests import tool_results, user_texts

SETTINGS = [f.encode_name for f in msgspec.structs.fields(Settings) if f.name != "project_packages"]


def page(name):
    return (ROOT / "docs" / name).read_text()


def examples(name):
    return re.findall(r"```python\n(.*?)```", page(name), re.DOTALL)


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True)


@pytest.mark.parametrize("path", docs.pages(), ids=lambda path: path.name)
def test_a_page_is_current_and_its_links_lead_somewhere(path):
    text = path.read_text()
    assert docs.regenerated(text) == text, "run `make docs`"
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        linked = path.parent / target if target else path
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]
    assert path.name == "README.md" or path.name in (ROOT / "README.md").read_text()


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("files.md", SETTINGS),
        ("sdk.md", [name for name in Options.__struct_fields__ if name[0] != "_"]),
        ("extensions.md", [name for name in hooks.__all__ if name != "Hook"]),
        ("extensions.md", [name for name in vars(dexter.ExtensionAPI) if name[0] != "_"]),
        ("sdk.md", [name for name in vars(dexter.Session) if name[0] != "_"]),
    ],
)
def test_a_reference_names_everything(name, words):
    assert [word for word in words if not re.search(rf"`(await )?{word}\b", page(name))] == []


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
