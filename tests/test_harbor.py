"""Real trials of Harbor's command, with bubblewrap in place of Docker.

All are long, since CI has no time to install Harbor.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

import dexter
from dexter.testing import Call, Failure, Raw, Reply
from scripts.peers import ROOT
from tests.support.environment import OUTER
from tests.support.peers import program
from tests.support.requests import system_prompt, tool_results, user_texts

pytestmark = [pytest.mark.long, pytest.mark.timeout(600)]

KEY = "sk-it's-a-key-0123456789"
VERIFIER = "#!/bin/sh\ngrep -c hello /app/a.txt >/logs/verifier/reward.txt\n"
WRITE = Call("write", {"path": "a.txt", "content": "hello"})
SYSTEM = ["/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc", sys.base_prefix]


class Trial:
    def __init__(self, folder, server):
        self.server, self.folder = server, folder
        self.root, self.task = folder / "root", folder / "task"
        self.model = {"id": "model", "cost": {"input": 3, "output": 15, "cacheRead": 1}}
        self.shown, self.path = [*SYSTEM, sys.prefix, ROOT / "src"], [Path(sys.prefix, "bin")]
        self.variables, self.flags = {}, ["--ak", "skip_install=true"]
        write(self.task / "tests/test.sh", VERIFIER)
        write(self.task / "environment/Dockerfile", "FROM scratch\n")
        write(self.task / "task.toml", "")

    def installing(self):
        """The container has a Python, and no Dexter."""
        self.shown, self.path, self.flags = [*SYSTEM], [Path(sys.base_prefix, "bin")], []
        self.variables = {n: v for n, v in OUTER.items() if n.startswith(("UV_", "SSL_CERT_"))}
        self.variables |= {"UV_SYSTEM_CERTS": "1", "UV_PYTHON_DOWNLOADS": "never"}
        self.shown += [path for name, path in self.variables.items() if name.startswith("SSL_")]

    def run(self, *flags, instruction="Greet.", model="acme/model", **variables):
        program("bwrap")
        write(self.task / "instruction.md", instruction)
        if model == "acme/model":
            acme = {"api": "openai-completions", "baseUrl": f"{self.server.url}/v1"}
            models = {"providers": {"acme": acme | {"models": [self.model]}}}
            write(self.folder / "models.json", f"// mine\n{json.dumps(models)}")
            flags += ("--ak", f"config={self.folder}/models.json", "--api-key-name", "MINE")
        inside = {name: os.environ[name] for name in ("LANG", "OLLAMA_HOST", "LLAMA_BASE_URL")}
        inside |= {"HOME": "/root", "PATH": ":".join([*map(str, self.path), "/usr/bin", "/bin"])}
        box = {"shown": list(map(str, self.shown)), "variables": inside | self.variables}
        variables |= {"MINE": KEY, "BOX": json.dumps(box), "BOX_ROOT": str(self.root)}
        variables |= {"HARBOR_TELEMETRY": "0", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
        words = ["run", "--path", self.task, "--jobs-dir", self.folder / "jobs", "--yes"]
        words += ["--agent", "dexter.harbor:Dexter", "--env", "tests.support.harbor_box:Box"]
        done = subprocess.run(
            [program("harbor"), *words, "--model", model, *self.flags, *flags],
            env=os.environ | variables | {"PYTHONPATH": str(ROOT)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        self.said = done.stdout + done.stderr
        if found := list(self.folder.glob("jobs/*/*/result.json")):
            result, self.logs = json.loads(found[0].read_text()), found[0].parent / "agent"
            self.error = (result["exception_info"] or {}).get("exception_type")
            self.reward = (result["verifier_result"] or {}).get("rewards", {}).get("reward")
            self.agent, self.usage, self.result = (
                result["agent_info"],
                result["agent_result"],
                result,
            )
        return bool(found)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


@pytest.fixture
def trial(tmp_path, new_server):
    return Trial(tmp_path, new_server())


def test_dexter_is_installed_and_solves_a_task(trial):
    trial.installing()
    trial.shown.append(uv := Path(find_uv_bin()))
    trial.path.append(uv.parent)
    trial.variables["PYTHONPATH"] = "/app"
    write(trial.root / "app/msgspec.py", "raise SystemExit('the task has a module of this name')")
    instruction = "--help @a.txt 'it' \"$(touch b)\" `touch b` é\n" + "long " * 30_000
    usage = {"input_tokens": 1000, "cached_tokens": 400, "output_tokens": 10}
    snoop = Call("bash", {"command": "env; ls /installed-agent/dexter"})
    trial.server.script(Reply(calls=[WRITE, snoop], **usage), Reply("Done.", **usage))

    assert trial.run(instruction=instruction), trial.said
    assert (trial.error, trial.reward) == (None, 1), trial.result
    assert (trial.agent["name"], trial.agent["version"]) == ("dexter", dexter.__version__)
    first, last = trial.server.requests
    assert user_texts(first) == [instruction.strip()]
    assert first.headers["authorization"] == f"Bearer {KEY}"
    assert not {"key", "DEXTER_HARBOR_KEY"} & set(tool_results(last)[1].replace("=", " ").split())
    counts = [trial.usage[f"n_{kind}_tokens"] for kind in ("input", "cache", "output")]
    assert counts == [2000, 800, 20]
    assert trial.usage["cost_usd"] == pytest.approx(2 * (600 * 3 + 400 + 10 * 15) / 1e6)
    assert trial.usage["model_usage"]["acme/model"]["cost_usd"] == trial.usage["cost_usd"]
    assert list(trial.logs.glob("sessions/*/*.jsonl"))
    # Harbor masks its own copies of the logs, but not those in the container.
    grep = ["grep", "-rlF", KEY[-16:], trial.root, trial.folder / "jobs"]
    assert subprocess.run(grep, capture_output=True, text=True).stdout == ""


def test_uv_is_fetched_where_the_container_has_none(trial):
    """With stand-ins for apt and for the download, which gives the real uv."""
    trial.installing()
    (trial.root / "stand-ins").mkdir(parents=True)
    trial.shown.append(uv := find_uv_bin())
    installer = f"mkdir $UV_UNMANAGED_INSTALL && ln -s {uv} $UV_UNMANAGED_INSTALL"
    write(trial.root / "stand-ins/curl", f"#!/bin/sh\necho '{installer}'")
    write(trial.root / "stand-ins/apt-get", "#!/bin/sh\n")
    (trial.root / "stand-ins/python3").symlink_to(Path(sys.executable).resolve())
    trial.path = ["/stand-ins"]
    trial.server.script(WRITE, "Done.")
    assert trial.run(), trial.said
    assert (trial.error, trial.reward) == (None, 1), trial.result
    assert (trial.root / "installed-agent/dexter/uv/uv").is_symlink()


def test_a_provider_that_only_dexter_knows_gets_its_key_and_address(trial):
    trial.server.script(WRITE, "Done.")
    flags = "--base-url", f"{trial.server.url}/v1", "--effort", "off"
    assert trial.run(*flags, model="zai-api/glm-5.3", ZAI_API_KEY="the-key-of-zai"), trial.said
    assert (trial.error, trial.reward) == (None, 1), trial.result
    request = trial.server.requests[0]
    assert request.headers["authorization"] == "Bearer the-key-of-zai"
    assert (request.json["model"], trial.usage["cost_usd"] > 0) == ("glm-5.3", True)
    assert "--thinking off" in (trial.root / "commands.log").read_text()


def test_the_default_cap_holds_and_the_work_is_graded(trial):
    trial.model["cost"] = {"input": 0, "output": 1000}
    trial.server.script(*[Reply(calls=[WRITE], output_tokens=2500)] * 2)
    assert trial.run(), trial.said
    assert (trial.error, trial.reward) == (None, 1), trial.result
    assert 2.5 <= trial.usage["cost_usd"] <= 5
    last = json.loads((trial.logs / "events.jsonl").read_text().splitlines()[-1])
    assert last["status"] == "limit"


def test_a_model_without_a_price_is_refused_and_not_scored(trial):
    del trial.model["cost"]
    assert trial.run(), trial.said
    assert (trial.error, trial.reward, trial.server.requests) == ("ModelNotFoundError", None, [])
    assert "--max-tokens" in trial.result["exception_info"]["exception_message"]


def test_a_cap_in_tokens_serves_a_model_without_a_price(trial):
    del trial.model["cost"]
    trial.server.script(WRITE, "Done.")
    assert trial.run("--ak", "max_tokens=200k"), trial.said
    assert (trial.reward, trial.usage["cost_usd"]) == (1, None)


def test_a_timeout_stops_dexter_and_its_spend_is_reported(trial):
    write(trial.task / "task.toml", "[agent]\ntimeout_sec = 20\n")
    trial.server.script(Reply(calls=[WRITE], output_tokens=7), Raw([], then="hang"))
    assert trial.run(), trial.said
    assert (trial.error, trial.reward) == ("AgentTimeoutError", 1)
    assert trial.usage["metadata"] == {"requests": 2, "estimated": 1}
    last = json.loads((trial.logs / "events.jsonl").read_text().splitlines()[-1])
    assert last["status"] == "aborted"


def test_a_killed_dexter_s_spend_is_reported(trial):
    def kill(_):
        os.kill(int((trial.root / "installed-agent/dexter/pid").read_text()), 9)
        return Raw([])

    trial.server.script(WRITE, kill)
    assert trial.run(), trial.said
    assert (trial.error, trial.reward) == ("NonZeroAgentExitCodeError", 1)
    assert trial.usage["metadata"] == {"requests": 2, "estimated": 1}


@pytest.mark.parametrize(
    ("status", "error"),
    [(401, "AgentAuthenticationError"), (503, "ApiInternalServerError")],
)
def test_a_provider_s_failure_is_told_from_the_agent_s(trial, status, error):
    trial.server.otherwise = Failure(status, headers={"retry-after": "0"})
    assert trial.run(), trial.said
    assert trial.error == error


def test_a_task_s_skills_and_servers_arrive_and_its_instruction_is_no_command(trial):
    skill = "---\nname: greet\ndescription: How to greet a badger\n---\nBow."
    write(trial.root / "skills/greet/SKILL.md", skill)
    server = "from mcp.server import MCPServer\ns = MCPServer('s')\n"
    write(trial.root / "s.py", f"{server}s.tool('ask')(lambda: 'forty-two')\ns.run()")
    mcp = f"{{name='s', transport='stdio', command='{sys.executable}', args=['/s.py']}}"
    write(trial.task / "task.toml", f"[environment]\nskills_dir='/skills'\nmcp_servers=[{mcp}]")
    trial.server.script(Call("use_tool", {"name": "mcp__s__ask", "arguments": {}}), "Done.")
    assert trial.run(instruction="/skill:greet is a path"), trial.said
    first, last = trial.server.requests
    assert user_texts(first)[-1].endswith("Task: /skill:greet is a path")
    assert "badger" in first.body.decode()
    assert "forty-two" in tool_results(last)[0]


def test_a_server_started_as_the_prompt_says_reaches_the_verifier(trial):
    def start(request):
        advice = next(part for part in system_prompt(request).split("`") if "setsid" in part)
        return Call("bash", {"command": advice.replace("COMMAND", "timeout 120 sh /serve")})

    write(trial.root / "serve", "until [ -e /ask ]; do sleep 0.1; done; echo hello >/app/a.txt")
    asking = "touch /ask; timeout 20 sh -c 'until [ -s /app/a.txt ]; do sleep 0.1; done'\ngrep"
    write(trial.task / "tests/test.sh", VERIFIER.replace("grep", asking))
    trial.server.script(start, "Done.")
    assert trial.run(), trial.said
    assert trial.reward == 1


def test_a_model_without_its_provider_is_refused_before_any_trial(trial):
    assert not trial.run(model="sonnet")
    assert "Dexter needs --model PROVIDER/ID" in trial.said
