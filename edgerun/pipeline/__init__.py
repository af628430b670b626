"""YAML deployments: sources, steps and sinks around the engine."""
