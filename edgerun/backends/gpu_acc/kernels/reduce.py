"""Sums, products and extremes along one axis."""

from dataclasses import replace

from edgerun.backends.gpu_acc import opencl_c as c
from edgerun.backends.gpu_acc.formula import TEMPLATES, Formula
from edgerun.backends.gpu_acc.kernel import Kernel, Launch, generate
from edgerun.lowering.layers import Reduce


@generate.register
def reduce(layer: Reduce, k: Kernel) -> Launch:
    outer, count, inner = layer.x.shape
    x, dtype, combine = k.operand(layer.x), layer.result_dtype, TEMPLATES[layer.kind].format
    formula, width = Formula(k, layer, max(layer.output.rank, 1)), k.width_for(inner if inner > 1 else count)
    size = k.begin(inner, min(width, inner), outer)
    vector, step = c.vector_type(dtype, width), 1 if inner > 1 else width
    if inner == 1:  # Then it is the reduced axis that fills the lanes.
        x = replace(x, shape=(outer, 1, count), strides=(x.strides[0], 0, x.strides[1]))

    def load(i: str, lanes: int) -> str:
        value = x.load(["position", i, "c"] if inner > 1 else ["position", "0", i], lanes)
        return k.let(c.vector_type(dtype, lanes), c.convert(value, dtype, lanes))

    total = k.let(vector, load("0", width))
    with k.loop("i", count - count % step - step, step):
        k.add(f"{total} = {combine(total, load(f'i + {step}', width))};")
    if inner > 1:
        formula.store([*c.unravel("position", layer.output.shape[:-1]), "c"], width, total)
        return Launch(size)
    single = k.let(c.scalar_type(dtype), c.lane(total, 0, width))
    rest = [
        *(c.lane(total, i, width) for i in range(1, width)),
        *(load(str(i), 1) for i in range(count - count % step, count)),
    ]
    k.add(*(f"{single} = {combine(single, value)};" for value in rest))
    formula.store(c.unravel("position", layer.output.shape or (1,)), 1, single)
    return Launch(size)
