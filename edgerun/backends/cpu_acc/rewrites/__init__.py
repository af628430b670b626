"""Passes over the lowered graph that suit it to the target, before any code is generated."""
