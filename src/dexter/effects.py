"""What a tool can say that a call will do, so that permissions can judge it. See `Tool.effects`."""

from dexter.guard.effects import Deletes, Reads, Script, Writes

__all__ = ["Deletes", "Reads", "Script", "Writes"]
