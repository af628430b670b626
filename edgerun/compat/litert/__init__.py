"""A stand-in for LiteRT's Python interpreter."""
