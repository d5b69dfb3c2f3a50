"""Development commands, run through the Makefile."""
