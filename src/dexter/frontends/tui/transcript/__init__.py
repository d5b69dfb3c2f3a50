"""The conversation as the user sees it."""
