"""Against a real Ollama with the starter model."""

import pytest

import dexter
from dexter import Limits, Options, Task
from tests.support import tiny_model
from tests.support.local_models import ask
from tests.support.real_servers import ollama, starter_modelfile
from tests.support.wire import write_providers

pytestmark = [pytest.mark.live, pytest.mark.timeout(1200)]
WINDOW = 3072  # neither Ollama's default nor the 8192 that the model was trained for


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    home = tmp_path_factory.mktemp("ollama")
    chat_only = f"FROM {tiny_model.build(home / 'tiny.gguf')}"
    with ollama(home, WINDOW, {"smol": starter_modelfile(), "chat-only": chat_only}) as host:
        yield host


@pytest.fixture(autouse=True)
def found(address, agent_dir, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", address)


async def test_a20_the_model_that_calls_tools_is_found_with_its_true_window(address):
    listed = [row["id"] for row in ask(f"http://{address}", "/v1/models")[0]["data"]]
    assert sorted(listed) == ["chat-only:latest", "smol:latest"]
    async with dexter.open_session(Options()) as session:
        assert session.model == "ollama/smol:latest"
        with pytest.raises(dexter.InputError, match=f"holds {WINDOW};"):
            await session.prompt("word " * 5000)


async def test_a_real_call_runs_and_its_usage_comes_back(project):
    prompt = "Run this command: echo 42 > answer.txt"
    # The subject is Ollama's handling of a call, so the weak model is not left a choice.
    setup = {"tools": ["bash"], "system_prompt": "Answer only with a <tool_call>."}
    task = Task(prompt, model="ollama/smol", limits=Limits(max_turns=1), **setup)
    result = await dexter.run(task)
    assert (project / "answer.txt").read_text() == "42\n"
    assert (result.usage.input > 100, result.usage.output > 10) == (True, True)
    assert (result.usage.estimated, result.usage.cost) == (0, 0)


async def test_a20_a_prompt_past_the_window_is_refused_and_not_cut():
    """Each digit is a token, so Dexter's own estimate lets the prompt through."""
    result = await dexter.run(Task("7" * (WINDOW + 500), model="ollama/smol", tools=[]))
    assert (result.status, "does not fit" in result.error) == ("failed", True)


async def test_a20_the_window_that_the_user_sets_is_the_one_that_ollama_loads(address, agent_dir):
    write_providers(agent_dir, {"ollama": {"models": [{"id": "smol", "contextWindow": 4608}]}})
    await dexter.run(Task("Say yes.", model="ollama/smol", tools=[]))
    (loaded,) = ask(f"http://{address}", "/api/ps")[0]["models"]
    assert loaded["context_length"] == 4608
