"""Built-in extensions. They use the same API as a user's own."""
