"""The live page, `/metrics` and `/healthz`. Nothing is drawn or counted for them until somebody asks."""
