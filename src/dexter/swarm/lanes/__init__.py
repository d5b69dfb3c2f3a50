"""Other agents' commands, as a way to do a task."""

from dexter.swarm.lanes.admission import admit
from dexter.swarm.lanes.running import run_lane

__all__ = ["admit", "run_lane"]
