"""Depthwise convolutions and pools: each work item has a vector of channels, for a few neighbouring columns."""

from collections.abc import Callable
from itertools import product

from edgerun.backends.gpu_acc import opencl_c as c
from edgerun.backends.gpu_acc.arithmetic import Arithmetic
from edgerun.backends.gpu_acc.formula import TEMPLATES, Formula
from edgerun.backends.gpu_acc.kernel import Kernel, Launch, generate
from edgerun.graph import FLOAT32, DType
from edgerun.lowering.expr import limits
from edgerun.lowering.layers import Depthwise, Pool, Windowed

_MOST_UNROLLED = 64  # Taps times columns.


def _slide(
    layer: Windowed,
    k: Kernel,
    dtype: DType,
    start: str,
    outside: float,
    prepare: Callable[[str], str],
    combine: Callable[[str, str, int], str],
    finish: Callable[[str], str] = str,
) -> Launch:
    """`combine(total, input, tap)` is a total after one more prepared input. Padding is prepared as `outside`."""
    x, formula, rows, columns = k.operand(layer.x).with_rank(4), Formula(k, layer, 4), layer.rows, layer.columns
    width = k.width_for(x.shape[3])
    wanted = k.tile[0] if k.tile else 2 if k.traits.is_gpu else 4
    together = max(min(wanted, columns.count, _MOST_UNROLLED // columns.taps), 1)
    vector, grid = c.vector_type(dtype, width), (x.shape[0], rows.count, -(-columns.count // together))
    size = k.begin(x.shape[3], width, grid[0] * grid[1] * grid[2])
    image, row, tile = (k.let("const int", i) for i in c.unravel("position", grid))
    first = k.let("const int", f"{tile} * {together}")
    totals = [k.let(vector, start) for _ in range(together)]
    with k.loop("ky", rows.taps):
        y = k.let("const int", f"{row} * {rows.stride} + ky * {rows.dilation} - {rows.before}")
        k.add(f"if ((uint){y} >= {rows.size}) continue;")
        loaded: dict[int, str] = {}  # Neighbouring windows overlap.
        for tap, j in product(range(columns.taps), range(together)):
            if (offset := columns.position(j, tap)) not in loaded:
                u = k.let("const int", f"{first} * {columns.stride} + {offset}")
                value = prepare(x.load([image, y, u, "c"], width))
                loaded[offset] = k.let(
                    vector, f"(uint){u} < {columns.size} ? {value} : {c.number(outside, dtype, width)}"
                )
            k.add(f"{totals[j]} = {combine(totals[j], loaded[offset], tap)};")
    for j, total in enumerate(totals):
        with k.block(f"if ({first} + {j} < {columns.count})"):
            formula.store([image, row, f"{first} + {j}", "c"], width, finish(total))
    return Launch(size, [(n, width, 1) for n in (2, 4, 1, 8)])


@generate.register
def depthwise(layer: Depthwise, k: Kernel) -> Launch:
    numbers, width = Arithmetic(k, layer), k.width_for(layer.x.shape[-1])
    weights, bias = numbers.weights(layer.weights), k.constant(layer.bias)

    def combine(total: str, value: str, tap: int) -> str:
        return f"{total} + {value} * {numbers.factor(weights.load(['ky', str(tap), 'c'], width), width)}"

    start = numbers.factor(bias.load(["c"], width), width)
    return _slide(
        layer,
        k,
        numbers.dtype,
        start,
        0,
        lambda x: numbers.input(x, width),
        combine,
        lambda x: numbers.finish(x, width),
    )


@generate.register
def pool(layer: Pool, k: Kernel) -> Launch:
    dtype, kind = (FLOAT32, "add") if layer.kind == "sum" else (layer.x.dtype, "max")
    width, neutral = k.width_for(layer.x.shape[-1]), 0 if layer.kind == "sum" else limits(dtype)[0]
    start = c.number(neutral, dtype, width)
    return _slide(layer, k, dtype, start, neutral, lambda x: c.convert(x, dtype, width), TEMPLATES[kind].format)
