"""`dexter doctor`: what is wrong with this installation, and what would mend it."""
