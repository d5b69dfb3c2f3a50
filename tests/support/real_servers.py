"""Real model servers, each on a port and in a home of its own."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

from dexter.extensions.local.launch import free_port
from dexter.system import pids
from scripts import peers
from tests.support.environment import OUTER
from tests.support.local_models import ask
from tests.support.peers import program
from tests.support.waiting import wait_until

_FOR_DOWNLOADS = re.compile(r"HF_HUB_\w+|SSL_CERT_\w+|\w+_CA_BUNDLE")
_LOAD_SECONDS = 300
GREEDY = "PARAMETER temperature 0\nPARAMETER repeat_penalty 1"  # a penalty steers it off the format

# Ollama takes a model to call tools only if a template of its own kind mentions them.
OLLAMA_TEMPLATE = """<|im_start|>system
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


def starter_file():
    """The real starter model, built on first use and kept beside the other peers."""
    code = "from dexter.extensions.local import starter; print(starter.fetch(print))"
    return Path(_download("-c", code)[-1])


def seeing_files():
    """A small real model that reads images, and its projector."""
    return tuple(map(Path, _download(Path(__file__).with_name("seeing_model.py"))[-2:]))


def _download(*arguments):
    env = {name: value for name, value in OUTER.items() if _FOR_DOWNLOADS.fullmatch(name)}
    env["HOME"] = str(peers.FOLDER / "starter")
    return subprocess.check_output(
        [sys.executable, "-P", *arguments], env=env, text=True
    ).splitlines()


@contextmanager
def serving(command, home, url, ready_path, **variables):
    """Run a server until the block ends. Yields its environment."""
    env = {"PATH": os.defpath, "HOME": str(home), **variables}
    log = home / "server.log"

    def ready():
        assert process.poll() is None, log.read_text()
        with suppress(OSError):
            return "error" not in ask(url, ready_path)[0]

    with (
        log.open("wb") as output,
        subprocess.Popen(
            list(map(str, command)), env=env, stdout=output, stderr=output, start_new_session=True
        ) as process,
    ):
        try:
            wait_until(ready, _LOAD_SECONDS)
            yield env
        finally:
            pids.kill_session(process.pid)


@contextmanager
def llama_cpp(home, model, window, *flags):
    """Yields its address."""
    port = free_port(None)
    command = [program("llama-server"), "-m", model, "--port", port, "-c", window, "-np", 1]
    with serving([*command, "--offline", *flags], home, f"http://127.0.0.1:{port}", "/health"):
        yield f"http://127.0.0.1:{port}"


def starter_modelfile(template=OLLAMA_TEMPLATE):
    return f'FROM {starter_file()}\nTEMPLATE """{template}"""\n{GREEDY}'


@contextmanager
def ollama(home, window, modelfiles):
    """Yields its host and port."""
    host, command = f"127.0.0.1:{free_port(None)}", program("ollama")
    variables = {"OLLAMA_HOST": host, "OLLAMA_NO_CLOUD": "1", "OLLAMA_CONTEXT_LENGTH": str(window)}
    try:
        with serving(
            [command, "serve"], home, f"http://{host}", "/api/version", **variables
        ) as env:
            for name, text in modelfiles.items():
                (home / "Modelfile").write_text(text)
                create = [command, "create", name]
                subprocess.run(create, cwd=home, env=env, check=True, stderr=subprocess.DEVNULL)
            yield host
    finally:
        shutil.rmtree(home / ".ollama", ignore_errors=True)  # its copies of the models
