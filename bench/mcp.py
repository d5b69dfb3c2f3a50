"""What MCP servers with many tools add to a start and to a request, once their lists are cached."""

import json
import subprocess
import sys
from collections.abc import Iterator
from functools import partial

from bench.contenders import Contender, Home
from bench.headless import first_request
from bench.report import Row, in_turn
from dexter.testing import ScriptedServer

SERVERS, TOOLS_EACH = 5, 60
ROUNDS = 31
MAX_ADDED_BYTES = 1024
_SERVER = f"""
from mcp.server.mcpserver import MCPServer

def act(project: str, query: str, limit: int = 20) -> str:
    return query

server = MCPServer("many")
for number in range({TOOLS_EACH}):
    about = f"Carry out operation {{number}} on the records of a project, and report the outcome."
    server.add_tool(act, name=f"operation_{{number}}", description=about)
server.run()
"""


def measure(server: ScriptedServer, dexter: Contender, pi: Contender) -> Iterator[Row]:
    with dexter.home(server) as full, dexter.home(server) as plain:
        _fill(full)
        many, none = in_turn(
            ROUNDS, partial(first_request, server, full), partial(first_request, server, plain)
        )
    tools = f"{SERVERS * TOOLS_EACH} MCP tools"
    yield Row(f"Start with {tools}", "ms", many[0], none[0], "no servers", 1.1)
    yield Row(
        f"Added to the request by {tools}", "B", many[1] - none[1], MAX_ADDED_BYTES, "1 KB", 1
    )


def _fill(home: Home) -> None:
    entry = {"command": sys.executable, "args": ["-c", _SERVER]}
    servers = {f"service-{number}": entry for number in range(SERVERS)}
    file = home.folder / home.contender.agent_dir / "mcp.json"
    file.write_text(json.dumps({"mcpServers": servers}))
    argv = [str(home.contender.program), "mcp", "list"]
    listed = subprocess.check_output(argv, cwd=home.project, env=home.environment, text=True)
    assert listed.count("running") == SERVERS, listed
