"""How code, tasks and results travel through the git remote."""
