"""Visiting an ONNX model's nodes in order, with the branches, loops and functions that they call."""

import inspect
from collections import ChainMap, defaultdict
from collections.abc import Iterable, Iterator, Mapping, MutableMapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from itertools import chain
from typing import NamedTuple

import numpy as np
from onnx import AttributeProto, FunctionProto, GraphProto, ModelProto, NodeProto, TensorProto

import edgerun.formats.onnx.operators  # noqa: F401 - registers the translators.
from edgerun.errors import EdgerunError, ModelError
from edgerun.formats.onnx import control_flow
from edgerun.formats.onnx.builder import MAX_OPERATORS, Builder, constant
from edgerun.formats.onnx.call import TRANSLATORS, Call
from edgerun.formats.onnx.exactness import choose_exactness
from edgerun.formats.onnx.input_shapes import settle_shapes
from edgerun.formats.onnx.quantization import fresh_copy
from edgerun.formats.onnx.reading import declarations, operator_name, opset_of, subgraphs, text, to_array
from edgerun.formats.onnx.varying import VaryingLengths
from edgerun.graph import FLOAT32, Graph, Shape, Tensor, dtype_name
from edgerun.ops import Operator, ShapeError, Unsupported
from edgerun.ops.base import require
from edgerun.passes.folding import checked_tensor
from edgerun.passes.footprint import check_footprint
from edgerun.passes.prune import prune

_MAX_DEPTH = 16  # Of branches, loops and functions inside one another.
# What NumPy and Python raise where a translator meets a list that is too short, a stride of zero and the like.
_MALFORMED = (ArithmeticError, LookupError, ValueError)

Scope = MutableMapping[str, Tensor | TensorProto]  # A constant is converted when it is first used.


class _Frame(NamedTuple):
    """What the nodes of the model or of one call of a function share, also within their branches and loops."""

    opset: int
    arguments: dict[str, AttributeProto]  # The attributes that the function was called with.
    absent: set[str]  # The function's inputs that the call left out.


def translate(model: ModelProto, given_shapes: Mapping[int, Shape]) -> Graph[Operator]:
    """Return the model's graph with these inputs' shapes. An operator's `index` is that of the node it came from."""
    walk = _Walk(model)
    walk.require_known_operators()
    input_shapes = settle_shapes(model, given_shapes)
    builder = walk.builder
    [interface] = declarations(model).subgraphs
    with _blaming("the inputs"):
        inputs = [_input(x, shape) for x, shape in zip(interface.inputs, input_shapes, strict=True)]
        scope: Scope = {x.name: builder.cast(x, FLOAT32) if x.dtype.kind == "f" else x for x in inputs}
    with np.errstate(all="ignore"):
        results = walk.graph(model.graph, scope, _Frame(opset_of(model), {}, set()))
    with _blaming("the outputs"):
        delivered = [walk.output(x, stated) for x, stated in zip(results, interface.outputs, strict=True)]
        lengths = {(i, length[0]): length[1] for i, (_, length) in enumerate(delivered) if length is not None}
        outputs = (*(x for x, _ in delivered), *lengths.values())
        graph = prune(Graph(tuple(inputs), outputs, tuple(builder.nodes), varying=tuple(lengths)))
        check_footprint(graph)
    return choose_exactness(graph)


def _input(x: Tensor, shape: Shape) -> Tensor:
    if x.dtype.kind == "V":
        raise Unsupported(f"{dtype_name(x.dtype)} tensors, such as {x.name!r}")
    return checked_tensor(x.name, x.type.with_shape(shape))


@contextmanager
def _blaming(place: str) -> Iterator[None]:
    try:
        yield
    except Unsupported as reason:
        raise ModelError(f"{place}: edgerun does not support this form: {reason}") from None
    except (ShapeError, EdgerunError) as error:
        raise ModelError(f"{place}: {error}") from None
    except _MALFORMED as error:
        raise ModelError(f"{place}: its inputs and attributes do not fit together ({error})") from None


