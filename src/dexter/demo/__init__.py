"""`dexter demo`: a real build whose model is a script."""
