"""Tools for the loading depot."""
