import fcntl
import json
import os
import signal
import subprocess
import sys
import termios
from pathlib import Path

import pytest

from dexter import __version__
from dexter.testing import Call, Failure, Raw, Reply
from tests.support.command import DEXTER, dexter, start
from tests.support.requests import tool_names, tool_results, user_texts
from tests.support.waiting import wait_until


def test_a_coding_task_changes_files_and_prints_only_the_answer(server, model, project):
    edit = {"path": "a.py", "edits": [{"oldText": "1 + 1", "newText": "6 * 7"}]}
    server.script(
        Reply("First the file.", [Call("write", {"path": "a.py", "content": "print(1 + 1)\n"})]),
        Reply(calls=[Call("edit", edit), Call("bash", {"command": "python3 a.py"})]),
        "It prints 42.",
    )
    done = dexter("-p", "Write a.py", "--model", model)
    assert (done.returncode, done.stdout) == (0, "It prints 42.\n")
    assert (project / "a.py").read_text() == "print(6 * 7)\n"
    assert tool_results(server.requests[-1])[-1] == "42\n[exit code 0]"
    progress = done.stderr.splitlines()
    assert progress[:3] == ["> write a.py", "> edit a.py", "> bash python3 a.py"]
    assert progress[3].startswith(f"[{model}: 3 requests, ")


@pytest.mark.parametrize("flags", [["--version"], ["-v"], ["-p", "--version"]])
def test_version(flags):
    assert dexter(*flags).stdout == f"{__version__}\n"


def test_several_prompts_run_in_turn_and_the_last_answer_is_printed(server):
    server.script("one", "two")
    assert dexter("-p", "first", "second").stdout == "two\n"
    assert user_texts(server.requests[-1]) == ["first", "second"]


def test_c12_a_failure_exits_with_1_and_leaves_stdout_empty(server):
    server.script(Failure(401, "bad key"))
    done = dexter("-p", "one", "never sent")
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith("dexter: HTTP 401: bad key; check the key. The request to")


def test_a_cap_exits_with_3_and_the_hint_resumes_the_session(server):
    server.script(Call("bash", {"command": "echo one"}), "finished")
    stopped = dexter("-p", "work", "--max-turns", "1")
    assert (stopped.returncode, stopped.stdout) == (3, "")
    hint = stopped.stderr.split("`")[1].replace("dexter", DEXTER, 1)
    resumed = subprocess.run(hint, shell=True, capture_output=True, input=b"", cwd="/")
    assert resumed.stdout == b"finished\n"
    assert tool_results(server.requests[-1]) == ["one\n[exit code 0]"]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--max-cots", "1"], "Unknown flag --max-cots"),
        (["--max-tu", "1"], "Unknown flag --max-tu"),
        (["--max-cost", "nan"], "not an amount of dollars"),
        (["--max-cost=-1"], "not an amount of dollars"),
        (["--max-tokens", "1,5"], "not a count"),
        (["--max-time", "soon"], "not a duration"),
        (["--thinking", "hard"], "invalid choice"),
        (["--model", "nothing-like-it"], "There is no model 'nothing-like-it'"),
        (["--provider", "scripted"], "--provider needs --model"),
        (["--api-key", "k"], "--api-key needs --model"),
        (["--tools", "reed"], "There is no tool 'reed'"),
        (["-c", "--fork", "x"], "exclude each other"),
        (["--session", "abcdef"], "No session id starts with 'abcdef'"),
        (["--schema", "none.json"], "none.json is missing or empty"),
        (["-e", "none.py"], "There is no extension at none.py"),
        (["@none.txt"], "none.txt (No such file"),
        (["@~nobody-at-all/x"], "No such file"),
    ],
)
@pytest.mark.sampled(6)
def test_invalid_input_is_one_line_and_exit_code_2(server, agent_dir, arguments, complaint):
    done = dexter("-p", "hello", *arguments)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert complaint in done.stderr
    assert not server.requests
    assert not (agent_dir / "sessions").exists()


def test_without_a_model_the_error_names_the_ways_to_get_one():
    done = dexter("-p", "hello")
    assert done.returncode == 2
    assert all(way in done.stderr for way in ("ANTHROPIC_API_KEY", "Ollama", "dexter local start"))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
@pytest.mark.sampled(2)
def test_a_signal_closes_the_request_and_exits_with_128_plus_n(server, number):
    server.script(Raw([], then="hang"))
    with start("-p", "hello", preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)) as process:
        wait_until(lambda: server.requests)
        process.send_signal(number)
        assert process.communicate() == (b"", b"")
    assert process.returncode == 128 + number
    wait_until(lambda: server.requests[0]._abandoned)


