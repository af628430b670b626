"""Choosing the convolutions that Winograd's algorithm speeds up, and how to tile each; see `kernels/winograd.py`.

It takes 2.25 or 4 times fewer multiplications, but its weights are 1.8 or 4 times as many and it has the transforms to
do. So it loses on few channels, on small images, and where its weights would have to come from memory too often. The
constants here are estimates; see `core_model.py`.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from edgerun.backends.cpu_acc.kernels.parts import core_model, winograd_forms
from edgerun.backends.cpu_acc.kernels.parts.conv_tiling import Problem, Tiling, choose_tiling, computed_per_wanted
from edgerun.backends.cpu_acc.kernels.parts.micro_kernels import convolution_kernels, micro_kernel
from edgerun.backends.cpu_acc.kernels.parts.winograd_forms import Form
from edgerun.backends.cpu_acc.kernels.parts.winograd_layer import PatchTiling, Winograd, split_factor
from edgerun.codegen.targets import Target
from edgerun.graph import FLOAT16, INT16
from edgerun.integers import ceil_div, round_up
from edgerun.lowering.expr import limits
from edgerun.lowering.layers import Conv, Layer, Lowered

_LEAST_GAIN = 1.15  # Over the direct convolution. A smaller one is within the error of the estimates.
_MAX_PATCHES_IN_TILE = 12
_MAX_TILES_IN_PASS = 8
_MAX_STACK_BYTES = 256 * 1024
_LEAST_PATCHES_IN_CALL = 16  # Calls are given rows that have this many, so that they can fill their tiles.

_PATCH_OVERHEAD_CYCLES = 20  # For a patch's addresses: once for its inputs, and once for each block of its outputs.
_TILE_OVERHEAD_CYCLES = 6  # For entering and leaving the inner loop.
_LEVEL_2_CYCLES_PER_BYTE = 1 / 16  # For what is too large for the level-1 cache.

_LARGEST_CENTERED_BYTE = 255


def choose_winograd(graph: Lowered, target: Target, fast_math: bool, is_sparse: bool = False) -> Lowered:
    """Mark each convolution for which it is estimated to be faster. `fast_math` allows larger patches of floats.

    With `is_sparse`, only the pixels that have changed will be computed, which favours small patches.
    """
    return replace(graph, layers=tuple(_choose(layer, target, fast_math, is_sparse) for layer in graph.layers))


def _choose(layer: Layer, target: Target, fast_math: bool, is_sparse: bool) -> Layer:
    # A patch mixes neighbouring pixels, and those outside a mask may hold anything.
    if not (isinstance(layer, Conv) and layer.mask is None and _has_plain_window(layer)):
        return layer
    tilings = [tiling for form in _forms(layer, target, fast_math) for tiling in _tilings(layer, form, target)]
    if not tilings:
        return layer

    def waste(height: int, width: float) -> float:
        # Floats must be computed as they are in a whole frame, since each method rounds in its own way.
        if not is_sparse or layer.x.dtype.kind == "f":
            return 1
        return computed_per_wanted(layer.rows.count, layer.columns.count, height, width)

    def cycles(tiling: PatchTiling) -> float:
        return tiling.cycles * waste(tiling.form.outputs, tiling.form.outputs)

    best = min(tilings, key=cycles)
    direct = _direct_tiling(layer, target)
    if cycles(best) * _LEAST_GAIN > direct.cycles * waste(1, (1 + direct.width) / 2):
        return layer
    return Winograd(**vars(layer), tiling=best)


def _has_plain_window(conv: Conv) -> bool:
    slides_suit = all((slide.taps, slide.stride, slide.dilation) == (3, 1, 1) for slide in (conv.rows, conv.columns))
    is_one_image = conv.x.rank == 4 and conv.x.shape[0] == 1
    return slides_suit and is_one_image and conv.weights.shape[3] == conv.x.shape[3]


def _forms(conv: Conv, target: Target, fast_math: bool) -> list[Form]:
    """Return the forms that are exact for this layer, or round little enough."""
    if conv.x.dtype.kind == "f":
        forms = [winograd_forms.FLOAT_2, winograd_forms.FLOAT_4] if fast_math else [winograd_forms.FLOAT_2]
        largest = np.finfo(conv.x.dtype).max
        if conv.x.dtype == FLOAT16 and conv.weights.shape[3] > core_model.MAX_HALF_TERMS:
            return []
        return [form for form in forms if np.abs(form.transform_weights(conv.weights)).max() <= largest]
    # It multiplies int16, which a dot product of bytes outruns even so.
    if conv.x.dtype.itemsize == 1 and not target.dots_bytes:
        return [form for form in (winograd_forms.INTEGER_2, winograd_forms.INTEGER_4) if _is_exact(conv, form)]
    return []


def _is_exact(conv: Conv, form: Form) -> bool:
    """Return whether the transformed values fit int16, and the results can be told from sums that wrap around."""
    _, int16_max = limits(INT16)
    largest_input = _LARGEST_CENTERED_BYTE * form.input_growth**2
    largest_weight = np.abs(form.transform_weights(conv.weights)).max()
    largest_result = _LARGEST_CENTERED_BYTE * int(np.abs(conv.weights).sum(axis=(1, 2, 3), dtype=np.int64).max())
    lost_bits, _ = split_factor(form)
    return max(largest_input, largest_weight) <= int16_max and largest_result << lost_bits < 2**31


def _direct_tiling(conv: Conv, target: Target) -> Tiling:
    outputs, _, _, channels = conv.weights.shape
    kernels = convolution_kernels(target, conv.x.dtype)
    if kernels[0].weight_dtype.itemsize > conv.x.dtype.itemsize:  # The inputs would be widened first.
        kernels = convolution_kernels(target, INT16)
    problem = Problem(
        micro_kernels=kernels,
        height=conv.rows.count,
        width=conv.columns.count,
        outputs=outputs,
        spans=3,
        span_length=3 * max(channels, kernels[0].products_per_lane),
        step_must_divide=None,
        allows_tall_tiles=True,
    )
    return choose_tiling(problem, target)


def _tilings(conv: Conv, form: Form, target: Target) -> Iterator[PatchTiling]:
    outputs, _, _, channels = conv.weights.shape
    multiplier = micro_kernel(target, conv.x.dtype if conv.x.dtype.kind == "f" else INT16)
    inputs_per_load = multiplier.products_per_lane * multiplier.steps_per_load(target, multiplier.products_per_lane)
    patches_across = ceil_div(conv.columns.count, form.outputs)
    rows_per_call = min(form.outputs * ceil_div(_LEAST_PATCHES_IN_CALL, patches_across), conv.rows.count)

    lanes = multiplier.lanes(target)
    for vectors in range(1, min(ceil_div(outputs, lanes), core_model.MAX_TILE_VECTORS) + 1):
        most_patches = min(core_model.rows_that_fit(target, multiplier, vectors), _MAX_PATCHES_IN_TILE)
        for patches in range(ceil_div(most_patches, 2), most_patches + 1) if most_patches else ():
            for tiles in range(1, _MAX_TILES_IN_PASS + 1):
                tiling = PatchTiling(
                    form=form,
                    micro_kernel=multiplier,
                    depth=round_up(channels, inputs_per_load),
                    patches_per_tile=patches,
                    patches_per_pass=tiles * patches,
                    outputs_per_block=vectors * lanes,
                    rows_per_call=rows_per_call,
                    cycles=0,
                )
                if sum(_stack_bytes(tiling)) <= _MAX_STACK_BYTES:
                    yield replace(tiling, cycles=_layer_cycles(conv, tiling, target))


def _stack_bytes(tiling: PatchTiling) -> tuple[int, int]:
    """Return the sizes of a pass's transformed inputs, and of its sums for one block."""
    values = tiling.form.points**2 * tiling.patches_per_pass
    input_bytes = values * tiling.depth * tiling.micro_kernel.input_dtype.itemsize
    return input_bytes, values * tiling.outputs_per_block * tiling.micro_kernel.sum_dtype.itemsize


