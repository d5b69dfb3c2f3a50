"""The side that does the tasks: `dexter worker`."""
