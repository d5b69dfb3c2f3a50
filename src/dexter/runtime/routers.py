"""Putting a router to use in a session. It loads only once one is chosen."""

from pathlib import Path

from dexter.agent.conversation import Conversation
from dexter.agent.routing import Routing
from dexter.ai.choice import Models
from dexter.ai.model import Model
from dexter.runtime.settings import load_settings


async def routing_for(
    model: Model, conversation: Conversation, models: Models, project: Path | None
) -> Routing:
    """With its lanes resolved. The one in use goes on, with what servers have told it."""
    routing = conversation.routing if model is conversation.model else None
    router, ledger = models.routers[str(model)], conversation.gate.ledger
    routing = routing or Routing(router, models, ledger, lambda: load_settings(project).model)
    await routing.resolve()
    return routing
