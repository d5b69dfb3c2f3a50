"""`make conformance`: the official MCP suite's client scenarios, each against a real session.

Usage: python -m scripts.conformance [SCENARIO...]. The suite runs this file again as its client,
with a server's URL. There a scripted model calls every tool, and a user accepts what is filled in.
"""

import asyncio
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from dexter import UI, Options, events, open_session
from dexter.system.paths import Place, agent_dir
from dexter.testing import Call, ScriptedServer
from scripts import peers

EXPECTED_FAILURES = {
    "auth/cross-app-access-complete-flow": "Dexter has no login to an enterprise identity provider",
}
_SCENARIO = "MCP_CONFORMANCE_SCENARIO"
_METADATA_URL = "https://conformance-test.local/client-metadata.json"
"""The client ID that the suite expects. Nobody fetches it."""
_BROWSER = [sys.executable, "-c", "import sys, urllib.request as web; web.urlopen(sys.argv[1])"]


def main(scenarios: list[str]) -> int:
    peers.install("conformance")
    scenarios = scenarios or re.findall(r"^ +- (\S+)", _suite("list", "--client").stdout, re.M)
    client, passes, surprises = f"{sys.executable} -m scripts.conformance", 0, 0
    for name in scenarios:
        done = _suite("client", "--command", client, "--scenario", name, "--timeout", "90000")
        passed, excuse = done.returncode == 0, EXPECTED_FAILURES.get(name)
        print(f"{'pass' if passed else 'FAIL'}  {name}" + f" ({excuse})" * bool(excuse), flush=True)
        passes += passed
        if passed == bool(excuse):
            surprises += 1
            print(done.stdout)
    print(f"{passes} of {len(scenarios)} scenarios pass.")
    return int(surprises > 0 or not scenarios)


def _suite(*arguments: str) -> "subprocess.CompletedProcess[str]":
    with tempfile.TemporaryDirectory(prefix="conformance-") as home:
        env = {"HOME": home, "PATH": peers.search_path(), "PYTHONPATH": str(peers.ROOT)}
        env |= {
            "BROWSER": shlex.join(_BROWSER),
            "PYTHON_KEYRING_BACKEND": "keyring.backends.fail.Keyring",
        }
        argv = [str(peers.BIN / "conformance"), *arguments]
        return subprocess.run(
            argv, cwd=home, env=env, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )


class _Agreeable(UI):
    interactive = True

    async def select(self, title: str, options: Sequence[str]) -> str:
        return "Answer" if "Answer" in options else options[0]

    async def confirm(self, title: str, message: str = "") -> bool:
        return True

    async def input(self, title: str, default: str = "", *, secret: bool = False) -> str:
        if title.startswith("Waiting for the browser"):
            await asyncio.Event().wait()
        return default


def _oauth() -> dict[str, str]:
    """What a user of the scenario's server would have been told to write."""
    scenario, told = (
        os.environ[_SCENARIO],
        json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}")),
    )
    fields = {
        "clientId": told.get("client_id"),
        "clientSecret": told.get("client_secret"),
        "privateKey": told.get("private_key_pem"),
        "signingAlgorithm": told.get("signing_algorithm"),
        "grantType": "client_credentials" * ("client-credentials" in scenario),
        "clientMetadataUrl": _METADATA_URL * ("cimd" in scenario),
    }
    return {name: value for name, value in fields.items() if value}


async def _client(url: str) -> None:
    def show(event: events.Event) -> None:
        if isinstance(event, events.Notice | events.ToolExecutionEnd):
            print(event, file=sys.stderr)

    with ScriptedServer() as model:
        model.install(agent_dir())
        servers = {"suite": {"url": url, "oauth": _oauth()}}
        Place.MCP.path.write_text(json.dumps({"mcpServers": servers}))
        options = Options(cwd=Path.cwd(), model="scripted/model", save=False)
        async with open_session(options, show, _Agreeable()) as session:
            listed = await session.prompt("/mcp tools suite")
            print(listed.error or listed.answer, file=sys.stderr)
            for name in re.findall(r"^  (mcp__\S+)", listed.answer, re.M):
                model.script(Call(name, {"a": 2, "b": 3} if "add_numbers" in name else {}), "Done.")
                await session.prompt("Call it.")


if __name__ == "__main__":
    sys.exit(asyncio.run(_client(sys.argv[-1])) if _SCENARIO in os.environ else main(sys.argv[1:]))
