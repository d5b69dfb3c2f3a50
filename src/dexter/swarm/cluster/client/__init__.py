"""The side that sends tasks, pays for them and takes in their results."""
