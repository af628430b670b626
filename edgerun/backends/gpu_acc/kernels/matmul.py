"""Products of two matrices that are both known only at run time. Each work item holds a tile of one in registers."""

import math

from edgerun.backends.gpu_acc import opencl_c
from edgerun.backends.gpu_acc.formula import Formula
from edgerun.backends.gpu_acc.kernel import FIRST_CHANNEL, POSITION, Kernel, Launch, ProductSize, generate
from edgerun.backends.gpu_acc.tiling import choose_tile, sum_name, tile_candidates
from edgerun.backends.gpu_acc.tuning_file import Triple
from edgerun.graph import FLOAT32
from edgerun.integers import ceil_div
from edgerun.lowering.layers import MatMul


@generate.register
def matmul(layer: MatMul, kernel: Kernel) -> Launch:
    x = kernel.operand(layer.x).with_rank(layer.output.rank)
    y = kernel.operand(layer.y).with_rank(layer.output.rank)
    formula = Formula(kernel, layer, layer.output.rank)
    *batch, height, width = layer.output.shape
    depth = layer.x.shape[-1]
    tile = choose_tile(kernel, height, width, depth)
    tiles_down = ceil_div(height, tile.rows)
    vector_type = opencl_c.vector_type(FLOAT32, tile.width)

    # Find the tile. Past the end of the matrix, its last row is computed again and not stored.
    size = kernel.begin(width, tile.columns, math.prod(batch) * tiles_down)
    *matrix, tile_number = kernel.unravel(POSITION, (*batch, tiles_down))
    first_row = kernel.let_index(f"{tile_number} * {tile.rows}")
    rows = [kernel.let_index(f"min({first_row} + {row}, {height - 1})") for row in range(tile.rows)]
    columns = [f"{FIRST_CHANNEL} + {vector * tile.width}" for vector in range(tile.vectors)]

    for row, vector in tile.accumulators:
        kernel.let(vector_type, "0.0f", sum_name(row, vector))
    with kernel.loop("i", depth):
        x_elements = [kernel.let("float", x.load([*matrix, row, "i"], 1)) for row in rows]
        y_vectors = [kernel.let(vector_type, y.load([*matrix, "i", column], tile.width)) for column in columns]
        for row, vector in tile.accumulators:
            kernel.add(f"{sum_name(row, vector)} += {x_elements[row]} * {y_vectors[vector]};")

    for row, vector in tile.accumulators:
        with kernel.braces(f"if ({first_row} + {row} < {height})"):
            index = [*matrix, rows[row], columns[vector]]
            formula.store(index, tile.width, sum_name(row, vector), start_in_block=vector * tile.width)
    return Launch(size, _distinct_tiles(kernel), ProductSize(m=height, n=width, k=depth, batch=math.prod(batch)))


def _distinct_tiles(kernel: Kernel) -> list[Triple]:
    """Return the candidates of one depth, since this kernel takes one product at a time whatever a tile's depth."""
    return [(rows, columns, depth) for rows, columns, depth in tile_candidates(kernel) if depth == 4]
