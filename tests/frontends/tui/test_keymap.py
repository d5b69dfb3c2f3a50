import json

import pytest

from dexter.frontends.tui.keymap import ACTIONS, load_keymap
from tests.support.panes import idle
from tests.support.requests import user_texts


@pytest.fixture
def load(agent_dir):
    """A function from the file's content to the keys of each action, and the warnings."""

    def read(content):
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        (agent_dir / "keybindings.json").write_bytes(data)
        warnings = []
        return load_keymap(warnings.append).keys, warnings

    return read


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("Ctrl+Shift+K", "shift+ctrl+k"),
        ("control + k", "ctrl+k"),
        ("ctrl-k", "ctrl+k"),
        ("ctrl++", "ctrl++"),
        ("ctrl+-", "ctrl+-"),
        ("cmd+Return", "super+enter"),
        ("pageUp", "pageup"),
        ("F2", "f2"),
    ],
)
def test_a_key_may_be_spelled_as_people_do(load, written, meant):
    keys, warnings = load({"app.tools.expand": written})
    assert (keys["app.tools.expand"], warnings) == ([meant], [])


def test_a_file_from_pi_loads_with_comments_old_names_and_foreign_actions(load):
    text = """\ufeff{"$schema": "x", // mine\r
    "expandTools": ["f2", "f3",], "tui.altScreen.pageUp": [], "app.suspend": [],}"""
    keys, warnings = load(text.encode())
    assert (keys["app.tools.expand"], keys["app.suspend"], warnings) == (["f2", "f3"], [], [])


def test_a_key_loses_its_default_meaning_only_when_it_gets_a_new_one(load):
    defaults = load({})[0]
    assert load({"app.exit": "ctrl+d"})[0] == defaults
    keys, _ = load({"app.model.select": "ctrl+p"})
    assert (keys["tui.editor.historyPrevious"], keys["tui.select.up"]) == ([], ["up", "ctrl+p"])


@pytest.mark.parametrize("wrong", ["hyper+k", "ctrl+", "", 5, None, ["f2", {}], "?", "shift+a"])
def test_a_key_that_cannot_work_is_named_and_the_default_stays(load, wrong):
    keys, [warning] = load({"app.clear": wrong, "app.exit": "f4"})
    assert "app.clear keeps its keys" in warning
    assert (keys["app.clear"], keys["app.exit"]) == (["ctrl+c"], ["f4"])


def test_a_broken_file_gives_a_warning_and_the_defaults(load):
    keys, [warning] = load(b"{")
    assert "keybindings.json is not valid JSON" in warning
    assert keys.keys() == ACTIONS.keys()


def test_bindings_apply_in_the_terminal_and_change_on_reload(tui, server, load):
    load({"tui.input.newLine": "enter", "tui.input.submit": "ctrl+s"})
    server.script("First.", "Second.")
    pane = tui()
    pane.type("a\rb\x13")
    pane.wait_for("First.")
    idle(pane)
    load({"app.tools.expand": "f2"})
    pane.type("/reload\x13")
    pane.wait_for("Reloaded")
    pane.send("c")
    pane.wait_for("Second.")
    pane.press("F2")
    pane.wait_for(" closes · ")
    assert user_texts(server.requests[-1]) == ["a\nb", "c"]
