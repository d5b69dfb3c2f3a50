"""Against a real Ollama with the starter model."""

import shutil
import subprocess

import pytest

import dexter
from dexter import Limits, Options, Task
from dexter.extensions.local.launch import free_port
from tests.support import tiny_model
from tests.support.local_models import ask
from tests.support.peers import program
from tests.support.real_servers import serving, starter_file

pytestmark = [pytest.mark.live, pytest.mark.timeout(1200)]
WINDOW = 3072  # neither Ollama's default nor the 8192 that the model was trained for

GREEDY = "PARAMETER temperature 0\nPARAMETER repeat_penalty 1"  # a penalty steers it off the format

# Ollama takes a model to call tools only if a template of its own kind mentions them.
TEMPLATE = """<|im_start|>system
You have access to the following tools:
<tools>{{ json .Tools }}</tools>

To act, answer with your calls in exactly this format:
<tool_call>[{"name": "bash", "arguments": {"command": "ls"}}]</tool_call>

{{ .System }}<|im_end|>
{{ range .Messages }}{{ if ne .Role "system" }}<|im_start|>{{ .Role }}
{{ .Content }}{{ if .ToolCalls }}<tool_call>[{{ range .ToolCalls }}\
{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}\
{{ end }}]</tool_call>{{ end }}<|im_end|>
{{ end }}{{ end }}<|im_start|>assistant
"""


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    home, host = tmp_path_factory.mktemp("ollama"), f"127.0.0.1:{free_port(None)}"
    ollama = program("ollama")
    modelfiles = {
        "smol": f'FROM {starter_file()}\nTEMPLATE """{TEMPLATE}"""\n{GREEDY}',
        "chat-only": f"FROM {tiny_model.build(home / 'tiny.gguf')}",
    }
    variables = {"OLLAMA_HOST": host, "OLLAMA_NO_CLOUD": "1", "OLLAMA_CONTEXT_LENGTH": str(WINDOW)}
    try:
        with serving([ollama, "serve"], home, f"http://{host}", "/api/version", **variables) as env:
            for name, text in modelfiles.items():
                (home / "Modelfile").write_text(text)
                subprocess.run([ollama, "create", name], cwd=home, env=env, check=True)
            yield host
    finally:
        shutil.rmtree(home / ".ollama", ignore_errors=True)  # its copy of the model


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
