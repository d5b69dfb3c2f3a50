"""A `dexter` in an agent's command hands its tasks to that agent, as its subagents."""
