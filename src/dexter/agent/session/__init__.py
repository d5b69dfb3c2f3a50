"""The session log: pi's version 3 tree, and the prompt that a branch of it yields."""
