"""What each loop's process leaves on disk, by which any other process can see and steer it."""
