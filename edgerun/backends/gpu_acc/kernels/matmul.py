"""The product of two run-time matrices."""

import math
from itertools import product

from edgerun.backends.gpu_acc import opencl_c as c
from edgerun.backends.gpu_acc.arithmetic import choose_tile, tile_candidates
from edgerun.backends.gpu_acc.formula import Formula
from edgerun.backends.gpu_acc.kernel import Kernel, Launch, generate
from edgerun.graph import FLOAT32
from edgerun.lowering.layers import MatMul


@generate.register
def matmul(layer: MatMul, k: Kernel) -> Launch:
    rank, (*batch, m, n), depth = layer.output.rank, layer.output.shape, layer.x.shape[-1]
    x, y, formula = k.operand(layer.x).with_rank(rank), k.operand(layer.y).with_rank(rank), Formula(k, layer, rank)
    tile = choose_tile(k, m, n, depth)
    width, tiles, vector = tile.width, -(-m // tile.rows), c.vector_type(FLOAT32, tile.width)
    size = k.begin(n, tile.columns, math.prod(batch) * tiles)
    *which, row_tile = (k.let("const int", i) for i in c.unravel("position", (*batch, tiles)))
    first = k.let("const int", f"{row_tile} * {tile.rows}")
    rows = [k.let("const int", f"min({first} + {p}, {m - 1})") for p in range(tile.rows)]
    each = list(product(range(tile.rows), range(tile.vectors)))
    k.add(*(f"{vector} sum{p}_{v} = 0.0f;" for p, v in each))
    with k.loop("i", depth):
        lefts = [k.let("float", x.load([*which, row, "i"], 1)) for row in rows]
        rights = [k.let(vector, y.load([*which, "i", f"c + {v * width}"], width)) for v in range(tile.vectors)]
        k.add(*(f"sum{p}_{v} += {lefts[p]} * {rights[v]};" for p, v in each))
    for p, v in each:
        with k.block(f"if ({first} + {p} < {m})"):
            formula.store([*which, rows[p], f"c + {v * width}"], width, f"sum{p}_{v}", v * width)
    return Launch(size, [t for t in tile_candidates(k) if t[2] == 4], (m, n, depth, math.prod(batch)))
