"""The delegate library that LiteRT itself loads.

The C is glue. It describes LiteRT's graph to a *helper*, which is edgerun in a child process. The helper says which
nodes to claim, and later compiles each *partition* of them into an image that the C maps and calls. A partition that is
not for CpuAcc stays in the helper, which then runs it too.
"""
