"""`dexter web`: a local page over the same code as the command line, with no state of its own."""
