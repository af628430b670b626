"""Looking after the disk: deleting old files, leaving room for others, and telling age when the clock is wrong."""
