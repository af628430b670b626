"""Arrays, image files and video frames, as a player or a viewer shows them."""
