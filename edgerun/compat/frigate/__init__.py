"""A detector for Frigate, which sends it models and pictures over ZeroMQ."""
