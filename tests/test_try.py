"""`make try`. The real starter model does the task in tests/live."""

import os
import signal
import subprocess
import sys

import pytest

from dexter.extensions.local import SERVICE, starter
from dexter.system import services
from dexter.testing import Call, Failure
from scripts import peers
from scripts.try_it import PROGRAM
from tests.support import tiny_model
from tests.support.command import dexter
from tests.support.local_models import hub, tiny  # noqa: F401
from tests.support.waiting import wait_until

# ruff: noqa: F811

COMMAND = [sys.executable, "-m", "scripts.try_it"]
WORD = "'Fizz' * (n % 3 == 0) + 'Buzz' * (n % 5 == 0) or n"
RIGHT = f"for n in range(1, 16): print({WORD})"


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))


@pytest.fixture
def terse(agent_dir):
    """A model with random weights would otherwise talk until its window is full."""
    (agent_dir / "models.json").write_text(
        '{"providers": {"local": {"modelOverrides": '
        '{"starter": {"maxTokens": 2}, "tiny": {"maxTokens": 2}}}}}'
    )


def try_it():
    return subprocess.run(COMMAND, cwd=peers.ROOT, capture_output=True, text=True)


def write(source):
    return Call("write", {"path": PROGRAM, "content": source})


@pytest.mark.parametrize("source", [RIGHT, f"print([{WORD} for n in range(1, 16)])"])
def test_a_right_program_is_shown_and_passes(server, source):
    server.script(write(source), "Done.")
    done = try_it()
    assert (done.returncode, source in done.stdout) == (0, True)
    assert done.stdout.splitlines()[-1].startswith("It worked: scripted/model wrote ")


@pytest.mark.parametrize(
    ("steps", "fault"),
    [
        ([], "wrote no"),
        ([write("def fizzbuzz(): pass")], "did not print"),
        ([write(RIGHT.replace("16", "15"))], "did not print"),
        ([write(f"{RIGHT}\n1 / 0")], "exit code 1"),
        ([write(f"while True: exec({RIGHT!r})")], "too long"),
    ],
)
def test_the_model_is_not_taken_at_its_word(server, steps, fault):
    server.script(*steps, "It works.")
    done = try_it()
    verdict = done.stdout.splitlines()[-1]
    assert (done.returncode, verdict.startswith("It did not work"), fault in verdict) == (1, 1, 1)


def test_the_program_gets_no_key(server, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "sk-secret")
    server.script(write("import os; print(os.environ)"), "Done.")
    output = try_it().stdout
    assert ("environ({" in output, "sk-secret" in output) == (True, False)


def test_a_model_that_never_stops_meets_the_cap(server):
    server.script(*(Call("bash", {"command": f"echo {n}"}) for n in range(20)))
    done = try_it()
    assert (done.returncode, len(server.requests)) == (1, 8)
    assert "Dexter did not finish (exit code 3)" in done.stdout


def test_a_refused_key_or_a_broken_setting_starts_no_download(server, agent_dir):
    server.script(Failure(401, "bad key"))
    refused = try_it()
    (agent_dir / "settings.json").write_text("{")
    broken = try_it()
    assert (refused.returncode, "bad key" in refused.stderr) == (1, True)
    assert (broken.returncode, "settings.json" in broken.stderr) == (1, True)
    assert "starter" not in refused.stdout + broken.stdout


def test_with_no_model_the_starter_is_started_and_then_stopped(hub, terse):
    hub.repos[starter.REPO] = tiny_model.checkpoint()
    done = try_it()
    assert "[local/starter: " in done.stderr
    assert (done.returncode, services.find(SERVICE)) == (1, None)
    assert done.stdout.endswith(f"It did not work: the model wrote no {PROGRAM}.\n")


def test_a_server_that_was_running_is_used_and_left_running(tiny, terse):
    dexter("local", "start", tiny)
    before = services.find(SERVICE)
    assert "[local/tiny: " in try_it().stderr
    assert services.find(SERVICE) == before


def test_an_interrupt_stops_the_starter(hub, agent_dir, tmp_path):
    hub.repos[starter.REPO] = tiny_model.checkpoint()
    (agent_dir / "extensions").mkdir()
    (agent_dir / "extensions" / "stall.py").write_text(
        "import asyncio, pathlib\n"
        "from dexter import hooks\n"
        "async def stall(event):\n"
        f"    pathlib.Path({str(tmp_path / 'working')!r}).touch()\n"
        "    await asyncio.Event().wait()\n"
        "def setup(api):\n"
        "    api.on(hooks.Input, stall)\n"
    )
    default = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen(COMMAND, cwd=peers.ROOT, start_new_session=True, **default) as process:
        try:
            wait_until((tmp_path / "working").exists, 90)
            service = services.find(SERVICE)
        finally:
            os.killpg(process.pid, signal.SIGINT)
    assert (process.returncode, service.alive) == (130, False)
