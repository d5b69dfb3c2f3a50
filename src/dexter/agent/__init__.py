"""The agent: its loop, events, dispatch, compaction and session log."""
