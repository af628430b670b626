"""Writing video: the packets kept for clips, files that play whatever ends them, and limits on a disk's use."""