class _Walk:
    def __init__(self, model: ModelProto) -> None:
        self.builder = Builder()
        self._model = model
        self._functions = {(one.domain, one.name, one.overload): one for one in model.functions}
        self._varying = VaryingLengths(self.builder)
        self._depth = 0
        self._visits = 0

    def require_known_operators(self) -> None:
        """Name all the missing operators in one message."""
        places: dict[str, list[int]] = {}
        for position, node in enumerate(self._model.graph.node):
            for name in self._missing_in([node], set()):
                places.setdefault(name, []).append(position)
        lines = [
            f"{name} at node {first}" + (f" and {len(others)} more" if others else "")
            for name, (first, *others) in places.items()
        ]
        if lines:
            raise ModelError("the model uses operators that edgerun cannot run:\n  " + "\n  ".join(lines))

    def _function_of(self, node: NodeProto) -> FunctionProto | None:
        """Return the model's own function that the node calls. Several may share a name, and differ in `overload`."""
        return self._functions.get((node.domain, node.op_type, node.overload))

    def _missing_in(self, nodes: Iterable[NodeProto], seen: set[str]) -> Iterator[str]:
        for node in nodes:
            name = operator_name(node)
            full_name = f"{name}:{text(node.overload)}" if node.overload else name
            function = self._function_of(node)
            if function is None:
                if name not in TRANSLATORS and name not in control_flow.TRANSLATORS:
                    yield full_name
            elif full_name not in seen and len(seen) < _MAX_DEPTH:
                seen.add(full_name)
                yield from self._missing_in(function.node, seen)
            for subgraph in subgraphs(node):
                yield from self._missing_in(subgraph.node, seen)

    def graph(self, graph: GraphProto, outer: Scope, frame: _Frame) -> list[Tensor]:
        """Translate a graph whose inputs are in `outer`, and return its outputs."""
        if graph.sparse_initializer:
            raise ModelError("edgerun does not support sparse constants")
        scope: Scope = ChainMap({text(tensor.name): tensor for tensor in graph.initializer}, outer)
        self._nodes(graph.node, scope, frame)
        with _blaming("the outputs"):
            return [self._look_up(scope, info.name) for info in graph.output]

    def output(self, x: Tensor, stated: Tensor) -> tuple[Tensor, tuple[int, Tensor] | None]:
        """Give a result the name and the type that the file declares for it. Also return any length that varies."""
        x, length = self._varying.as_output(x)
        if x.dtype == FLOAT32 and stated.dtype.kind == "f":
            x = self.builder.cast(x, stated.dtype)
        return self.builder.relabel(x, x.type, stated.name), length

    def _nodes(self, nodes: Sequence[NodeProto], scope: Scope, frame: _Frame) -> None:
        require(self._depth < _MAX_DEPTH, f"subgraphs and functions nest past the limit of {_MAX_DEPTH}")
        self._visits += 1 + len(nodes)
        require(self._visits <= MAX_OPERATORS, f"the model unrolls past the limit of {MAX_OPERATORS} nodes")
        self._depth += 1
        for position, node in _in_order(nodes):
            if self._depth == 1:
                self.builder.index = position
            label = f" {text(node.name)!r}" if node.name else ""
            with _blaming(f"node {position}{label} ({operator_name(node)})"):
                self._node(node, scope, frame)
        self._depth -= 1

    def _node(self, node: NodeProto, scope: Scope, frame: _Frame) -> None:
        name = operator_name(node)
        attributes = list(_bound_attributes(node, frame.arguments))
        self.builder.name = text(next(iter(node.output), ""))
        sources = ["" if source in frame.absent and source not in scope else source for source in node.input]
        inputs = [self._look_up(scope, source) if source else None for source in sources]
        while inputs and inputs[-1] is None:
            inputs.pop()
        wanted = max((i + 1 for i, output in enumerate(node.output) if output), default=0)
        call = Call(name, frame.opset, attributes, wanted)

        if (function := self._function_of(node)) is not None:
            results = self._call(function, inputs, attributes, frame)
        elif name in control_flow.TRANSLATORS:
            self._varying.require_all_fixed(inputs)

            def run(body: GraphProto, arguments: Sequence[Tensor]) -> list[Tensor]:
                given = dict(zip((text(info.name) for info in body.input), arguments, strict=True))
                outputs = self.graph(body, ChainMap(given, scope), frame)
                self._varying.require_all_fixed(outputs)
                return outputs

            results = control_flow.TRANSLATORS[name](self.builder, call, run, inputs)
        else:
            _check_inputs(name, inputs)
            results = self._varying.translate(call, inputs)
            call.require_all_read()
        if len(results) < wanted:
            raise Unsupported(f"{wanted} outputs")
        scope.update((text(output), x) for output, x in zip(node.output, results, strict=False) if output)

    def _call(
        self, function: FunctionProto, inputs: Sequence[Tensor | None], attributes: list[AttributeProto], caller: _Frame
    ) -> list[Tensor]:
        given = dict(zip(map(text, function.input), inputs, strict=False))
        scope: Scope = {parameter: x for parameter, x in given.items() if x is not None}
        absent = {text(parameter) for parameter in function.input} - scope.keys()
        arguments = {one.name: one for one in (*function.attribute_proto, *attributes)}
        self._nodes(function.node, scope, _Frame(caller.opset, arguments, absent))
        return [self._look_up(scope, output) for output in function.output]

    def _look_up(self, scope: Scope, name: str) -> Tensor:
        name = text(name)
        require(name in scope, f"tensor {name!r} is read before anything writes it")
        value = scope[name]
        if isinstance(value, TensorProto):
            value = scope[name] = replace(constant(to_array(value)), name=name)
        return value if self._varying.varies(value) else fresh_copy(self.builder, value)


