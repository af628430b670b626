"""A model file made ready to run: read, resolved, placed on backends and compiled. No threads and no trio."""
