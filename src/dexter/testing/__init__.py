"""A scripted model server for tests. It speaks each protocol on a real socket, and is strict."""

from dexter.testing.script import Call, Failure, Raw, Reply, Request, Step
from dexter.testing.server import ScriptedServer

__all__ = ["Call", "Failure", "Raw", "Reply", "Request", "ScriptedServer", "Step"]
