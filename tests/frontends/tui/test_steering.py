"""Steering, the queue, `!commands` and the command line: no text is lost or sent twice."""

import json
import re

from dexter.testing import Call, Failure
from tests.support.flows import IDLE, Held, add_extension, answered, clear, leave
from tests.support.requests import user_texts
from tests.support.waiting import wait_until

STEP = Call("bash", {"command": "true"})
NOTE_INPUTS = """
def setup(api):
    async def note(said):
        with open("inputs", "a") as file:
            print(said.text, file=file)
        if said.text == "slow":
            await asyncio.Event().wait()
        return said.replace(handled=said.text == "mine")
    api.on(hooks.Input, note)
"""


def queue(pane, text):
    pane.type(text)
    pane.press("M-Enter")
    pane.wait_for(f"Queued: {text}")


def steer(pane, text):
    pane.send(text)
    pane.wait_for(f"Steering: {text}")


def test_i5_steering_joins_the_next_request_and_the_queue_follows_in_order(
    tui, server, agent_dir, project, model
):
    add_extension(agent_dir, NOTE_INPUTS)
    (project / "a.txt").write_text("alpha")
    first, last = Held(STEP), Held("Nearly.")
    server.script(first, last, "Steered.", "One done.", "Two done.")
    pane = tui("--model", model, "start")
    first.reached()
    queue(pane, "one")
    steer(pane, "see @a.txt now")
    queue(pane, "two")
    first.release()
    last.reached()
    assert "alpha" in user_texts(server.requests[1])[-1]
    steer(pane, "late")
    steer(pane, "mine")
    last.release()
    pane.wait_for(lambda screen: "Two done." in screen and IDLE in screen)
    assert [user_texts(r)[-1] for r in server.requests[2:]] == ["late", "one", "two"]
    assert len(user_texts(server.requests[-1])) == 5
    heard = (project / "inputs").read_text().splitlines()
    assert heard == ["start", "see @a.txt now", "late", "mine", "one", "two"]


def test_i5_waiting_messages_can_be_edited(tui, server):
    server.script(held := Held("First."), "Second.")
    pane = tui("start")
    held.reached()
    steer(pane, "left")
    queue(pane, "then up")
    pane.press("M-Up")
    pane.wait_for("› left\n\n  then up")
    pane.type("per")
    pane.press("M-Enter")
    pane.wait_for("Queued: left then upper")
    held.release()
    pane.wait_for("Second.")
    assert user_texts(server.requests[-1]) == ["start", "left\n\nthen upper"]


def test_f5_a_failure_a_cap_and_escape_each_return_what_waits(tui, server):
    holds = [Held(Failure(400, "no good")), Held("never seen"), Held(STEP)]
    server.script(*holds)
    pane = tui("--max-turns", 3)
    for held, ending in zip(holds, ["no good", "Interrupted.", "--max-turns 3"], strict=True):
        pane.send("work")
        held.reached()
        steer(pane, "steered")
        queue(pane, "queued")
        pane.type("draft")
        pane.wait_for("› draft")
        pane.press("Escape") if ending == "Interrupted." else held.release()
        pane.wait_for(lambda s, e=ending: e in s and "› steered\n\n  queued\n\n  draft" in s)
        clear(pane)
    assert len(server.requests) == 3
    assert b"steered" not in server.requests[-1].body


def test_f5_a_prompt_that_the_session_has_not_recorded_returns(tui, server, agent_dir, project):
    add_extension(agent_dir, NOTE_INPUTS)
    server.script(held := Held(STEP), "Fine.")
    pane = tui("slow")
    wait_until((project / "inputs").exists)
    queue(pane, "next")
    pane.press("Escape")
    pane.wait_for("› slow\n\n  next")
    clear(pane)

    pane.send("start")
    held.reached()
    steer(pane, "quick")
    steer(pane, "slow")
    held.release()
    wait_until(lambda: (project / "inputs").read_text().endswith("quick\nslow\n"))
    pane.press("Escape")
    pane.wait_for("› quick\n\n  slow")
    clear(pane)
    answered(pane, "end", "Fine.")
    assert user_texts(server.requests[-1]) == ["start", "end"]


def test_a_message_sent_during_other_work_is_heard_once(tui, server, agent_dir, project):
    add_extension(agent_dir, NOTE_INPUTS)
    server.script("Heard.")
    pane = tui("!!until [ -e go ]; do sleep 0.05; done")
    steer(pane, "after it")
    (project / "go").touch()
    pane.wait_for("Heard.")
    assert (project / "inputs").read_text() == "after it\n"


def test_quitting_keeps_what_waits_in_the_history(tui, server, agent_dir):
    server.script(held := Held("never seen"))
    pane = tui("start")
    held.reached()
    queue(pane, "later")
    leave(pane)
    lines = (agent_dir / "history.jsonl").read_text().splitlines()
    assert {"start", "later"} <= {json.loads(line)["text"] for line in lines}


def test_the_model_sees_one_kind_of_shell_command_and_a_paste_is_none(tui, server, project):
    server.script("Seen.")
    pane = tui()
    answered(pane, "!echo shared-$((1+1)); exit 4", "shared-2 [exit code 4]")
    answered(pane, "!!echo private-$((1+1))", "private-2")
    answered(pane, "!", "Put a shell command after")
    pane.send("!echo begun-$((1+1)); sleep 300")
    pane.wait_for("begun-2")
    pane.press("Escape")
    pane.wait_for("Interrupted.")
    pane.paste(pasted := "!touch ran\n" + "line\n" * 20)
    answered(pane, "", "Seen.")
    (told,) = user_texts(server.requests[0])
    assert "exited with 4:\nshared-2" in told
    assert "was cancelled:\nbegun-2" in told
    assert "private" not in told
    assert pasted.strip() in told
    assert not (project / "ran").exists()


def test_files_on_the_command_line_go_with_the_first_prompt_or_alone(tui, server, project):
    (project / "a.txt").write_text("alpha")
    server.script("One.", "Two.", "Alone.")
    tui("@a.txt", "/name mine", "first", "", "second").wait_for("Two.")
    first, second = user_texts(server.requests[1])
    assert (first.endswith("alpha\n</file>\nfirst"), second) == (True, "second")
    tui("@a.txt").wait_for("Alone.")
    assert "alpha" in user_texts(server.requests[2])[0]
    pane = tui("@gone.txt", "read it", "and more", columns=200)
    pane.wait_for(f'› read it @"{project}/gone.txt"\n\n  and more')
    assert len(server.requests) == 3


def test_the_bell_rings_once_the_user_has_been_left_waiting(tui, server, settings, project):
    settings(notifyAfterSeconds=1)
    server.script(held := Held(Call("bash", {"command": "sleep 1.1"})), "Long.", "Short.")
    pane = tui()
    pane.wait_for(IDLE)
    pane.command("pipe-pane", f"cat > {project}/raw")
    pane.send("long")
    queue(pane, "short")
    held.release()
    pane.wait_for("Short.")
    wait_until(lambda: b"\x1b]9;Dexter has finished\x1b\\\a" in (project / "raw").read_bytes())
    pane.send("!sleep 300")
    pane.wait_for(lambda screen: re.search(r" ([2-9]|\d\d)s · esc", screen))
    pane.press("Escape")
    pane.wait_for("Interrupted.")
    answered(pane, "/nothing", "There is no command")
    wait_until(lambda: b"There is no command" in (project / "raw").read_bytes())
    assert (project / "raw").read_bytes().count(b"]9;") == 1
