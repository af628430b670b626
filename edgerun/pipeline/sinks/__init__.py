"""Where records go: a module for each sink `type`."""
