"""Running tasks on other machines, through Temporal and a git remote."""
