"""Markdown as styled lines, rendered while it streams."""
