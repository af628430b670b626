"""Choosing the register tile that each work item of a matrix product or a convolution computes.

Tuning and MLGO files give a tile as (m0, n0, k0): its rows, its columns, and the products that each of its sums takes
in one turn of the inner loop. The defaults here are estimates. Those for a CPU were chosen with PoCL on x86 servers,
and those for a GPU were never measured on one, which is what tuning is for.
"""

from dataclasses import dataclass
from itertools import product

from edgerun.backends.gpu_acc.kernel import Kernel
from edgerun.backends.gpu_acc.opencl_c import widest_vector
from edgerun.backends.gpu_acc.tuning_file import Triple
from edgerun.graph import FLOAT32, DType
from edgerun.integers import round_up

_MAX_ROWS = 8
_MAX_VECTORS = 8
_MAX_ACCUMULATORS_TO_TRY = 24  # In vectors.

# A GPU needs many work items, so its tile grows only with the number of outputs.
_GPU_OUTPUTS_FOR_2_ROWS = 1 << 12
_GPU_OUTPUTS_FOR_4_ROWS = 1 << 14
_GPU_OUTPUTS_FOR_2_VECTORS = 1 << 16

_CPU_INPUT_LOAD_COST = 0.5  # Of loading an input, relative to one vector's multiply-add.
_CPU_CONVERTING_DEPTH = 4  # Inputs that need converting are converted this many at a time.


@dataclass(frozen=True)
class Tile:
    """A work item's share of a product: `rows` of the left matrix by `vectors` of `width` columns of the right one,
    `depth` products at a time.
    """

    rows: int
    vectors: int
    width: int
    depth: int

    @property
    def columns(self) -> int:
        return self.vectors * self.width

    @property
    def accumulators(self) -> list[tuple[int, int]]:
        """The row and the vector of each accumulator."""
        return list(product(range(self.rows), range(self.vectors)))


def sum_name(row: int, vector: int) -> str:
    """Return the name of an accumulator in the source."""
    return f"sum{row}_{vector}"


def choose_tile(
    kernel: Kernel, rows: int, columns: int, depth: int, input_dtype: DType = FLOAT32, sum_dtype: DType = FLOAT32
) -> Tile:
    """Return the tile that the kernel was given, or else the device's default, cut down to fit a product's size."""
    if kernel.tile is not None:
        wanted = kernel.tile
    elif kernel.traits.is_gpu:
        wanted = _gpu_default(rows * columns, kernel.traits.width_of(sum_dtype), kernel.traits.width_of(input_dtype))
    else:
        wanted = _cpu_default(kernel, columns, converts_inputs=input_dtype != sum_dtype)
    wanted_rows, wanted_columns, wanted_depth = wanted
    width = min(kernel.width_for(columns, sum_dtype), widest_vector(wanted_columns))
    return Tile(
        rows=max(min(wanted_rows, rows, _MAX_ROWS), 1),
        vectors=max(min(wanted_columns // width, columns // width, _MAX_VECTORS), 1),
        width=width,
        depth=widest_vector(min(wanted_depth, depth)),
    )


def _gpu_default(outputs: int, width: int, depth: int) -> Triple:
    """`width` is that of a vector of sums, and `depth` that of a vector of inputs."""
    if outputs >= _GPU_OUTPUTS_FOR_2_VECTORS:
        return 4, 2 * width, depth
    if outputs >= _GPU_OUTPUTS_FOR_4_ROWS:
        return 4, width, depth
    if outputs >= _GPU_OUTPUTS_FOR_2_ROWS:
        return 2, width, depth
    return 1, width, depth


def _cpu_default(kernel: Kernel, columns: int, converts_inputs: bool) -> Triple:
    """Return a tile that nearly fills the registers, since a CPU does best with few large work items."""
    width = kernel.width_for(columns)
    has_32_registers = kernel.traits.width > 8  # As AVX-512 has.
    most_vectors = min(4 if has_32_registers else 2, columns // width)

    def cost(vectors: int) -> float:
        computed_columns = round_up(columns, vectors * width)
        return computed_columns * (1 + _CPU_INPUT_LOAD_COST / vectors)

    vectors = min(range(1, most_vectors + 1), key=cost)
    rows = 6 if vectors > 1 else 8
    depth = _CPU_CONVERTING_DEPTH if converts_inputs else 1
    return rows, vectors * width, depth


def tile_candidates(kernel: Kernel, input_dtype: DType = FLOAT32, sum_dtype: DType = FLOAT32) -> list[Triple]:
    """Return the tiles for the tuner to try, with the likeliest first."""
    one_load = kernel.traits.width_of(input_dtype)
    depths = (one_load, one_load // 2) if kernel.traits.is_gpu else (1, 4)
    return [
        (rows, vectors * kernel.traits.width_of(sum_dtype), depth)
        for depth, rows, vectors in product(depths, (4, 2, 6, 8, 1), (2, 1, 4))
        if rows * vectors <= _MAX_ACCUMULATORS_TO_TRY
    ]
