"""Moving between sessions and within them."""

import json
import os
import subprocess

import pytest

from dexter.testing import Reply, ScriptedServer
from scripts.peers import PI_OFFLINE
from tests.support import peers
from tests.support.command import DEXTER
from tests.support.flows import add_provider, answered, cancel, choose, clear, leave, words
from tests.support.requests import user_texts
from tests.support.transcripts import assistant, session_files, user, write_session

KEY = "sk-only-for-one-provider"


def sent_by_pi(path, tmp_path):
    with ScriptedServer("From pi.") as server:
        server.install(tmp_path / "home" / ".pi" / "agent")
        argv = [peers.program("pi"), "--session", path, "-p", "in pi"]
        env = os.environ | PI_OFFLINE
        subprocess.run(argv, env=env, input=b"", capture_output=True, timeout=100, check=True)
    return user_texts(server.requests[0])


def test_names_branches_and_forks_survive_a_restart_and_open_in_pi(
    tui, server, agent_dir, tmp_path
):
    server.script("A1.", "B1.", "C1.", "D1.", "E1.", "F1.")
    pane = tui("apples", "bread")
    pane.wait_for("B1.")
    answered(pane, "/name Shopping", "The session is named Shopping.")
    pane.send("/tree")
    cancel(pane, "Go to a point")
    pane.send("/tree")
    choose(pane, "Go to a point", "bread")
    pane.wait_for(lambda screen: "› bread" in screen.partition("Moved within")[2])
    answered(pane, " rolls", "C1.")
    assert user_texts(server.requests[-1]) == ["apples", "bread rolls"]
    pane.send("/tree")
    assert "├ you: bread rolls" in pane.wait_for("other branch")
    pane.send("B1.")
    pane.wait_for(lambda screen: "cancels" not in screen)
    leave(pane)

    pane = tui("-c", "dates")
    assert "Shopping ·" in pane.wait_for("D1.")
    assert user_texts(server.requests[-1]) == ["apples", "bread", "dates"]
    (original,) = session_files(agent_dir)
    before = original.read_bytes()
    pane.send("/fork")
    choose(pane, "Fork from", "bread")
    pane.wait_for(lambda screen: "› bread" in screen.partition("Forked into")[2])
    answered(pane, " crumbs", "E1.")
    leave(pane)
    assert original.read_bytes() == before

    pane.run(DEXTER, "-r", "figs")
    choose(pane, "Resume a session", "fork")
    pane.wait_for("F1.")
    leave(pane)
    forked = ["apples", "bread crumbs", "figs"]
    assert user_texts(server.requests[-1]) == forked
    (fork,) = set(session_files(agent_dir)) - {original}
    assert sent_by_pi(fork, tmp_path) == [*forked, "in pi"]
    assert sent_by_pi(original, tmp_path) == ["apples", "bread", "dates", "in pi"]


def test_resume_filters_and_goes_on_in_the_sessions_own_directory(tui, server, agent_dir, tmp_path):
    server.script("Old answer.", "New answer.", "Again.")
    pane = tui("old topic")
    pane.wait_for("Old answer.")
    (old,) = session_files(agent_dir)
    answered(pane, f"/resume {old}", "the one that is open")
    answered(pane, "/new", "A new session")
    answered(pane, "new topic", "New answer.")
    assert user_texts(server.requests[-1]) == ["new topic"]
    pane.send("/resume")
    pane.wait_for("Resume a session")
    pane.type("zzz")
    pane.wait_for("Nothing matches.")
    pane.press("Enter", "C-u")
    answered(pane, "old", "Resumed.")
    answered(pane, "more", "Again.")
    assert user_texts(server.requests[-1]) == ["old topic", "more"]

    (elsewhere := tmp_path / "elsewhere").mkdir()
    gone = {"type": "model_change", "provider": "scripted", "modelId": "mod"}
    path = write_session(
        tmp_path / "s.jsonl", user("hi"), assistant("Ho."), gone, cwd=str(elsewhere)
    )
    answered(pane, f"/resume {path}", "own model cannot be used, so it goes on with scripted/model")
    answered(pane, "!touch here; echo $((6*7))x", "42x")
    assert (elsewhere / "here").exists()


