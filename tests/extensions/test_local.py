"""`dexter local` with a file on disk, served by the real llama.cpp."""

import os
import random
import shlex
import signal
import socket
import struct
import subprocess
import sys
from pathlib import Path

import pytest

import dexter as sdk
from dexter.extensions.local import SERVICE, header
from dexter.system import services
from tests.support import tiny_model
from tests.support.command import dexter, start
from tests.support.local_models import ask, hub, served, tiny  # noqa: F401
from tests.support.waiting import wait_until

# ruff: noqa: F811


def window():
    return served("/props")["default_generation_settings"]["n_ctx"]


async def test_a_started_model_is_used_with_no_configuration_until_it_is_stopped(tiny, agent_dir):
    started = dexter("local", "start", tiny)
    service = services.find(SERVICE)
    assert started.returncode == 0
    assert started.stdout.startswith(f"local/tiny is running at {service.details['url']}\n")
    assert "dexter --model local/tiny -p" in started.stderr
    assert window() == 4096
    status = dexter("local", "status")
    assert (status.returncode, status.stdout) == (0, started.stdout)

    (agent_dir / "models.json").write_text(
        '{"providers": {"local": {"modelOverrides": {"tiny": {"maxTokens": 4}}}}}'
    )
    async with sdk.open_session(sdk.Options(limits=sdk.Limits(max_turns=1))) as session:
        result = await session.prompt("hi")
        assert session.model == "local/tiny"
    assert (result.usage.output > 0, result.usage.estimated, result.usage.cost) == (True, 0, 0)

    again = dexter("local", "start", tiny)
    assert (again.returncode, "run `dexter local stop` first" in again.stderr) == (1, True)
    assert dexter("local", "stop").stdout == "Stopped local/tiny.\n"
    assert not service.alive


def test_with_nothing_running_stop_succeeds_and_status_fails():
    done = [dexter("local", action) for action in ("stop", "status")]
    assert [(one.returncode, one.stdout) for one in done] == [
        (0, "No local model is running.\n"),
        (1, "No local model is running.\n"),
    ]


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_server_has_no_key_and_serves_only_this_machine(tiny, monkeypatch):
    for name in ("ANTHROPIC_API_KEY", "LLAMA_API_KEY", "HF_TOKEN", "UNHEARD_OF_KEY"):
        monkeypatch.setenv(name, "sk-secret")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    dexter("local", "start", tiny)
    service = services.find(SERVICE)
    environment = Path(f"/proc/{service.pid}/environ").read_text()
    assert ("sk-secret" in environment, "CUDA_VISIBLE_DEVICES=1" in environment) == (False, True)
    url = service.details["url"]
    port = int(url.removesuffix("/v1").rpartition(":")[2])
    assert f" 0100007F:{port:04X} 00000000:0000 0A " in Path("/proc/net/tcp").read_text()
    _, headers = ask(url, "/v1/models", Origin="https://page.example")
    assert not headers["Access-Control-Allow-Origin"]


def test_a_huge_window_is_cut_to_the_default_unless_asked_for(tmp_path):
    model = tiny_model.build(tmp_path / "long.gguf", window=1_000_000)
    dexter("local", "start", model)
    assert window() == 32_768
    port = services.stop(SERVICE).details["url"].removesuffix("/v1").rpartition(":")[2]
    done = dexter("local", "start", "--context", "64k", model, "--port", port)
    assert f"http://127.0.0.1:{port}/v1" in done.stdout
    assert window() == 64_000


def test_a_relative_path_with_odd_characters_gets_a_plain_name(tiny, project):
    tiny.rename(project / "my modèl: v1,2.GGUF")
    assert dexter("local", "start", "my modèl: v1,2.GGUF").returncode == 0
    assert [row["id"] for row in served("/v1/models")["data"]] == ["my-modèl-v1-2"]


