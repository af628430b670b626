"""Arm NN's delegate keys, its ExecuteNetwork command, and its files."""