def test_cancelling_the_first_list_keeps_the_prompt_unsent(tui, server):
    server.script("Old answer.")
    pane = tui("old topic")
    pane.wait_for("Old answer.")
    leave(pane)
    pane.run(DEXTER, "-r", "go on with it")
    cancel(pane, "Resume a session")
    pane.wait_for(lambda s: "context 0%" in s and "› go on with it" in s and "interrupts" not in s)
    assert len(server.requests) == 1


def test_with_no_session_the_commands_work_and_nothing_is_saved(tui, server, agent_dir):
    server.script("A1.", "B1.", "C1.")
    pane = tui("--no-session", "apples", "bread")
    pane.wait_for("B1.")
    answered(pane, "/name Quiet", "named Quiet")
    answered(pane, "/fork", "use /tree")
    pane.send("/tree")
    choose(pane, "Go to a point", "A1")
    answered(pane, "/reload", "Reloaded.")
    answered(pane, "cheese", "C1.")
    assert user_texts(server.requests[-1]) == ["apples", "cheese"]
    answered(pane, "/session", "File not saved")
    answered(pane, "/new", "A new session")
    leave(pane)
    assert not session_files(agent_dir)
    assert not (agent_dir / "history.jsonl").exists()


@pytest.mark.parametrize("cap", ["--max-turns=1", "--max-tokens=20000", "--max-cost=0.06"])
@pytest.mark.sampled(1)
def test_no_command_lifts_a_cap(tui, server, cap):
    server.script(Reply("Costly.", input_tokens=19_900))
    pane, flag = tui(cap, "first"), cap.partition("=")[0]
    pane.wait_for("Costly.")
    for command, choice in [
        ("/reload", ""),
        ("/fork", "first"),
        ("/new", ""),
        ("/resume", "first"),
    ]:
        pane.send(command)
        if choice:
            choose(pane, "Type to filter", choice)
        if command == "/fork":
            pane.wait_for(lambda screen: "› first" in screen.partition("Forked into")[2])
            clear(pane)
        answered(pane, "more", flag)
    assert len(server.requests) == 1


def test_the_key_of_the_command_line_serves_its_provider_and_no_other(
    tui, server, new_server, agent_dir
):
    server.otherwise = "Elsewhere."
    own, router = new_server(otherwise="At home."), new_server(otherwise="Routed.")
    add_provider(agent_dir, "own", own, {"id": "m", "contextWindow": 10**5}, env=["OWN_KEY"])
    add_provider(agent_dir, "router", router, {"id": "own/m", "contextWindow": 10**5})
    pane = tui("--model", "own/m", "--api-key", KEY)
    for command, reply in [
        ("/new", "At home."),
        ("/model scripted/model", "Elsewhere."),
        ("/reload", "Elsewhere."),
        ("/new", "Elsewhere."),
        ("/model own/m", "At home."),
    ]:
        pane.send(command)
        answered(pane, "hello", reply)
    models = json.loads((agent_dir / "models.json").read_text())
    del models["providers"]["own"]
    (agent_dir / "models.json").write_text(json.dumps(models))
    answered(pane, "/reload", "own/m is not available")
    pane.send("/model router/own/m")
    answered(pane, "hello", "Routed.")
    assert {request.headers["authorization"] for request in own.requests} == {f"Bearer {KEY}"}
    assert KEY not in str([request.headers for request in server.requests + router.requests])
    assert KEY not in words(pane.everything()).partition("shows the way around")[2]
    assert not [p for p in agent_dir.rglob("*") if p.is_file() and KEY.encode() in p.read_bytes()]
