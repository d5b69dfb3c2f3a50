"""Snapshots of a project, and going back to one."""
