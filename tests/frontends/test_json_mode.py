import itertools
import os
import subprocess

import pytest

from dexter.testing import Call, Failure, Reply, ScriptedServer
from scripts.peers import PI_OFFLINE
from tests.support import peers
from tests.support.command import dexter, json_lines, start

SCRIPT = (Reply("Looking.", [Call("bash", {"command": "true"})], thinking="Hm."), "a\u2028b")


def shapes(lines):
    """Each kind of event in order, with the names of its fields."""
    found = []
    for event in lines:
        inner = event.get("assistantMessageEvent") or event.get("message") or {}
        kind = event["type"], inner.get("type") or inner.get("role")
        if kind[0] != "tool_execution_update":  # their number depends on timing
            found.append((kind, set(event), set(inner)))
    return [next(group) for _, group in itertools.groupby(found, lambda shape: shape[0])]


def test_events_have_the_order_and_fields_of_pis(server, agent_dir):
    arguments = ["--mode", "json", "--model", "scripted-anthropic/model", "-p", "hi"]
    server.script(*SCRIPT)
    ours = shapes(json_lines(dexter(*arguments).stdout))
    with ScriptedServer(*SCRIPT) as for_pi:
        for_pi.install(agent_dir.parents[1] / ".pi" / "agent")
        command, env = [peers.program("pi"), *arguments], os.environ | PI_OFFLINE
        theirs = shapes(json_lines(subprocess.check_output(command, env=env, input=b"").decode()))
    assert [kind for kind, *_ in ours] == [kind for kind, *_ in theirs]
    optional = {"responseId", "thinkingLevel", "durationMs", "details"}
    for (kind, fields, inner), (_, pi_fields, pi_inner) in zip(ours, theirs, strict=True):
        assert fields >= pi_fields, kind
        assert inner >= pi_inner - optional, kind


def test_deltas_add_up_to_the_message_and_stderr_stays_empty(server, model):
    server.script(Reply("Hello, wörld\u2028again", piece_chars=3))
    done = dexter("--mode", "json", "--model", model, "hi")
    header, *lines = json_lines(done.stdout)
    assert (header["type"], header["version"], done.stderr) == ("session", 3, "")
    deltas = [line["assistantMessageEvent"] for line in lines if line["type"] == "message_update"]
    assert "".join(delta.get("delta", "") for delta in deltas) == "Hello, wörld\u2028again"
    assert lines[-1] == {"type": "agent_settled", "aborted": False, "status": "done"}


@pytest.mark.parametrize(
    ("flags", "code", "status"), [([], 1, "failed"), (["--max-tokens", "5"], 3, "limit")]
)
def test_the_last_event_and_the_exit_code_tell_the_outcome(server, flags, code, status):
    server.script(Failure(400, "no"))
    done = dexter("--mode", "json", "hi", *flags)
    last = json_lines(done.stdout)[-1]
    assert (done.returncode, last["type"], last["status"]) == (code, "agent_settled", status)
    assert last["error"] in done.stderr


def test_the_run_stops_when_its_reader_leaves(server):
    def leave(request):
        process.stdout.close()
        return Call("bash", {"command": "touch ran"})

    server.script(leave)
    with start("--mode", "json", "hi") as process:
        assert process.wait() == 141
        assert process.stderr.read() == b""
    assert len(server.requests) == 1


def test_a_commands_answer_is_a_message_and_it_settles(server, project):
    (project / "e.py").write_text("def setup(api): api.register_command('hi', str.upper)")
    *_, message, last = json_lines(dexter("--mode", "json", "-e", "e.py", "/hi there").stdout)
    assert (message["message"]["content"], last["status"]) == ("THERE", "done")
