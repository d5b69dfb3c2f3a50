"""Built-in extensions. They register as a user's do, and may use the session's private parts."""
