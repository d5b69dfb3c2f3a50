"""What commands get to see. Every key here is made up."""

import json
import os
import sys
from pathlib import Path

import pytest

import dexter as package
from dexter.guard.environment import UNATTENDED
from dexter.testing import Call
from tests.support.command import dexter
from tests.support.requests import tool_results
from tests.support.tool_calls import calling

KEY = "made-up-key-0123456789"
SOURCE = str(Path(package.__file__).parents[1])
# What a process listing shows of the command's parent, which is the agent.
PARENT = (
    "cat /proc/$PPID/environ /proc/$PPID/cmdline" if sys.platform == "linux" else "ps Eww $PPID"
)
UNASKED = ("--permissions", "unrestricted")  # `auto` would ask before that listing


async def variables(server, **options):
    async with calling(server, **options) as tools:
        await tools.ok("bash", command="env -0 > seen")
    return dict(entry.split("=", 1) for entry in Path("seen").read_text().split("\0")[:-1])


def set_provider(agent_dir, **fields):
    document = json.loads((agent_dir / "models.json").read_text())
    document["providers"]["scripted"].update(fields)
    (agent_dir / "models.json").write_text(json.dumps(document))


@pytest.mark.parametrize(
    "source",
    ["literal", "$OWN", "${OWN}", "OWN", "!printenv OWN", "header", "auth.json", "--api-key"],
)
def test_the_key_in_use_reaches_no_command(server, agent_dir, monkeypatch, source):
    monkeypatch.setenv("OWN", KEY)
    monkeypatch.setenv("COPY", f"Bearer {KEY}")
    monkeypatch.setenv("INNOCENT", "kept")
    flags = ["--api-key", KEY] if source == "--api-key" else []
    if source == "auth.json":
        stored = {"scripted": {"type": "api_key", "key": KEY}}
        (agent_dir / "auth.json").write_text(json.dumps(stored))
    elif source == "header":
        set_provider(agent_dir, headers={"x-api-key": "$OWN"})
    elif not flags:
        set_provider(agent_dir, apiKey=KEY if source == "literal" else source)
    server.script(Call("bash", {"command": f"env && {PARENT}"}), "Done.")
    assert dexter("-p", "Go.", "--model", "scripted/model", *UNASKED, *flags).returncode == 0
    assert KEY in str(server.requests[-1].headers)
    [seen] = tool_results(server.requests[-1])
    assert "INNOCENT=kept" in seen and seen.endswith("[exit code 0]") and KEY not in seen


def test_keys_of_other_providers_reach_no_command(server, monkeypatch):
    for name in ("ANTHROPIC", "OPENAI", "OPENROUTER", "DEEPSEEK", "ZAI", "GEMINI", "GROQ"):
        monkeypatch.setenv(f"{name}_API_KEY", f"{KEY}-{name}")
    monkeypatch.setenv("MISTRAL_API_KEY", "other-made-up-key")
    monkeypatch.setenv("COPY", "other-made-up-key")
    server.script(Call("bash", {"command": f"env && {PARENT}"}), "Done.")
    assert dexter("-p", "Go.", "--model", "scripted/model", *UNASKED).returncode == 0
    [seen] = tool_results(server.requests[-1])
    assert seen.endswith("[exit code 0]") and "made-up-key" not in seen


async def test_no_key_reaches_ripgrep_or_an_extensions_program(server, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    (tmp_path / "rg").write_text(f"#!/bin/sh\nenv >> {tmp_path}/seen\n")
    (tmp_path / "rg").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    apis = []
    async with calling(server, extensions=[apis.append], model="scripted/model") as tools:
        await tools.ok("grep", pattern="x")
        await apis[0].exec(["rg"])
    seen = (tmp_path / "seen").read_text()
    assert seen.count("GIT_PAGER=") == 2 and KEY not in seen


async def test_a_placeholder_key_does_not_take_the_path_with_it(server, agent_dir, monkeypatch):
    set_provider(agent_dir, apiKey="lm-studio")
    monkeypatch.setenv("PATH", f"/opt/lm-studio/bin:{os.environ['PATH']}")
    assert (await variables(server))["PATH"].startswith("/opt/lm-studio/bin:")


async def test_c5_commands_get_the_users_environment_and_the_way_back_to_us(server, monkeypatch):
    users = {"PATH": os.defpath, "VIRTUAL_ENV": "/their/venv", "PYTHONPATH": "/their/lib"}
    for name, value in (users | {"GITHUB_TOKEN": "theirs", "LINES_OF": "a\nb"}).items():
        monkeypatch.setenv(name, value)
    seen, expected = await variables(server), {**os.environ, **UNATTENDED}
    for name in ("PWD", "OLDPWD", "SHLVL", "_"):  # bash's own
        seen.pop(name, None)
        expected.pop(name, None)
    assert seen.pop("DEXTER_PARENT")  # by which a `dexter` among them comes under our caps
    assert seen == expected


@pytest.fixture
def launched_from(monkeypatch):
    """A function that leaves things as `uv run` does for the virtual environment it is given."""

    def launch(venv):
        monkeypatch.setattr(sys, "prefix", str(venv))
        monkeypatch.setenv("VIRTUAL_ENV", str(venv))
        monkeypatch.setenv("PATH", f"{venv}/bin:{os.defpath}")

    return launch


@pytest.mark.parametrize("place", ["../tools/dexter", ".local/share/uv/tools/dexter"])
async def test_c5_what_a_launcher_added_is_removed(
    server, project, launched_from, monkeypatch, place
):
    launched_from((project / place).resolve())
    monkeypatch.setenv("PYTHONPATH", f"{SOURCE}:/their/lib")
    seen = await variables(server)
    assert (seen["PATH"], seen["PYTHONPATH"]) == (os.defpath, "/their/lib")
    assert "VIRTUAL_ENV" not in seen


@pytest.mark.parametrize("place", ["venv", "../.venv", "../activated"])
async def test_c5_the_projects_or_an_activated_environment_stays(
    server, project, launched_from, monkeypatch, place
):
    launched_from(venv := (project / place).resolve())
    if place == "../activated":
        monkeypatch.setenv("VIRTUAL_ENV_PROMPT", "activated")
    seen = await variables(server)
    assert (seen["PATH"], seen["VIRTUAL_ENV"]) == (f"{venv}/bin:{os.defpath}", str(venv))
