"""The interactive terminal UI."""
