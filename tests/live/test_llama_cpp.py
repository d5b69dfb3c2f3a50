"""Against a real llama.cpp server with the starter model."""

import json

import pytest

import dexter
from dexter import Limits, Options, events
from tests.support import command
from tests.support.real_servers import llama_cpp, starter_file

pytestmark = [pytest.mark.live, pytest.mark.timeout(1200)]
WINDOW = 3072  # the model was trained for 8192
PROMPT = "Run this with bash: echo $((6 * 7)) > answer.txt"


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    flags = "--alias", "smol", "--n-predict", 100
    with llama_cpp(tmp_path_factory.mktemp("llama"), starter_file(), WINDOW, *flags) as address:
        yield address


@pytest.fixture(params=["openai-completions", "openai-responses", "anthropic-messages"])
def configure(request, url, agent_dir):
    """A function that makes the server the provider `real`, once in each protocol."""

    def write(window):
        base = url if request.param == "anthropic-messages" else f"{url}/v1"
        models = [{"id": "smol", "contextWindow": window}]
        provider = {"api": request.param, "baseUrl": base, "local": True, "models": models}
        (agent_dir / "models.json").write_text(json.dumps({"providers": {"real": provider}}))

    return write


async def test_a35_it_is_found_with_the_window_that_it_really_has(url, monkeypatch):
    monkeypatch.setenv("LLAMA_BASE_URL", url)
    async with dexter.open_session(Options()) as session:
        assert session.model == "llama.cpp/smol"
        with pytest.raises(dexter.InputError, match=f"holds {WINDOW};"):
            await session.prompt("word " * 5000)
    assert "smol" in command.dexter("--list-models", "llama.cpp").stdout


async def test_a_real_call_runs_and_its_result_and_usage_come_back(configure, project):
    configure(WINDOW)
    async with dexter.open_session(Options(tools=["bash"], limits=Limits(max_turns=2))) as session:
        result = await session.prompt(PROMPT)
        replies = [m for m in session.messages if isinstance(m, dexter.messages.AssistantMessage)]
    assert (project / "answer.txt").read_text() == "42\n"
    assert result.status in ("done", "limit"), result.error
    first, second = (reply.usage for reply in replies if not reply.error_message)
    assert first.output > 10
    assert second.cache_read >= first.prompt > 100  # the prompt only grew
    assert 0 < second.prompt - first.prompt - first.output < 100


async def test_an_overflow_is_recognised_and_teaches_the_true_window(configure):
    configure(100_000)
    heard = []
    async with dexter.open_session(Options(tools=[]), heard.append) as session:
        result = await session.prompt("word " * 5000)
        assert result.status == "failed"
        assert not [event for event in heard if isinstance(event, events.AutoRetryStart)]
        with pytest.raises(dexter.InputError, match=f"holds {WINDOW};"):
            await session.prompt("word " * 5000)


async def test_a_quick_next_request_is_not_lost_to_a_dropped_connection(url, monkeypatch):
    monkeypatch.setenv("LLAMA_BASE_URL", url)
    heard = []
    async with dexter.open_session(Options(tools=[]), heard.append) as session:
        for _ in range(4):
            result = await session.prompt("Say yes.")
    assert not [event for event in heard if isinstance(event, events.AutoRetryStart)]
    assert result.usage.estimated == 0
