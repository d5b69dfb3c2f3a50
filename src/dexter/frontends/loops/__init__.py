"""What the unattended loops print: their progress, their status and their reports."""
