"""An editor, made of the ACP SDK's client."""

import asyncio
import json
from contextlib import asynccontextmanager

import acp
from acp import schema

from dexter import Options
from dexter.frontends.acp.agent import Agent
from dexter.frontends.acp.transport import Link


class Editor:
    """`answers` are the starts of the options to choose, or a form's text. None leaves it open."""

    def __init__(self):
        self.updates, self.questions, self.answers = [], [], []

    def on_connect(self, agent):
        self.agent = agent

    async def session_update(self, session_id, update, **_):
        self.updates.append(update)

    async def request_permission(self, session_id, tool_call, options, **_):
        self.questions.append((tool_call, options))
        if (answer := self.answers.pop(0)) is None:
            await asyncio.Event().wait()
        chosen = next(option for option in options if option.name.startswith(answer))
        outcome = schema.AllowedOutcome(option_id=chosen.option_id)
        return schema.RequestPermissionResponse(outcome=outcome)

    async def create_elicitation(self, message, mode, **_):
        self.questions.append((message, mode))
        return schema.AcceptElicitationResponse(content={"answer": self.answers.pop(0)})

    async def new(self, cwd, servers=()):
        self.opened = await self.agent.new_session(cwd=str(cwd), mcp_servers=list(servers))
        return self.opened.session_id

    async def say(self, id, *blocks):
        blocks = [schema.TextContentBlock(text=b) if isinstance(b, str) else b for b in blocks]
        return (await self.agent.prompt(session_id=id, prompt=blocks)).stop_reason

    def of(self, kind):
        return [update for update in self.updates if update.session_update == kind]

    def text(self, kind="agent_message_chunk"):
        return "".join(getattr(update.content, "text", "") for update in self.of(kind))

    def ended_calls(self):
        return [u for u in self.of("tool_call_update") if u.status in ("completed", "failed")]


class _Wire:
    def __init__(self):
        self._lines = asyncio.Queue()
        self.link = Link(self._lines.put_nowait)

    async def send(self, message):
        self.link.feed(json.dumps(message).encode())

    async def receive(self):
        return json.loads(await self._lines.get())

    async def close(self):
        self.link.end()


@asynccontextmanager
async def editor(can=None, **options):
    """With the agent in this process, which saves each test the SDK's import."""
    link = (wire := _Wire()).link
    serving = asyncio.create_task(Agent(Options(**options), "0", link).serve())
    connection = acp.connect_to_agent(client := Editor(), wire, use_unstable_protocol=True)
    try:
        capabilities = schema.ClientCapabilities.model_validate(can or {})
        client.greeting = await connection.initialize(1, capabilities)
        yield client
    finally:
        link.end()
        await serving
        await connection.close()
