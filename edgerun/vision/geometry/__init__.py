"""Boxes, polygons, and maps from one picture to another."""
