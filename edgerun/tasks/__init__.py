"""Running one model with its pre- and post-processing, on the calling thread or in an engine."""
