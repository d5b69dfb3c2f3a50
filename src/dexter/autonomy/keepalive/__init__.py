"""`dexter keepalive`: working through a roadmap, where only the harness ticks."""
