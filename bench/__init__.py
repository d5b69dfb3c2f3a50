"""Dexter beside pi, on one machine and against one loopback server. Run by `make bench`."""
