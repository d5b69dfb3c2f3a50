"""Assembles a session: settings, instructions, extensions, tools and the prompt."""
