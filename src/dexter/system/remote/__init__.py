"""Another machine, reached through one `ssh` process."""
