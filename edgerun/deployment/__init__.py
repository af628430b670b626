"""A deployment's life: checking, starting, reloading, its status, the history and the monitor."""
