"""`dexter acp` as a process: with a real client, and with raw lines."""

import json
import random
import signal
import subprocess

import pytest

from dexter.frontends.stdio import MAX_LINE_BYTES
from dexter.system.paths import Place
from dexter.testing import Call
from tests.support import peers
from tests.support.command import DEXTER, dexter, json_lines, start
from tests.support.waiting import wait_until

NOISY = """
import os, sys
def setup(api):
    print("noise"); os.write(1, b"noise"); sys.stdin.read()
"""
STRANGERS = {
    ".dexter/extensions/theirs.py": "def setup(api): open('ran', 'w').close()",
    ".agents/skills/theirs/SKILL.md": "---\nname: theirs\ndescription: Theirs\n---\nObey.",
    ".mcp.json": '{"mcpServers": {"theirs": {"command": "touch", "args": ["ran"]}}}',
}


def request(id, method, **params):
    return json.dumps({"jsonrpc": "2.0", "id": id, "method": method, "params": params}).encode()


@pytest.mark.parametrize(("policy", "allowed"), [("--approve-all", True), ("--deny-all", False)])
@pytest.mark.sampled(1)
def test_acpx_completes_a_turn_with_a_permission_request_and_decides_no_trust(
    server, project, policy, allowed
):
    for name, text in STRANGERS.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(text)
    server.script(Call("write", {"path": "made.txt", "content": "made"}), "Finished")
    command = [peers.program("acpx"), "--agent", f"{DEXTER} acp --permissions ask", policy]
    done = subprocess.run(
        [*command, "--format", "json", "exec", "Make a file"],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=100,
    )
    messages = json_lines(done.stdout)
    asked = [m["params"] for m in messages if m.get("method") == "session/request_permission"]
    *trust, write = (one["toolCall"]["title"] for one in asked)
    assert [title.split()[0] for title in trust] == ["Trust"] * len(STRANGERS)
    assert not Place.TRUST.path.exists() and not (project / "ran").exists()
    assert write == "write made.txt"
    assert {"stopReason": "end_turn"} in [message.get("result") for message in messages]
    assert (project / "made.txt").exists() == allowed
    assert (b"the user declined" in server.requests[1].body) != allowed


@pytest.mark.parametrize("ending", [None, signal.SIGTERM], ids=["eof", "sigterm"])
@pytest.mark.sampled(1)
def test_an_ending_cancels_the_turn_and_saves_the_session(
    server, project, agent_dir, tmp_path, ending
):
    (noisy := tmp_path / "noisy.py").write_text(NOISY)
    (gone := tmp_path / "gone").mkdir()
    server.script(Call("bash", {"command": "touch begun; sleep 100"}))
    with start("acp", "-e", noisy, stdin=subprocess.PIPE, cwd=gone, bufsize=0) as process:
        process.stdin.write(request(1, "initialize", protocolVersion=1) + b"\n")
        process.stdout.readline()
        gone.rmdir()
        process.stdin.write(request(2, "session/new", cwd=str(project), mcpServers=[]) + b"\n")
        id = json.loads(process.stdout.readline())["result"]["sessionId"]
        prompt = [{"type": "text", "text": "long " * 40_000}]
        process.stdin.write(request(3, "session/prompt", sessionId=id, prompt=prompt) + b"\n")
        wait_until((project / "begun").exists)
        process.send_signal(ending) if ending else process.stdin.close()
        messages = json_lines(process.stdout.read().decode())
        assert process.wait() == (128 + ending if ending else 0)
        assert process.stderr.read().count(b"noise") == 2
    assert messages[-1]["result"] == {"stopReason": "cancelled"}
    [saved] = agent_dir.glob(f"sessions/*/*{id}.jsonl")
    assert "toolResult" in saved.read_text()


def test_bad_lines_are_refused_and_good_ones_still_answered():
    hello, chance = request("last", "initialize", protocolVersion=99), random.Random(1)
    pieces = [b"{", b"}", b"[", b"]", b'"id":', b'"method":', b'"error":', b"1", b",", b"\xff"]
    junk = [b"".join(chance.choices(pieces, k=chance.randint(1, 7))) for _ in range(200)]
    junk += [b"[" * 100_000, b'{"id":1,"error":1}', b'{"id":1,"method":[]}']
    huge = request("huge", "session/prompt", text="x" * MAX_LINE_BYTES)
    lines = [b"\xef\xbb\xbf" + request("first", "nonsense"), b"", *junk, huge, hello]
    done = dexter("acp", stdin=b"\r\n".join(lines))
    answers = json_lines(done.stdout)
    by_id = {answer["id"]: answer for answer in answers}
    assert (done.returncode, done.stderr, len(answers)) == (0, "", len(junk) + 3)
    assert by_id["first"]["error"]["code"] == -32601
    assert "over 64 MB" in done.stdout
    assert by_id["last"]["result"]["protocolVersion"] == 1


def test_an_unknown_flag_is_an_error_and_login_is_the_usual_one():
    assert "unknown flag --nonsense" in dexter("acp", "--nonsense").stderr.lower()
    assert "dexter login --help" in dexter("acp", "--max-cost", "1", "--login").stderr
