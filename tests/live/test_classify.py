"""A chat model on a real llama.cpp and a real Ollama, as a classifier."""

import subprocess
import sys

import pytest

import dexter
from dexter.ai.failures import Fault, ModelError
from dexter.extensions.local import SERVICE
from dexter.system import services
from tests.support import real_servers as real
from tests.support.wire import write_providers

pytestmark = [pytest.mark.live, pytest.mark.timeout(1200)]
LABELS = ["fruit", "vehicle"]
WINDOW = 1024


async def test_the_probabilities_are_the_models_own(tmp_path, monkeypatch):
    with real.llama_cpp(tmp_path, real.starter_file(), WINDOW, "--alias", "smol") as url:
        monkeypatch.setenv("LLAMA_BASE_URL", url)
        apple, truck = [
            await dexter.classify(text, labels=LABELS, model="llama.cpp/smol")
            for text in ("A ripe, sweet apple.", "A diesel truck on the motorway.")
        ]
    assert apple.probabilities["fruit"] > truck.probabilities["fruit"]
    assert sum(apple.probabilities.values()) == pytest.approx(1)
    assert (0 < apple.usage.output <= 16, apple.usage.estimated, apple.usage.cost) == (True, 0, 0)


async def test_the_sdk_finds_the_server_of_dexter_local():
    start = ["local", "start", real.starter_file(), "--context", "2048"]
    try:
        subprocess.run([sys.executable, "-m", "dexter", *start], check=True)
        truck = await dexter.classify("A diesel truck.", labels=LABELS, model="local")
    finally:
        services.stop(SERVICE)
    assert (truck.label, truck.model.startswith("local/")) == ("vehicle", True)


@pytest.fixture(scope="module")
def ollama_host(tmp_path_factory):
    chat = "<|im_start|>user\n{{ .Prompt }}<|im_end|>\n<|im_start|>assistant\n"
    modelfiles = {"smol": real.starter_modelfile(chat)}
    with real.ollama(tmp_path_factory.mktemp("ollama"), WINDOW, modelfiles) as host:
        yield host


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
