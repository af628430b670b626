"""If and Loop. Both are resolved at load, so that what they compute can be compiled with the rest."""

from collections.abc import Callable, Sequence

from onnx import GraphProto

from edgerun.formats.onnx.builder import Builder, constant, known
from edgerun.formats.onnx.call import Call
from edgerun.graph import INT64, Tensor
from edgerun.ops import ShapeError, Unsupported
from edgerun.passes.control_flow import MAX_UNROLLED

# Translates a subgraph for these inputs, and returns its outputs.
Run = Callable[[GraphProto, Sequence[Tensor]], list[Tensor]]


def _if(b: Builder, call: Call, run: Run, inputs: Sequence[Tensor | None]) -> list[Tensor]:
    """A condition that comes at run time chooses between the results of both branches."""
    [condition] = inputs
    if condition is None:
        raise ShapeError("it lacks its condition")
    condition = b.reshape(condition, ())
    if condition.data is not None:
        return run(call.graph("then_branch" if condition.data else "else_branch"), ())
    results = []
    for first, second in zip(run(call.graph("then_branch"), ()), run(call.graph("else_branch"), ()), strict=True):
        if (first.shape, first.dtype) != (second.shape, second.dtype):
            raise Unsupported(f"one branch gives {first} where the other gives {second}")
        results.append(b.select(condition, first, second))
    return results


def _loop(b: Builder, call: Call, run: Run, inputs: Sequence[Tensor | None]) -> list[Tensor]:
    """Unroll a loop whose number of turns is known at load."""
    limit, condition, *initial = (*inputs, None, None)[: max(len(inputs), 2)]
    carried = [x for x in initial if x is not None]
    collected: list[list[Tensor]] = []
    while limit is None or len(collected) < known(limit, "number of turns").item():
        if condition is not None and not known(condition, "condition").item():
            break
        if len(collected) == MAX_UNROLLED:
            raise Unsupported(f"more than {MAX_UNROLLED} turns")
        goes_on, *results = run(call.graph("body"), [constant(len(collected), INT64), constant(True), *carried])
        condition = None if condition is None else goes_on
        collected.append([b.reshape(x, (1, *x.shape)) for x in results[len(carried) :]])
        carried = results[: len(carried)]
    return carried + [b.concatenate(of_each_turn, 0) for of_each_turn in zip(*collected, strict=True)]


TRANSLATORS = {"If": _if, "Loop": _loop}
