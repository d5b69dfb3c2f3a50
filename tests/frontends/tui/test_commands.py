"""The commands that stay within one session."""

import json

from dexter.testing import Call
from tests.support.command import DEXTER
from tests.support.flows import Held, add_provider, answered, cancel, choose, clear, words
from tests.support.long_work import Worker, summaries
from tests.support.requests import user_texts

FREE = {"input": 0, "output": 0}


def test_help_lists_everything_and_a_mistyped_command_stays_in_the_editor(tui, server):
    pane = tui(rows=60)
    screen = answered(pane, "/help", "Run it without telling")
    names = "help model thinking settings new resume name session tree fork compact copy export"
    assert all(f"/{name} " in screen for name in f"{names} reload hotkeys quit".split())
    answered(pane, "/hotkeys", "alt+up Take queued messages back")
    for typed, said in {
        "/nope x": "no command /nope; see /help",
        "/skill:debuging x": "the nearest is /skill:debugging",
        "/new fix it": "/new takes nothing",
    }.items():
        assert f"› {typed}" in answered(pane, typed, said)
        clear(pane)
    for typed, said in {
        "/model nonesuch": "There is no model 'nonesuch'",
        "/thinking high": "has no thinking levels",
        "/resume nonesuch": "No session id starts with",
        "/resume": "no other session",
        "/tree": "no prompt yet",
        "/fork": "no prompt yet",
        "/compact": "nothing to compact",
        "/copy": "no answer to copy",
        "/copy all": "Write /copy for",
        "/export a.pdf": "ends in .html or .md",
    }.items():
        answered(pane, typed, said)
    server.script("It is a path.")
    answered(pane, "/usr/bin/env fails", "It is a path.")


def test_the_model_and_thinking_change_also_while_the_agent_works(
    tui, server, new_server, agent_dir
):
    other = new_server("From the other.")
    add_provider(
        agent_dir, "other", other, {"id": "deep", "reasoning": True, "contextWindow": 10**5}
    )
    server.script(held := Held(Call("bash", {"command": "true"})))
    pane = tui("start")
    held.reached()
    pane.send("/model")
    cancel(pane, "price unknown")
    pane.send("/model")
    pane.wait_for("other/deep")
    pane.type("dee")
    pane.wait_for(lambda screen: "scripted-anthropic" not in screen)
    pane.press("Enter")
    pane.wait_for("The model is now other/deep.")
    pane.send("/thinking")
    choose(pane, "Thinking", "hig")
    pane.wait_for("other/deep high")
    held.release()
    pane.wait_for("From the other.")
    assert other.requests[0].json["reasoning_effort"] == "high"
    pane.wait_for("unknown")
    answered(pane, "/thinking much", "has the thinking levels off,")
    answered(pane, "/thinking LOW", "Thinking is now low.")
    pane.press("BTab")
    pane.wait_for("other/deep medium")
    assert "other/deep medium" in answered(pane, "/new", "A new session")


def test_a_prompt_waits_for_the_change_of_model_that_was_sent_before_it(
    tui, server, new_server, agent_dir, project
):
    other = new_server("From the other.")
    key = f"!until [ -e {project}/go ]; do sleep 0.05; done; echo slow-key"
    add_provider(agent_dir, "other", other, {"id": "m", "contextWindow": 10**5}, apiKey=key)
    pane = tui()
    pane.send("/model other/m")
    pane.send("private")
    pane.wait_for(": private")
    (project / "go").touch()
    pane.wait_for("From the other.")
    assert not server.requests


def test_a_queued_command_does_not_close_the_session_under_a_dialog(tui, server):
    server.script(held := Held("Done."))
    pane = tui("start")
    held.reached()
    pane.send("/new")
    pane.wait_for("Queued: /new")
    pane.send("/name")
    pane.wait_for("The session's name")
    held.release()
    pane.wait_for("Done.")
    pane.send("the old one")
    assert "the old one ·" not in pane.wait_for(
        lambda s: "A new session" in s and "context 0%" in s
    )
    pane.send("/resume")
    pane.wait_for("› the old one")


