"""Finding the layers that score a detector's classes, for `passes/sparse_head.py`."""

from collections.abc import Callable

import numpy as np

from edgerun.graph import Array, Graph, Tensor
from edgerun.ops import Operator
from edgerun.vision.decoders.origins import Ancestry, Origin


def score_layers(graph: Graph[Operator], x: Tensor, scores_of: Callable[[Array], Array]) -> list[Tensor]:
    """Return the convolutions' outputs whose sigmoids are the values that `scores_of` picks from `x`, or none."""
    ancestry = Ancestry(graph, x)
    if (scores_of(ancestry.origins()) != Origin.PROBABILITY).any():
        return []
    numbers, tensors = ancestry.numbered_producers()
    found = [tensors[int(number)] for number in np.unique(scores_of(numbers))]
    convolved = {node.outputs[0] for node in graph.nodes if node.op.name == "CONV_2D"}
    return found if all(logits in convolved and logits.shape[0] == 1 for logits in found) else []


def ranked_score_layers(graph: Graph[Operator]) -> list[Tensor]:
    """Do the same for a model that ranks its own cells by their best scores, as an end-to-end YOLO does."""
    writers = {x: node for node in graph.nodes for x in node.outputs}
    ranking = next((node for node in graph.nodes if node.op.name == "TOPK_V2"), None)
    best = writers.get(ranking.sources[0]) if ranking else None
    if best is None or best.op.name != "REDUCE_MAX":
        return []
    return score_layers(graph, best.sources[0], lambda scores: scores)
