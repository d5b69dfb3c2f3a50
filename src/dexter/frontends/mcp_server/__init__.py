"""`dexter mcp serve`: fanout and the state of runs, as MCP tools for other agents."""
