"""What the kernel generators are made of: loops, tiles, multiply-adds and the model of a core."""