def test_a_smaller_window_is_announced_and_compacted_for(tui, server, agent_dir, settings):
    settings(compaction={"keepRecentTokens": 500})
    models = [{"id": id, "contextWindow": n, "cost": FREE} for id, n in [("s", 8000), ("xs", 300)]]
    add_provider(agent_dir, "small", server, *models, {"id": "unpriced", "contextWindow": 10**5})
    server.script(*(f"Part {n}. {'word ' * 3000}End {n}." for n in range(3)))
    server.otherwise = Worker(8000)
    pane = tui("--max-cost", 5, "--model", "scripted/model", "a", "b", "c")
    pane.wait_for("End 2.")
    answered(pane, "/model small/unpriced", "so --max-cost cannot hold")
    assert "scripted/model ·" in answered(pane, "/model small/xs", "leaves no room")
    answered(pane, "/model small/s", "larger than its window of 8,000 tokens")
    assert "Compacted from" in answered(pane, "go on", "done")
    assert server.otherwise.overflows == 0


def test_i10_compact_takes_a_focus_and_can_be_interrupted(tui, server, settings):
    settings(compaction={"keepRecentTokens": 100})
    server.script("word " * 1000, "Short.", held := Held("never seen"), "The notes.", "After.")
    pane = tui("a", "b")
    pane.wait_for("Short.")
    pane.send("/compact")
    held.reached()
    pane.press("Escape")
    pane.wait_for("Interrupted.")
    pane.send("/compact the parser")
    answered(pane, "next", "After.")
    assert b"the parser" in summaries(server)[-1].body
    assert "The notes." in user_texts(server.requests[-1])[0]


def test_settings_are_saved_beside_unknown_ones(tui, server, settings, agent_dir):
    settings(piOnly=1)
    pane = tui()
    pane.send("/settings")
    cancel(pane, "Fold thinking")
    pane.send("/settings")
    choose(pane, "Settings", "theme")
    choose(pane, "follow the terminal\n  ", "light")
    pane.wait_for("Theme: light.")
    pane.send("/settings")
    choose(pane, "Settings", "model at")
    choose(pane, "per million", "anthropic")
    pane.wait_for("Model at the start: scripted-anthropic/model.")
    saved = json.loads((agent_dir / "settings.json").read_text())
    assert (saved["piOnly"], saved["theme"]) == (1, "light")
    tui().wait_for("scripted-anthropic/model")


def test_a_broken_file_leaves_the_session_working(tui, server, agent_dir):
    server.script("One.", "Two.", "Three.", "Four.")
    (agent_dir / "auth.json").write_text("{}")
    pane = tui("zero")
    pane.wait_for("One.")
    for name, answer in [("settings", "Two."), ("models", "Three."), ("auth", "Four.")]:
        path = agent_dir / f"{name}.json"
        good = path.read_text()
        path.write_text("{broken")
        for typed in ["/reload", "/new", *["/settings"] * (name == "settings")]:
            answered(pane, typed, "is not valid JSON")
        answered(pane, name, answer)
        assert path.read_text() == "{broken"
        path.write_text(good)
    assert user_texts(server.requests[-1]) == ["zero", "settings", "models", "auth"]
    add_provider(agent_dir, "added", server, {"id": "fresh", "contextWindow": 10**5})
    answered(pane, "/reload", "Reloaded.")
    answered(pane, "/model fresh", "The model is now added/fresh.")


def test_what_cannot_open_ends_the_start_and_keeps_the_prompt(new_pane, server, agent_dir):
    pane = new_pane(200)
    pane.send(f"{DEXTER} --model nonesuch 'long thought'; echo code=$?")
    assert "There is no model 'nonesuch'" in pane.wait_for("code=2")
    assert "long thought" in (agent_dir / "history.jsonl").read_text()
    (agent_dir / "models.json").write_text("{broken")
    pane.send(f"{DEXTER}; echo again=$?")
    assert "models.json is not valid JSON" in pane.wait_for("again=2")


def test_copy_export_and_session(tui, server, project):
    server.script(answer := "Two:\n\n```sh\nfirst\n```\n\n```py\nsecond <b>\n```")
    pane = tui("show")
    pane.wait_for("second <b>")
    answered(pane, "/copy", "9 lines")
    assert pane.command("show-buffer") == answer
    pane.send("/copy code")
    choose(pane, "Copy", "sec")
    pane.wait_for(lambda _: pane.command("show-buffer") == "second <b>\n")
    answered(pane, "/export 'my notes.md'", "Wrote")
    assert "second <b>" in (project / "my notes.md").read_text()
    (project / "a.html").write_text("mine")
    pane.send("/export a.html")
    choose(pane, "Replace", "")
    answered(pane, "/export", "Wrote")
    assert (project / "a.html").read_text() == "mine"
    assert "second &lt;b&gt;" in next(project.glob("dexter-*.html")).read_text()
    assert "1 prompt, 1 answer, 0 tool calls" in words(answered(pane, "/session", "This run"))
