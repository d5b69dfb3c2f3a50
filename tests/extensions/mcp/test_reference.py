"""Against the protocol's reference server."""

import os
import socket
import subprocess

import pytest

import dexter
from tests.support import peers
from tests.support.mcp import Typist, declare
from tests.support.requests import user_texts
from tests.support.tool_calls import calling
from tests.support.wire import images

# It listens on every interface unless it is made to take one.
LOOPBACK = """const { Server } = require("net"), listen = Server.prototype.listen;
Server.prototype.listen = function (port, then) {
  return listen.call(this, port, "127.0.0.1", then);
};
"""


@pytest.fixture(params=["stdio", "streamableHttp", "sse"])
def reference(request, tmp_path):
    program, transport = peers.program("mcp-server-everything"), request.param
    if transport == "stdio":
        yield declare(all={"command": program, "args": [transport]})
        return
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (tmp_path / "loopback.cjs").write_text(LOOPBACK)
    env = os.environ | {"PORT": str(port), "NODE_OPTIONS": f"-r {tmp_path}/loopback.cjs"}
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen([program, transport], env=env, text=True, **streams) as process:
        try:
            assert any(f"port {port}" in line for line in process.stderr)
            kind, path = ("sse", "sse") if transport == "sse" else ("http", "mcp")
            yield declare(all={"type": kind, "url": f"http://127.0.0.1:{port}/{path}"})
        finally:
            process.kill()


class FormFiller(Typist):
    async def select(self, title, options):
        self.questions.append(title)
        return "Answer" if "Answer" in options else options[0]


@pytest.mark.sampled(1)
async def test_tools_resources_prompts_and_questions_work(reference, server, agent_dir):
    server.install(agent_dir, input=["text", "image"])
    async with calling(server, ui=(user := FormFiller("Ada"))) as model:
        assert '"name":"mcp__all__get-sum"' in await model.ok("tool_search", query="sum of numbers")
        added = await model.ok("use_tool", name="mcp__all__get-sum", arguments={"a": 2, "b": 3})
        assert added == "The sum of 2 and 3 is 5."

        assert len((await model.call("mcp__all__get-tiny-image")).images) == 1
        assert len(images(server.requests[-1])) == 1

        weather = await model.call("mcp__all__get-structured-content", location="Chicago")
        assert set(weather.details["structuredContent"]) >= {"temperature", "humidity"}
        assert weather.text.count("temperature") == 1

        await model.ok("mcp__all__trigger-long-running-operation", duration=0.1, steps=2)
        updates = [e for e in model.events if isinstance(e, dexter.events.ToolExecutionUpdate)]
        assert updates[0].partial_result.content[0].text == "1 of 2"

        listed = await model.ok("mcp__all__list_resources")
        assert "demo://resource/dynamic/text/{resourceId}" in listed
        uri = "demo://resource/static/document/architecture.md"
        assert uri in listed
        assert "# Everything Server" in await model.ok("mcp__all__read_resource", uri=uri)

        assert "Name: Ada" in await model.ok("mcp__all__trigger-elicitation-request")
        assert user.questions[0].startswith("The MCP server all asks:")

        server.script("Sunny.")
        await model.session.prompt('/mcp__all__args-prompt "New York" state=NY')
        assert user_texts(server.requests[-1])[-1] == "What's weather in New York, NY?"
        with pytest.raises(dexter.InputError, match=r"Write /mcp__all__args-prompt city \[state\]"):
            await model.session.prompt("/mcp__all__args-prompt")
        assert model.warnings == []
