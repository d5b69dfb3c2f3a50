"""The operating system: paths, files, locks and processes."""
