"""Git worktrees in the agent folder, whose work ends up on their branch however they are left."""

from dexter.swarm.worktrees.furnishing import furnish
from dexter.swarm.worktrees.record import Closed
from dexter.swarm.worktrees.source import Source
from dexter.swarm.worktrees.suggestion import suggestion
from dexter.swarm.worktrees.worktree import Worktree, recover, sweep

__all__ = ["Closed", "Source", "Worktree", "furnish", "recover", "suggestion", "sweep"]
