"""Pointing the real Claude Code, Codex and pi at a scripted server."""

import json
import os
from pathlib import Path

import pytest

import dexter as sdk
from dexter.testing import Call
from scripts import peers
from tests.conftest import PRICE
from tests.support.peers import program
from tests.support.repos import write

LANES = ["claude", "codex", "pi"]
every_lane = pytest.mark.parametrize("lane", LANES)
KEYS = {"claude": "anthropic-key-of-the-test", "codex": "openai-key-of-the-test"}
_CODEX_CONFIG = """
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
otel.metrics_exporter = "none"
features = {{ plugins = false, remote_plugin = false, apps = false }}

[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
env_key = "OPENAI_API_KEY"
wire_api = "responses"
"""


def point_at(server, monkeypatch, dead_url, temporary):
    """Whatever else they might ask for goes to a proxy that is not there."""
    for name in LANES:
        program(name)
    home = Path(os.environ["HOME"])
    (home / ".codex").mkdir()
    (home / ".codex" / "config.toml").write_text(_CODEX_CONFIG.format(url=server.url))
    server.install(home / ".pi" / "agent", cost=PRICE, reasoning=True)
    defaults = {"defaultProvider": "scripted", "defaultModel": "model"}
    (home / ".pi" / "agent" / "settings.json").write_text(json.dumps(defaults))
    temporary.mkdir()
    variables = {
        **peers.PI_OFFLINE,
        **dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY"), dead_url),
        "NO_PROXY": "127.0.0.1",
        "TMPDIR": str(temporary),
        "ANTHROPIC_BASE_URL": server.url,
        "ANTHROPIC_API_KEY": KEYS["claude"],
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "OPENAI_API_KEY": KEYS["codex"],
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)


def shell(lane, command):
    return {
        "claude": Call("Bash", {"command": command}),
        "codex": Call("exec_command", {"cmd": command, "yield_time_ms": 30_000}),
        "pi": Call("bash", {"command": command}),
    }[lane]


def task(lane, prompt="go", **fields):
    return sdk.Task(prompt, harness=lane, **{"permissions": "unrestricted", **fields})


def delegate(agent_dir, lane):
    write(agent_dir / "agents/other.md", f"---\nharness: {lane}\n---\nBe the other one.")
    return Call("subagent", {"agent": "other", "task": "go"})
