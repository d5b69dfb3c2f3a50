"""`dexter build`: from a goal to proven features, in stages that each start with a fresh agent."""
