"""`dexter models check` on a real llama.cpp and a real Ollama, in each protocol that they serve.

No one small model has every ability, so each of three has to prove its own rows.
"""

import re
import subprocess

import pytest

from dexter.extensions.local import starter
from tests.support import real_servers as real
from tests.support.command import DEXTER
from tests.support.wire import write_providers

pytestmark = [pytest.mark.live, pytest.mark.timeout(1200)]
WINDOW = 3000
APIS = ("openai-completions", "openai-responses", "anthropic-messages")
THINKS = {"reasoning": True, "maxTokens": 2100}  # Anthropic's least budget needs this room
MODELS = {"calls": {}, "sees": {"input": ["text", "image"]}, "thinks": THINKS}
PROVEN = {"calls": {"streaming", "tools"}, "sees": {"images"}, "thinks": {"thinking"}}
# Ollama has no budget that would end a thought, so the starter model is shown how to end one.
EXAMPLES = "".join(
    f"<|im_start|>user\n{asked}<|im_end|>\n<|im_start|>assistant\n"
    f"<think>That is easy.</think>{answer}<|im_end|>\n"
    for asked, answer in [
        ("Say hello.", "Hello."),
        ("List the files.", '<tool_call>[{"name": "bash", "arguments": {}}]</tool_call>'),
    ]
)


def check(agent_dir, url, api, name):
    """The rows that are ok. No request may fail."""
    base = f"{url}/v1" if api.startswith("openai") else url
    model = {"id": name, "contextWindow": WINDOW, "maxTokens": 300, **MODELS[name]}
    row = {"api": api, "baseUrl": base, "local": True, "models": [model]}
    write_providers(agent_dir, {"real": row})
    done = subprocess.run(
        [DEXTER, "models", "check", f"real/{name}"], capture_output=True, text=True
    )
    print(done.stdout, done.stderr)
    assert done.returncode == 0
    return set(re.findall(r"^\| (\w+) +\| ok ", done.stdout, re.MULTILINE))


def thinking_template():
    """The starter model never thinks, so its template opens a thought for it."""
    role = "'<|im_start|>' + message.role + '\\n' + "
    thought = "message.reasoning_content"
    replayed = f"('<think>' + {thought} + '</think>' if {thought} else '') + "
    opened = "{%- if add_generation_prompt and enable_thinking -%}{{- '<think>' -}}{%- endif -%}"
    return starter.TEMPLATE.read_text().replace(role, role + replayed) + opened


@pytest.fixture(scope="module", params=MODELS)
def llama_cpp(request, tmp_path_factory):
    home, name = tmp_path_factory.mktemp("llama"), request.param
    model, flags = real.starter_file(), []
    if name == "sees":
        model, projector = real.seeing_files()
        flags = ["--mmproj", projector]
    elif name == "thinks":
        (template := home / "thinking.jinja").write_text(thinking_template())
        flags = ["--chat-template-file", template, "--reasoning-budget", 20]
    with real.llama_cpp(home, model, WINDOW, "--temp", 0, *flags) as url:
        yield url, name


@pytest.mark.parametrize("api", APIS)
def test_llama_cpp(llama_cpp, agent_dir, api):
    url, name = llama_cpp
    assert check(agent_dir, url, api, name) >= PROVEN[name] | {"caching"}


@pytest.fixture(scope="module")
def ollama(tmp_path_factory):
    model, projector = real.seeing_files()
    turns = '{{ range .Messages }}{{ if eq .Role "user" }}User: {{ .Content }}<end_of_utterance>\n'
    seeing = "{{ if .Tools }}{{ end }}<|im_start|>" + turns + "{{ end }}{{ end }}Assistant:"
    replayed = "{{ if .Thinking }}<think>{{ .Thinking }}</think>{{ end }}{{ .Content }}"
    thinking = real.OLLAMA_TEMPLATE.replace("{{ .Content }}", replayed).replace(
        "{{ range .Messages }}", "{{ if .Think }}" + EXAMPLES + "{{ end }}{{ range .Messages }}"
    )
    modelfiles = {
        "calls": real.starter_modelfile(),
        "sees": f'FROM {model}\nFROM {projector}\nTEMPLATE """{seeing}"""\n{real.GREEDY}',
        "thinks": real.starter_modelfile(thinking + "{{ if .Think }}<think>{{ end }}"),
    }
    with real.ollama(tmp_path_factory.mktemp("ollama"), WINDOW, modelfiles) as host:
        yield f"http://{host}"


@pytest.mark.parametrize("api", ["ollama-chat", *APIS])
@pytest.mark.parametrize("name", MODELS)
def test_ollama(ollama, agent_dir, api, name):
    # The model may ignore a tool's result. That is a random number, so no try can guess it.
    tries = 6 if name == "calls" else 1
    assert any(check(agent_dir, ollama, api, name) >= PROVEN[name] for _ in range(tries))
