"""From no model to a working prompt."""

import json

import pytest

from dexter.extensions.local import starter
from dexter.testing import Failure
from tests.support import tiny_model
from tests.support.command import DEXTER
from tests.support.flows import IDLE, add_provider, answered, cancel, choose, leave
from tests.support.local_models import hub  # noqa: F401
from tests.support.requests import user_texts
from tests.support.transcripts import entries, session_files

# ruff: noqa: F811

GUIDE = "Dexter needs a model"
WRONG, RIGHT = "sk-wrong-0123456789", "sk-right-9876543210"


@pytest.fixture
def guide(new_pane, agent_dir):
    def start(*arguments):
        pane = new_pane(100)
        pane.run(DEXTER, *arguments)
        pane.wait_for(GUIDE)
        return pane

    yield start
    assert not (agent_dir / "debug.log").exists()


def enter_key(pane, key):
    choose(pane, "Provider", "deepseek")
    pane.wait_for("Key for DeepSeek")
    pane.paste(f"{key}\n")
    pane.wait_for("•" * len(key))
    pane.press("Enter")


def test_a_key_is_entered_refused_and_replaced_without_being_shown(guide, new_server, agent_dir):
    server = new_server(Failure(401, f"Incorrect key {WRONG}"), "It works.", "Still works.")
    add_provider(agent_dir, "deepseek", server)
    pane = guide("hello")
    pane.command("pipe-pane", f"cat > {agent_dir}/raw")
    pane.send("key")
    enter_key(pane, "export KEY=x")
    pane.wait_for("paste the key alone")
    choose(pane, GUIDE, "key")
    enter_key(pane, WRONG)
    pane.wait_for(
        lambda screen: "Incorrect key [dexter-masked:provider-key]" in screen and IDLE in screen
    )
    pane.send("/model")
    choose(pane, "Model", "add a prov")
    enter_key(pane, RIGHT)
    answered(pane, "go on", "It works.")
    answered(pane, "!cat ~/.dexter/agent/auth.json", '"[dexter-masked:provider-key]"')
    leave(pane)
    pane.run(DEXTER, "again")
    pane.wait_for("Still works.")
    keys = [request.headers["authorization"] for request in server.requests]
    assert keys == [f"Bearer {key}" for key in (WRONG, RIGHT, RIGHT)]
    assert str(user_texts(server.requests[1])).count("hello") == 1
    files = [path for path in agent_dir.rglob("*") if path.is_file()]
    holders = [
        p.name for p in files if b"sk-wrong" in p.read_bytes() or b"sk-right" in p.read_bytes()
    ]
    assert holders == ["auth.json"]
    assert (agent_dir / "auth.json").stat().st_mode & 0o777 == 0o600


def test_an_entered_key_replaces_that_of_the_command_line(tui, server, agent_dir):
    server.script("One.", "Two.")
    add_provider(agent_dir, "deepseek", server)
    pane = tui("--model", "deepseek", "--api-key", WRONG)
    pane.send("/model")
    choose(pane, "Model", "add a prov")
    enter_key(pane, RIGHT)
    answered(pane, "one", "One.")
    pane.send("/new")
    answered(pane, "two", "Two.")
    assert {request.headers["authorization"] for request in server.requests} == {f"Bearer {RIGHT}"}


def test_a_local_server_is_saved_only_once_it_answers(guide, new_server, agent_dir, dead_url):
    server = new_server("It works.", "Still works.")
    server.pages["/v1/models"] = {
        "data": [{"id": n, "max_model_len": 50_000} for n in ("a", "qwen")]
    }
    pane = guide()
    for address, said in [(dead_url, "No server lists a model at"), ("a:b:c", "not an address")]:
        choose(pane, GUIDE, "local")
        choose(pane, "port or address", address)
        pane.wait_for(said)
    assert not (agent_dir / "models.json").exists()
    choose(pane, GUIDE, "local")
    choose(pane, "port or address", server.url.rpartition(":")[2])
    choose(pane, "What does this server cost?", "Paid")
    choose(pane, "own-server/qwen", "qwen")
    pane.wait_for("cost unknown")
    pane.wait_for("Ready, with own-server/qwen.")
    assert "of 50k" in answered(pane, "hello", "It works.")
    leave(pane)
    pane.run(DEXTER, "again")
    pane.wait_for("Still works.")
    assert [request.json["model"] for request in server.requests] == ["qwen", "qwen"]


def test_the_starter_model_is_fetched_and_answers(guide, hub, agent_dir):
    terse = {"local": {"modelOverrides": {"starter": {"maxTokens": 2}}}}
    (agent_dir / "models.json").write_text(json.dumps({"providers": terse}))
    pane = guide("hello")
    pane.send("starter")
    pane.wait_for(lambda screen: GUIDE in screen.partition("only a taste:")[2])
    hub.repos[starter.REPO] = tiny_model.checkpoint()
    pane.send("starter")
    pane.wait_for(lambda s: "Ready, with local/starter." in pane.everything() and IDLE in s)
    messages = [entry["message"] for entry in entries(session_files(agent_dir)[0], "message")]
    reply = next(message for message in messages if message["role"] == "assistant")
    assert (reply["model"], reply["usage"]["output"] > 0) == ("starter", True)
    assert not (agent_dir / "settings.json").exists()


def test_leaving_the_guide_keeps_the_prompt_and_changes_nothing(guide, agent_dir):
    pane = guide("hello")
    pane.send("key")
    pane.wait_for("Provider")
    pane.press("Escape")
    cancel(pane, GUIDE)
    pane.wait_for(lambda screen: "no model yet" in screen and "› hello" in screen)
    pane.press("Enter")
    cancel(pane, GUIDE)
    pane.wait_for(lambda screen: screen.count("no model yet") == 2 and "› hello" in screen)
    pane.press("C-u")
    answered(pane, "/help", "Show the commands")
    pane.send("/model")
    cancel(pane, GUIDE)
    leave(pane)
    assert not list(agent_dir.glob("*.json"))
    assert not session_files(agent_dir)