def test_a_model_that_fails_to_load_gives_the_reason_and_leaves_nothing(tiny, agent_dir):
    tiny.write_bytes(tiny.read_bytes()[:-1000])
    done = dexter("local", "start", tiny)
    assert (done.returncode, done.stdout) == (1, "")
    assert "could not load tiny.gguf (error loading model: " in done.stderr
    assert "corrupted or incomplete" in done.stderr
    assert os.listdir(agent_dir / "services") == ["local.log"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
@pytest.mark.sampled(1)
def test_an_interrupt_during_loading_leaves_nothing_running(tiny, tmp_path, number):
    first, second = tiny_model.split(tiny, tmp_path, "slow")
    second.unlink()
    os.mkfifo(second)  # loading waits here for ever
    default = {"preexec_fn": lambda: signal.signal(number, signal.SIG_DFL)}
    with start("local", "start", first, **default) as process:
        service = wait_until(lambda: services.find(SERVICE))
        status = dexter("local", "status").stdout
        process.send_signal(number)
        assert process.communicate()[0] == b""
    assert status.startswith("local/slow is loading at ")
    assert (process.returncode, service.alive) == (128 + number, False)


LOSING_A_SIGNAL = """
import signal, sys
from dexter.cli import main
from dexter.extensions.local import launch

class Reply:
    def __del__(self):
        signal.raise_signal(number)

number = int(sys.argv.pop())
signal.signal(number, signal.default_int_handler if number == signal.SIGINT else signal.SIG_DFL)
first = [Reply]
launch.answers = lambda service: not (first and first.pop()())
main()
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_that_lands_in_a_finalizer_is_not_lost(tiny, number):
    words = [sys.executable, "-c", LOSING_A_SIGNAL, "local", "start", tiny, str(int(number))]
    done = subprocess.run(words, capture_output=True, check=False)
    assert (done.returncode, services.find(SERVICE)) == (128 + number, None)


def test_a_port_in_use_is_refused_before_any_download(hub):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = dexter("local", "start", "--port", taken.getsockname()[1])
    assert (done.returncode, "choose another" in done.stderr) == (2, True)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([], "Say start, stop or status"),
        (["stop", "tiny"], "Stop takes no arguments"),
        (["start", "--prot", "1"], "--prot"),
        (["start", "--port", "65536"], "not a port"),
        (["start", "--context", "0"], "at least 2048"),
        (["start", "../tiny.gguf", "--context", "8k"], "4096 tokens at most"),
        (["start", "qwen3"], "There is no file"),
        (["start", ""], "is a folder"),
        (["start", "models/missing.gguf"], "There is no file"),
        (["start", "models/new/missing.gguf"], "There is no file"),
        (["start", "../tiny.checkpoint/config.json"], "not a GGUF file"),
    ],
)
@pytest.mark.sampled(4)
def test_invalid_input_is_one_line_and_exit_code_2(tiny, arguments, complaint):
    Path("models/new").mkdir(parents=True)
    done = dexter("local", *arguments)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert complaint in done.stderr


def test_a_missing_extra_gives_a_command_that_does_not_ask_pypi_for_dexter():
    code = "import sys; sys.modules['xllamacpp'] = None; from dexter.cli import main; main()"
    run = [sys.executable, "-c", code, "local"]
    done = subprocess.run([*run, "start"], capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    command = shlex.split(done.stderr.split("`")[3])
    assert sys.executable in command
    packages = [word.partition(">")[0] for word in command if ">" in word]
    assert packages == ["gguf", "huggingface-hub", "numpy", "xllamacpp"]
    assert subprocess.run([*run, "stop"], capture_output=True).returncode == 0


class TestHeader:
    def test_values_of_every_kind_before_the_window_are_passed_over(self, tmp_path):
        def text(value):
            return struct.pack("<Q", len(value)) + value

        entries = [
            text(b"general.tags") + struct.pack("<IIQ", 9, 8, 2) + text(b"a") + text(b"bc"),
            text(b"general.nested") + struct.pack("<IIQIQ2h", 9, 9, 1, 3, 2, 1, 2),
            text(b"x.rope.scaling.original_context_length") + struct.pack("<II", 4, 7),
            text(b"x.context_length") + struct.pack("<IQ", 10, 9000),
        ]
        path = tmp_path / "x.gguf"
        path.write_bytes(b"GGUF" + struct.pack("<IQQ", 3, 0, len(entries)) + b"".join(entries))
        assert header.trained_window(path) == 9000

    def test_a_later_part_of_a_split_model_is_refused(self, tiny, tmp_path):
        with pytest.raises(sdk.InputError, match="the first of its parts"):
            header.trained_window(tiny_model.split(tiny, tmp_path, "two")[1])

    def test_damage_never_gives_a_traceback(self, tiny):
        whole, rng, refused = tiny.read_bytes()[:6000], random.Random(1), 0
        for _ in range(500):
            data = bytearray(whole[: rng.choice([len(whole), rng.randrange(200, len(whole))])])
            data[rng.randrange(200)] = rng.choice([0, 9, 255])
            tiny.write_bytes(data)
            try:
                assert header.trained_window(tiny) == 4096
            except sdk.InputError:
                refused += 1
        assert 0 < refused < 500
