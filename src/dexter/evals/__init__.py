"""`dexter eval`: harnesses, models and settings, compared on tasks with hidden checks."""
