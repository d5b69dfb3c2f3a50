"""One module for each rule in RULES.md."""
