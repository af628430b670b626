"""From a subgraph as written to one that can be compiled: concrete shapes, constants folded, dead code gone."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edgerun.errors import EdgerunError, ModelError
from edgerun.graph import MAX_RANK, MAX_TENSOR_BYTES, Graph, Module, Node, Shape, Tensor, TensorType
from edgerun.ops import Operator, ShapeError, Unknown, Unsupported, evaluate, infer_types
from edgerun.passes.prune import prune

MAX_FOLDED_BYTES = 1 << 30
EDGE_TPU = "edgetpu-custom-op"


def resolve(module: Module[Operator], subgraph: int, input_shapes: Sequence[Shape]) -> Graph[Operator]:
    """Infer every shape from the inputs', which override what the file declares."""
    graph = module.subgraphs[subgraph]
    inputs = [Tensor(x.name, x.type.with_shape(shape)) for x, shape in zip(graph.inputs, input_shapes, strict=True)]
    resolver = _Resolver(module)
    try:
        resolved = resolver.resolve(subgraph, inputs)
    except ModelError:
        if not resolver.missing:  # Otherwise the fault may only follow from an output shape that nobody could infer.
            raise
        resolver.missing += [(subgraph, node, "") for node in graph.nodes if isinstance(node.op, Unknown)]
    if resolver.missing:
        raise ModelError(_describe_missing(resolver.missing))
    return resolved


def _describe_missing(missing: Sequence[tuple[int, Node[Operator], str]]) -> str:
    if any(node.op.name == EDGE_TPU for _, node, _ in missing):
        return (
            "this model is compiled for the Edge TPU, and no CPU or GPU can run it; use the file it was compiled from"
        )
    places: dict[str, dict[str, None]] = {}
    for subgraph, node, reason in missing:
        what = f"{node.op.name} ({reason})" if reason else node.op.name
        places.setdefault(what, {})[f"subgraph {subgraph} operator {node.index}"] = None
    lines = [
        f"{what} at {next(iter(found))}" + (f" and {len(found) - 1} more" if len(found) > 1 else "")
        for what, found in places.items()
    ]
    return "the model uses operators that edgerun cannot run:\n  " + "\n  ".join(lines)


def _check_size(name: str, found: TensorType) -> None:
    if len(found.shape) > MAX_RANK or min(found.shape, default=0) < 0:
        raise ShapeError(f"tensor {name!r} would have the impossible shape {list(found.shape)}")
    if math.prod(max(n, 1) for n in found.shape) * found.dtype.itemsize > MAX_TENSOR_BYTES:
        raise ShapeError(f"tensor {name!r} would be {found}, past the limit of {MAX_TENSOR_BYTES >> 20} MiB")


class _Resolver:
    def __init__(self, module: Module[Operator]) -> None:
        self.missing: list[tuple[int, Node[Operator], str]] = []
        self._module = module
        self._folded_bytes = 0

    def resolve(self, subgraph: int, inputs: Sequence[Tensor]) -> Graph[Operator]:
        graph = self._module.subgraphs[subgraph]
        values = dict(zip(graph.inputs, inputs, strict=True))
        nodes: list[Node[Operator]] = []
        where = "its inputs"
        try:
            for x in inputs:
                _check_size(x.name, x.type)
            for node in graph.nodes:
                where = str(node)
                resolved = self._resolve_node(subgraph, node, [x and _lookup(values, x) for x in node.inputs])
                for old, new in zip(node.outputs, resolved.outputs, strict=True):
                    if old in values or old.data is not None:
                        raise ShapeError(f"it writes tensor {old.name!r}, which already has a value")
                    values[old] = new
                nodes.append(resolved)
            where = "its outputs"
            outputs = tuple(_lookup(values, x) for x in graph.outputs)
        except (ShapeError, EdgerunError) as error:
            raise ModelError(f"subgraph {subgraph}: {where}: {error}") from None
        return prune(Graph(tuple(inputs), outputs, tuple(nodes)))

    def _resolve_node(self, subgraph: int, node: Node[Operator], inputs: list[Tensor | None]) -> Node[Operator]:
        """The node with its true output types, and with their data too if that is known already."""
        declared = [x.type for x in node.outputs]
        try:
            if isinstance(node.op, Unknown):
                raise Unsupported
            types = infer_types(node.op, inputs, declared)
        except Unsupported as reason:
            self.missing.append((subgraph, node, str(reason)))
            return node
        except ShapeError as error:
            raise ShapeError(f"{error} (inputs: {', '.join(repr(x) for x in inputs[:4] if x)})") from None
        outputs = [Tensor(x.name, found) for x, found in zip(node.outputs, types, strict=True)]
        for x in outputs:
            _check_size(x.name, x.type)
        resolved = replace(node, inputs=tuple(inputs), outputs=tuple(outputs))
        if node.op.shape_only or not resolved.sources or not any(found.size for found in types):
            return self._fold(resolved)
        return resolved

    def _fold(self, node: Node[Operator]) -> Node[Operator]:
        types = [x.type for x in node.outputs]
        self._folded_bytes += sum(found.nbytes for found in types)
        if self._folded_bytes > MAX_FOLDED_BYTES:
            raise ShapeError(f"the model's computed constants pass the limit of {MAX_FOLDED_BYTES >> 20} MiB")
        if any(found.size for found in types):
            arrays = evaluate(node.op, node.inputs, types)
        else:
            arrays = [np.empty(found.shape, found.dtype) for found in types]
        return replace(node, outputs=tuple(replace(x, data=a) for x, a in zip(node.outputs, arrays, strict=True)))


def _lookup(values: dict[Tensor, Tensor], x: Tensor) -> Tensor:
    if x in values:
        return values[x]
    if x.data is not None:
        return x
    if x.type.size == 0:  # An empty constant has no buffer.
        return replace(x, data=np.empty(x.shape, x.dtype))
    raise ShapeError(f"tensor {x.name!r} is read before anything writes it (a cycle, or a constant without data)")
