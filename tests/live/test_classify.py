"""A chat model on a real llama.cpp and a real Ollama, as a classifier."""

import shutil
import subprocess
import sys

import pytest

import dexter
from dexter.ai.failures import Fault, ModelError
from dexter.extensions.local import SERVICE
from dexter.extensions.local.launch import free_port
from dexter.system import services
from tests.support.peers import program
from tests.support.real_servers import serving, starter_file
from tests.support.wire import write_providers

pytestmark = [pytest.mark.live, pytest.mark.timeout(1200)]
LABELS = ["fruit", "vehicle"]
WINDOW = 1024


async def test_the_probabilities_are_the_models_own(tmp_path, monkeypatch):
    port = free_port(None)
    url = f"http://127.0.0.1:{port}"
    flags = ["--port", port, "-c", 1024, "-np", 1, "--alias", "smol", "--offline"]
    monkeypatch.setenv("LLAMA_BASE_URL", url)
    with serving([program("llama-server"), "-m", starter_file(), *flags], tmp_path, url, "/health"):
        apple, truck = [
            await dexter.classify(text, labels=LABELS, model="llama.cpp/smol")
            for text in ("A ripe, sweet apple.", "A diesel truck on the motorway.")
        ]
    assert apple.probabilities["fruit"] > truck.probabilities["fruit"]
    assert sum(apple.probabilities.values()) == pytest.approx(1)
    assert (0 < apple.usage.output <= 16, apple.usage.estimated, apple.usage.cost) == (True, 0, 0)


async def test_the_sdk_finds_the_server_of_dexter_local():
    start = ["local", "start", starter_file(), "--context", "2048"]
    try:
        subprocess.run([sys.executable, "-m", "dexter", *start], check=True)
        truck = await dexter.classify("A diesel truck.", labels=LABELS, model="local")
    finally:
        services.stop(SERVICE)
    assert (truck.label, truck.model.startswith("local/")) == ("vehicle", True)


@pytest.fixture(scope="module")
def ollama_host(tmp_path_factory):
    home, host = tmp_path_factory.mktemp("ollama"), f"127.0.0.1:{free_port(None)}"
    ollama = program("ollama")
    (home / "Modelfile").write_text(f"FROM {starter_file()}")
    variables = {"OLLAMA_HOST": host, "OLLAMA_NO_CLOUD": "1", "OLLAMA_CONTEXT_LENGTH": str(WINDOW)}
    try:
        with serving([ollama, "serve"], home, f"http://{host}", "/api/version", **variables) as env:
            subprocess.run([ollama, "create", "smol"], cwd=home, env=env, check=True)
            yield host
    finally:
        shutil.rmtree(home / ".ollama", ignore_errors=True)  # its copy of the model


@pytest.mark.parametrize("api", ["ollama-chat", "openai-completions"])
async def test_a20_ollama_classifies_but_not_a_text_past_its_window(
    ollama_host, agent_dir, monkeypatch, api
):
    monkeypatch.setenv("OLLAMA_HOST", ollama_host)
    write_providers(agent_dir, {"ollama": {"api": api}})
    asked = {"labels": LABELS, "model": "ollama/smol"}
    apple = await dexter.classify("A ripe, sweet apple.", **asked)
    truck = await dexter.classify("A diesel truck on the motorway.", **asked)
    assert apple.probabilities["fruit"] > truck.probabilities["fruit"]
    assert (0 < apple.usage.output <= 16, apple.usage.estimated) == (True, 0)
    with pytest.raises(ModelError) as failure:  # a digit is a token, so our estimate is too low
        await dexter.classify("7" * (WINDOW + 200), **asked)
    assert failure.value.fault is Fault.OVERFLOW
