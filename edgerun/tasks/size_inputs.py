"""Detectors that take the picture's size as a further input, to scale their boxes.

A task maps boxes back to the picture itself. So the model is always told the size of its own input, which makes that
further input a constant.
"""

from dataclasses import replace

import numpy as np

from edgerun.graph import Array, Graph, Tensor
from edgerun.network.interface import Interface, TensorSpec
from edgerun.network.model_file import ModelFile
from edgerun.ops import Operator
from edgerun.passes.folding import Folder
from edgerun.passes.prune import prune
from edgerun.vision.warp.preprocess import layout_of

_SIZE_SHAPE = (1, 2)


def with_size_given(file: ModelFile) -> ModelFile:
    """Return the model with only its picture as an input, if all its others are sizes. Else return it as it is."""
    specs = file.interface.inputs
    others = [i for i, spec in enumerate(specs) if spec.shape != _SIZE_SHAPE or _meaning(spec) is None]
    if len(specs) == 1 or len(others) != 1 or file.graph.state:
        return file
    [picture] = others
    width, height, *_ = layout_of(specs[picture])
    values = {"size": [[width, height]], "shape": [[height, width]], "scale": [[1, 1]]}
    given = {
        i: np.array(values[word], spec.dtype)
        for i, spec in enumerate(specs)
        if i != picture and (word := _meaning(spec))
    }
    graph = _with_constants(file.graph, given)
    outputs = graph.outputs[: len(file.interface.outputs)]
    return replace(
        file,
        data_hash=file.data_hash + b" with its size",
        original=graph if file.original is file.graph else _with_constants(file.original, given),
        graph=graph,
        interface=Interface(
            graph.inputs, outputs, {specs[picture].name: 0}, file.interface.output_positions, graph.varying
        ),
    )


def _meaning(spec: TensorSpec) -> str | None:
    """The DETRs call it `orig_target_sizes`, and Paddle's exports have `im_shape` and `scale_factor`."""
    return next((word for word in ("size", "shape", "scale") if word in spec.name.lower()), None)


def _with_constants(graph: Graph[Operator], given: dict[int, Array]) -> Graph[Operator]:
    """Replace the inputs at these positions, and compute whatever is known then."""
    known: dict[Tensor | None, Tensor] = {
        graph.inputs[i]: replace(graph.inputs[i], data=data) for i, data in given.items()
    }
    folder = Folder()
    nodes = []
    for node in graph.nodes:
        if not known.keys().isdisjoint(node.inputs):
            node = replace(node, inputs=tuple(known.get(x, x) for x in node.inputs))
            if not node.sources:
                known.update(zip(node.outputs, folder.resolve(node).outputs, strict=True))
                continue
        nodes.append(node)
    inputs = tuple(x for x in graph.inputs if x not in known)
    outputs = tuple(known.get(x, x) for x in graph.outputs)
    return prune(
        replace(graph, inputs=inputs, outputs=outputs, nodes=tuple(nodes), origin=graph.origin + b" with its size")
    )
