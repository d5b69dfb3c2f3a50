"""What protects the user: the ledger, permissions, trust, the sandbox and secrets."""
