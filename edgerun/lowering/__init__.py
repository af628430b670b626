"""Operators reduced to the few kinds of layer that a compiling backend generates code for.

`rules` turns each operator into layers, `fusion` merges neighbours, and `storage` decides which tensors share memory.
"""
