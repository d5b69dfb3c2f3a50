"""Other agents' commands, as a way to do a task."""

from dexter.swarm.lanes.admission import check
from dexter.swarm.lanes.running import run_lane

__all__ = ["check", "run_lane"]