def _in_order(nodes: Sequence[NodeProto]) -> Iterator[tuple[int, NodeProto]]:
    """Give the nodes with their positions, each after those that it reads from.

    The format demands that order of a file, but converters to float16 put their first node last.
    """
    unwritten = {output for node in nodes for output in node.output if output}
    waiting: defaultdict[str, list[int]] = defaultdict(list)  # By the tensor that they wait for.
    ready = list(reversed(range(len(nodes))))
    while ready:
        position = ready.pop()
        node = nodes[position]
        if awaited := next((source for source in node.input if source in unwritten), None):
            waiting[awaited].append(position)
            continue
        yield position, node
        unwritten.difference_update(node.output)
        ready += [reader for output in node.output for reader in reversed(waiting.pop(output, []))]
    # These read from each other in a circle, which the first of them will report.
    yield from ((position, nodes[position]) for position in sorted(chain.from_iterable(waiting.values())))


def _bound_attributes(node: NodeProto, arguments: dict[str, AttributeProto]) -> Iterator[AttributeProto]:
    """In a function, an attribute may stand for one of the caller's."""
    for attribute in node.attribute:
        if not attribute.ref_attr_name:
            yield attribute
        elif attribute.ref_attr_name in arguments:
            bound = AttributeProto()
            bound.CopyFrom(arguments[attribute.ref_attr_name])
            bound.name = text(attribute.name)
            yield bound


@cache
def _parameters(name: str) -> list[inspect.Parameter]:
    return list(inspect.signature(TRANSLATORS[name]).parameters.values())[2:]


def _check_inputs(name: str, inputs: Sequence[Tensor | None]) -> None:
    """Check a node's inputs against the signature of its translator."""
    parameters = _parameters(name)
    if parameters and parameters[-1].kind is inspect.Parameter.VAR_POSITIONAL:
        parameters = parameters[:-1] + parameters[-1:] * (len(inputs) - len(parameters) + 1)
    require(len(inputs) <= len(parameters), f"it has {len(inputs)} inputs, but takes at most {len(parameters)}")
    for i, parameter in enumerate(parameters):
        is_optional = parameter.annotation == Tensor | None
        is_given = i < len(inputs) and (inputs[i] is not None or is_optional)
        require(is_given or parameter.default is None, f"it lacks input {i} ({parameter.name})")
