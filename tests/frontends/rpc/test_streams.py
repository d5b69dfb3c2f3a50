"""RPC mode's framing, and how it ends."""

import json
import random
import signal
import subprocess

import pytest

from dexter.frontends.rpc.records import MAX_UNREAD_BYTES
from dexter.frontends.stdio import MAX_LINE_BYTES
from dexter.testing import Raw
from tests.support.command import dexter, json_lines, start
from tests.support.requests import user_texts
from tests.support.waiting import SECONDS, wait_until

HANG = Raw([], then="hang")


def test_only_a_line_feed_ends_a_command_and_stdout_holds_only_records(rpc, server, extension):
    extension("""
        import os, sys
        print("at import" + sys.stdin.read())

        def setup(api):
            api.subscribe(lambda event: os.write(1, b"stray " + sys.stdin.buffer.read()))
    """)
    client, text = rpc(), "a\u2028b\u2029c\x85d"
    server.script(text)
    line = json.dumps({"id": 7, "type": "prompt", "message": text}, ensure_ascii=False).encode()
    for piece in (b"\xef\xbb\xbf" + line[:-8], line[-8:] + b"\r\n \r\n\n"):
        client.write(piece)
    client.next("agent_settled")
    assert user_texts(server.requests[0]) == [text]
    client.write(b'{"type":"get_last_assistant_text","typo":1}')
    assert client.end() == 0
    assert [response.get("id") for response in client.all("response")] == [7, None]
    assert client.records[-1]["data"] == {"text": text}
    assert "has no field typo" in client.question("notify")["message"]
    assert b"at import\nstray " in client.process.stderr.read()


def test_every_bad_line_gets_one_refusal_and_the_next_is_served(server):
    rng, good = random.Random(10), b'{"id":"x","type":"set_steering_mode","mode":"all"}'
    lines = [b"[" * 100_000, b"null", b"[]", b"{}", b'{"type":3}', b"\xff", b'{"type":"\\ud800"}']
    lines += [b'{"type":"prompt","message":[]}', b'{"type":"fork"}', b"x" * (MAX_LINE_BYTES + 9)]
    bad = len(lines)
    for _ in range(300):
        at = rng.randrange(len(good))
        lines.append(
            good[:at] + rng.randbytes(rng.randrange(3)).replace(b"\n", b"") + good[at + 1 :]
        )
    lines.append(good.ljust(MAX_LINE_BYTES))
    done = dexter("--mode", "rpc", stdin=b"\n".join(lines))
    responses = [record for record in json_lines(done.stdout) if record["type"] == "response"]
    assert (done.returncode, len(responses), responses[-1]["success"]) == (0, len(lines), True)
    assert not any(response["success"] for response in responses[:bad])
    assert responses[0]["command"] == "parse" and "64 MB" in responses[bad - 1]["error"]
    assert "internal error" not in done.stdout


@pytest.mark.parametrize("number", [None, signal.SIGTERM], ids=["EOF", "SIGTERM"])
def test_ending_stops_the_work_and_shuts_extensions_down(rpc, server, extension, project, number):
    extension("""
        from dexter import hooks

        def setup(api):
            api.on(hooks.SessionShutdown, lambda hook: open("closed", "w").close())
    """)
    client = rpc()
    server.script(HANG)
    client.ask("prompt", message="go")
    id = client.send("bash", command="echo on; sleep 100")
    client.next("bash_execution_update")
    wait_until(lambda: server.requests)
    if number:
        client.process.send_signal(number)
    assert client.end() == (128 + number if number else 0)
    assert client.next("agent_settled")["aborted"]
    assert client.next("response", id=id)["data"]["cancelled"]
    assert (project / "closed").exists()
    wait_until(lambda: server.requests[0]._abandoned)


def test_a_reader_that_stalls_holds_up_new_work_and_one_that_leaves_ends_it(server, project):
    flood = f"yes {'x' * 99} | head -c {2 * MAX_UNREAD_BYTES}; touch flooded"
    with start("--mode", "rpc", stdin=subprocess.PIPE, bufsize=0) as process:
        process.stdin.write(json.dumps({"type": "bash", "command": flood}).encode() + b"\n")
        wait_until((project / "flooded").exists)
        process.stdin.write(b'{"type":"prompt","message":"unread"}\n')
        process.stdout.close()
        assert process.wait(SECONDS) == 128 + signal.SIGPIPE
    assert not server.requests


@pytest.mark.parametrize("flags", [["hello"], ["--model", "nowhere/none"]])
def test_a_start_that_cannot_work_is_invalid_input(server, flags):
    done = dexter("--mode", "rpc", *flags)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)


def test_a_handler_that_never_returns_yields_to_abort_and_to_the_end_of_stdin(rpc, extension):
    extension("""
        import asyncio
        from dexter import hooks
        from dexter.frontends.rpc import server

        server.PATIENCE_AT_END_SECONDS = 0.01

        def setup(api):
            async def stick(hook):
                api.notify("stuck")
                await asyncio.Event().wait()

            api.on(hooks.Input, stick)
    """)
    client = rpc()
    id = client.send("steer", message="one")
    client.question("notify")
    client.ask("abort")
    assert "interrupted" in client.next("response", id=id)["error"]
    ids = [client.send(type, message="two") for type in ("prompt", "follow_up")]
    assert client.end() == 0
    assert not any(client.next("response", id=id)["success"] for id in ids)
