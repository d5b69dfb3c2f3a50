"""What the user types, runs and exports. Every value here is made up."""

from pathlib import Path

from dexter.guard import vault
from dexter.guard.masking import marker
from dexter.testing import Call
from tests.support.panes import idle
from tests.support.transcripts import assistant, user, write_session

VALUE = "zq7Xk2<made&up>Wv91Lm4"
MARK = marker("TOKEN")


def test_h10_no_export_history_or_request_holds_a_secret(tui, server, agent_dir):
    vault.record("TOKEN", vault.Entry(VALUE))
    server.script(Call("bash", {"command": "printenv TOKEN > copy", "secrets": ["TOKEN"]}), "Made.")
    pane = tui()
    for text, shown in [
        (f"It is {VALUE}", "Made."),
        (f"!cat copy; echo '{VALUE}' $((40 + 2))", f"{MARK} 42"),
        ("/export out.html", "Wrote"),
    ]:
        pane.send(text)
        pane.wait_for(shown)
        idle(pane)
    assert Path("copy").read_text() == f"{VALUE}\n"
    files = [Path("out.html"), agent_dir / "history.jsonl", *agent_dir.glob("sessions/*/*.jsonl")]
    for data in [*(path.read_text() for path in files), server.requests[-1].body.decode()]:
        assert MARK in data and VALUE[:6] not in data


def test_an_export_masks_a_transcript_that_is_older_than_the_secret(tui, tmp_path):
    old = write_session(tmp_path / "old.jsonl", user(VALUE), assistant(f"I saw {VALUE}."))
    vault.record("TOKEN", vault.Entry(VALUE))
    pane = tui("--session", old)
    for name in ("a.md", "b.html"):
        pane.send(f"/export {name}")
        pane.wait_for(lambda _, name=name: Path(name).exists())
        idle(pane)
        text = Path(name).read_text()
        assert text.count(MARK) == 2 and VALUE[:6] not in text
