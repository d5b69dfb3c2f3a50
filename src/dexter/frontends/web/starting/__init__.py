"""Starting and resuming runs from the page, always by the real command."""
