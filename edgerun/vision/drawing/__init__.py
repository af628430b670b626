"""Drawing what was found. It needs Pillow, which is an extra."""
