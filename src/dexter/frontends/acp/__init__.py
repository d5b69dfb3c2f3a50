"""The Agent Client Protocol, by which an editor drives Dexter."""
