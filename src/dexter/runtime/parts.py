"""What a session is made of. `assembly` puts it together."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from dexter.agent.brake import Brake
from dexter.agent.compaction import Compactor
from dexter.agent.conversation import Conversation
from dexter.agent.hooks import Hooks
from dexter.agent.loop import Agent
from dexter.ai.choice import Models
from dexter.ai.credentials import Credentials
from dexter.ai.providers import Providers
from dexter.ai.transport import Transport
from dexter.guard.secrets import Secrets
from dexter.runtime.admission import Admission
from dexter.runtime.bus import Bus
from dexter.runtime.checkpoints import Checkpoints
from dexter.runtime.commands import Command, Prompts
from dexter.runtime.setup import Setup
from dexter.runtime.system_prompt import SystemPrompt
from dexter.runtime.toolbox import Toolbox
from dexter.tools.shell import Shell


class Parts(Struct, frozen=True, kw_only=True):
    conversation: Conversation
    agent: Agent
    brake: Brake
    compactor: Compactor
    providers: Providers
    models: Models
    credentials: Credentials
    transport: Transport
    system_prompt: SystemPrompt
    toolbox: Toolbox
    shell: Shell
    admission: Admission
    checkpoints: Checkpoints
    secrets: Secrets
    bus: Bus
    hooks: Hooks
    commands: Mapping[str, Command]
    prompts: Sequence[Prompts]
    needs_output: bool
    setup: Setup
