"""Inputs for timing and comparing a model when there are no real ones."""

import numpy as np

from edgerun.graph import Array, Graph, Op


def sample_inputs(graph: Graph[Op], seed: int = 0) -> tuple[Array, ...]:
    """Noise for images and signals, zeros for what may be indices, and the initial state."""
    rng = np.random.default_rng(seed)
    arrays = []
    values: Array
    for x in graph.inputs[: len(graph.inputs) - len(graph.state)]:
        if x.dtype.kind == "f":
            values = rng.random(x.shape)
        elif x.dtype.kind in "iu" and x.dtype.itemsize <= 2:
            values = rng.integers(np.iinfo(x.dtype).min, np.iinfo(x.dtype).max, x.shape, endpoint=True)
        else:
            values = np.zeros(x.shape)
        arrays.append(np.asarray(values, x.dtype))
    return (*arrays, *graph.state)
