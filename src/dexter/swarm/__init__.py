"""Running agents as tasks."""