def _layer_cycles(conv: Conv, tiling: PatchTiling, target: Target) -> float:
    """Estimate the cycles of a call that has the fewest rows, times the number of such calls."""
    form = tiling.form
    multiplier = tiling.micro_kernel
    lanes = multiplier.lanes(target)
    blocks = core_model.block_sizes(ceil_div(len(conv.weights), lanes), tiling.outputs_per_block // lanes)
    patch_rows = ceil_div(tiling.rows_per_call, form.outputs)
    patches = patch_rows * ceil_div(conv.columns.count, form.outputs)
    tiles = ceil_div(patches, tiling.patches_per_tile)

    steps = tiling.depth // multiplier.products_per_lane
    product_cycles = form.points**2 * sum(
        steps * core_model.step_cycles(target, multiplier, tiling.patches_per_tile, vectors)
        + tiling.patches_per_tile * vectors / target.core.vector_ops_per_cycle  # For clearing and storing the sums.
        + _TILE_OVERHEAD_CYCLES
        for vectors in blocks
    )
    input_vectors = ceil_div(tiling.depth * multiplier.input_dtype.itemsize, target.vector_bytes)
    input_ops = input_vectors * (2 * form.points * form.input_ops + form.points**2)
    sum_ops = sum(blocks) * ((form.points + form.outputs) * form.sum_ops + 2 * form.outputs**2)
    input_cycles = input_ops / target.core.vector_ops_per_cycle + _PATCH_OVERHEAD_CYCLES
    sum_cycles = sum_ops / target.core.vector_ops_per_cycle + len(blocks) * _PATCH_OVERHEAD_CYCLES

    tile_cycles = product_cycles + tiling.patches_per_tile * input_cycles
    passes = ceil_div(patches, tiling.patches_per_pass)
    filled = min(tiles * tiling.patches_per_tile / passes / tiling.patches_per_pass, 1)
    call_cycles = tiles * tile_cycles + patches * sum_cycles + passes * _traffic_cycles(tiling, blocks, filled, target)
    return call_cycles * ceil_div(conv.rows.count, form.outputs) / patch_rows


def _traffic_cycles(tiling: PatchTiling, blocks: list[int], filled: float, target: Target) -> float:
    """Estimate what one pass waits for the caches, if it has this fraction of the most patches that it may."""
    multiplier = tiling.micro_kernel
    outputs = sum(blocks) * multiplier.lanes(target)
    weight_bytes = tiling.form.points**2 * tiling.depth * outputs * multiplier.weight_dtype.itemsize
    input_bytes, sum_bytes = (filled * size for size in _stack_bytes(tiling))
    level_1_bytes = target.core.level_1_bytes

    streamed_bytes: float = 0
    if weight_bytes + input_bytes + sum_bytes > level_1_bytes:
        streamed_bytes += weight_bytes
    if weight_bytes / len(blocks) + input_bytes + sum_bytes > level_1_bytes:
        streamed_bytes += input_bytes + len(blocks) * (input_bytes + 2 * sum_bytes)
    fullness = (weight_bytes + input_bytes + sum_bytes) / target.core.level_2_bytes
    miss_rate = min(max(2 * fullness - 1.5, 0), 1)
    return streamed_bytes * _LEVEL_2_CYCLES_PER_BYTE + weight_bytes * miss_rate * target.core.cycles_per_far_byte
