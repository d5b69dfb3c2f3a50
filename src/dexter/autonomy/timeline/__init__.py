"""What the loops have committed, and the three verbs on it. Nothing here draws or asks."""
