"""`dexter vortex`: change the code, run the eval, and keep only what is a gain."""
