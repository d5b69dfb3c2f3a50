"""`dexter fanout`: a list of tasks, run as one batch that can be resumed."""
