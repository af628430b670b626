"""Files that a deployment writes for months: who may read them, the room that they leave, and deleting the oldest."""
