"""Pure functions over a `Graph`."""
