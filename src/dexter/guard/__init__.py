"""What protects the user: the ledger, and the environment that commands get."""
