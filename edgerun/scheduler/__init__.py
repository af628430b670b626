"""The engine: loaded networks, their placement, and the worker pools that they share."""
