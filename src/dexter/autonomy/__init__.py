"""Work that goes on unattended: one supervisor, and each loop as a policy on it."""
