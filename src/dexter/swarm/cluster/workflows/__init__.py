"""What Temporal replays. A change to their steps needs a new `TASK_QUEUE`."""