def test_under_nohup_a_hangup_is_ignored(server):
    def hang_up(request):
        process.send_signal(signal.SIGHUP)
        return "still here"

    server.script(Call("ls"), hang_up)
    ignoring = {"preexec_fn": lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN)}
    with start("-p", "hello", **ignoring) as process:
        assert process.communicate()[0] == b"still here\n"


def test_escape_codes_reach_a_pipe_but_not_a_terminal(server):
    server.otherwise = "a\x1b]0;title\x07b\x1b[2Jc"
    assert dexter("-p", "hello").stdout == f"{server.otherwise}\n"
    ours, theirs = os.openpty()
    with start("-p", "hello", stdout=theirs):
        assert os.read(ours, 100) == b"abc\r\n"
    os.close(ours)
    os.close(theirs)


def test_progress_lines_hold_no_escape_codes_or_line_breaks(server):
    server.script(Call("bash", {"command": ": '\x1b[2J'\nexit 3"}), "done")
    assert dexter("-p", "hello").stderr.split("\n")[:2] == ["> bash : '' exit 3", "  [exit code 3]"]


def test_a_full_disk_for_the_answer_is_a_failure(server):
    server.script("answer")
    with Path("/dev/full").open("wb") as full, start("-p", "hello", stdout=full) as process:
        assert b"No space left" in process.communicate()[1]
    assert process.returncode == 1


class TestSchema:
    def test_the_submitted_value_is_printed_after_a_retry_with_the_error(self, server, model):
        schema = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
        Path("s.json").write_text(json.dumps(schema))
        server.script('{"n": 1}', Call("submit", {"n": "many"}), Call("submit", {"n": 7}))
        done = dexter("-p", "count", "--schema", "s.json", "--model", model)
        assert (done.returncode, done.stdout) == (0, '{"n":7}\n')
        assert '"many" is not of type "integer"' in tool_results(server.requests[-1])[0]

    def test_a_schema_that_is_not_an_object_and_refers_to_itself(self, server):
        schema = {"type": "array", "items": {"$ref": "#/$defs/n"}, "$defs": {"n": {"minimum": 5}}}
        Path("s.json").write_text(json.dumps(schema))
        server.script(Call("submit", {"value": [1]}), Call("submit", {"value": [5, 6]}))
        assert dexter("-p", "count", "--schema", "s.json").stdout == "[5,6]\n"

    def test_a_model_that_never_submits_has_failed(self, server):
        Path("s.json").write_text('{"type": "object"}')
        server.otherwise = "{}"
        done = dexter("-p", "count", "--schema", "s.json")
        assert (done.returncode, done.stdout) == (1, "")
        assert "never called submit" in done.stderr

    def test_an_invalid_schema_is_refused_and_no_reference_is_fetched(self, server):
        fetched = []
        server.pages["/other.json"] = lambda request: fetched.append(request) or {}
        for schema in ({"type": "thing"}, {"$ref": f"{server.url}/other.json"}):
            Path("s.json").write_text(json.dumps(schema))
            done = dexter("-p", "count", "--schema", "s.json")
            assert (done.returncode, fetched) == (2, [])
            assert "The output schema is not valid" in done.stderr


def test_the_resume_hint_keeps_the_caps_the_tools_and_the_session_folder(server):
    server.otherwise = Call("ls")
    flags = ["--tools", "read,ls", "--max-turns", "1", "--session-dir", "my sessions"]
    stopped = dexter("-p", "review", *flags, "--model", "scripted/model", "--api-key", "sk-given")
    hint = stopped.stderr.split("`")[1].replace("dexter", DEXTER, 1)
    assert "sk-given" not in hint
    assert subprocess.run(hint, shell=True, capture_output=True, input=b"").returncode == 3
    assert [tool_names(request) for request in server.requests] == [["read", "ls"]] * 2


@pytest.mark.parametrize("stop", ["cap", "signal"])
def test_a_reader_that_stalls_holds_up_neither_the_time_cap_nor_a_signal(server, stop):
    piece = {"choices": [{"index": 0, "delta": {"content": "x" * 1000}}]}
    server.script(Raw([piece] * 500, then="hang"))
    with start("--mode", "json", "hi", "--max-time", "3" if stop == "cap" else "1h") as process:
        wait_until(lambda: server.requests)
        if stop == "signal":
            wait_until(lambda: _is_full(process.stdout))
            process.terminate()
            assert process.wait() == 143
        wait_until(lambda: server.requests[0]._abandoned)
        lines = process.stdout.read().splitlines()
    if stop == "cap":
        assert (process.returncode, json.loads(lines[-1])["status"]) == (3, "limit")


def _is_full(pipe):
    return int.from_bytes(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)), sys.byteorder) > 15_000
