"""Convolutions and fully connected layers: each work item holds a tile of pixels by channels in registers."""

from itertools import product

import numpy as np

from edgerun.backends.gpu_acc import opencl_c as c
from edgerun.backends.gpu_acc.arithmetic import Arithmetic, block_channels, choose_tile, tile_candidates
from edgerun.backends.gpu_acc.formula import Formula
from edgerun.backends.gpu_acc.kernel import Kernel, Launch, generate
from edgerun.lowering.layers import Conv


@generate.register
def conv(layer: Conv, k: Kernel) -> Launch:
    x, formula, numbers = k.operand(layer.x).with_rank(4), Formula(k, layer, 4), Arithmetic(k, layer)
    rows, columns, depth = layer.rows, layer.columns, layer.weights.shape[3]
    groups = x.shape[3] // depth
    outputs, pixels = len(layer.weights) // groups, x.shape[0] * rows.count * columns.count
    tile = choose_tile(k, pixels, outputs, depth, converts=x.dtype != numbers.dtype)
    width, tiles = tile.width, -(-pixels // tile.rows)
    vector, each = c.vector_type(numbers.dtype, width), list(product(range(tile.rows), range(tile.vectors)))

    channels = block_channels(outputs, tile.columns) + outputs * np.arange(groups)[:, None, None]
    weights = numbers.weights(np.moveaxis(layer.weights[channels], 2, -1))  # [group, block, row, column, input, output]
    bias = k.constant(layer.bias)
    size = k.begin(outputs, tile.columns, groups * tiles)
    k.add(f"const int group = position / {tiles}, first = position % {tiles} * {tile.rows};")
    k.let("const int", f"group * {outputs} + c", "channel")
    places = []
    for p in range(tile.rows):  # Past the end, the last pixel is computed again and not stored.
        pixel = k.let("const int", f"first + {p} < {pixels} ? first + {p} : {pixels - 1}")
        places.append([k.let("const int", i) for i in c.unravel(pixel, (x.shape[0], rows.count, columns.count))])
    for p, v in each:
        k.let(vector, numbers.factor(bias.load([f"channel + {v * width}"], width), width), f"sum{p}_{v}")

    def multiply(start: str, count: int) -> None:
        inputs = c.vector_type(numbers.dtype, count)
        values = [k.let(inputs, numbers.input(c.load(f"{line} + {start}", x.dtype, count), count)) for line in lines]
        for i in range(count):
            at = ["group", "block", "ky", "kx", f"{start} + {i}"]
            factors = [
                k.let(vector, numbers.factor(weights.load([*at, str(v * width)], width), width))
                for v in range(tile.vectors)
            ]
            k.add(*(f"sum{p}_{v} += {c.lane(values[p], i, count)} * {factors[v]};" for p, v in each))

    with k.loop("ky", rows.taps), k.loop("kx", columns.taps):
        lines = []
        for image, row, column in places:
            y = k.let("const int", f"{row} * {rows.stride} + ky * {rows.dilation} - {rows.before}")
            u = k.let("const int", f"{column} * {columns.stride} + kx * {columns.dilation} - {columns.before}")
            line = x.at(image, y, u, f"group * {depth}")
            if rows.padded or columns.padded:  # Reading a line of zeros keeps the test out of the inner loop.
                zeros = k.constant(np.full(depth, layer.zero_point, x.dtype)).name
                line = f"(uint){y} < {rows.size} && (uint){u} < {columns.size} ? {line} : {zeros}"
            lines.append(k.let(f"__global const {c.scalar_type(x.dtype)} *", line))
        whole = depth - depth % tile.depth
        with k.loop("i", whole, tile.depth):
            multiply("i", tile.depth)
        for i in range(whole, depth):
            multiply(str(i), 1)

    for p, place in enumerate(places):
        with k.block(f"if (first + {p} < {pixels})"):
            for v in range(tile.vectors):
                total = numbers.finish(f"sum{p}_{v}", width)
                formula.store([*place, f"channel + {v * width}"], width, total, v * width)
    return Launch(size, tile_candidates(k), (pixels, outputs, rows.taps * columns.taps * depth, groups))
