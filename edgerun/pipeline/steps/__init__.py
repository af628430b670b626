"""What a pipeline does with each frame: a module for each step `type`."""
