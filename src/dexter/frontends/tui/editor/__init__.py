"""The box in which the user types."""
