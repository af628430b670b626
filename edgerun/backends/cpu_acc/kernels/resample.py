"""Picking and interpolating along one axis."""

from collections.abc import Callable, Sequence

import numpy as np

from edgerun.backends.cpu_acc.kernels.parts.kernel import Kernel, Operand, Reach, Span, Work, generate, same_rows
from edgerun.backends.cpu_acc.kernels.parts.runs import Run, load_runs, single_lanes
from edgerun.backends.cpu_acc.kernels.parts.sweep import Sweep
from edgerun.codegen.values import F32, Index, Value
from edgerun.graph import Array
from edgerun.lowering.layers import Blend, Take

_PICK_CYCLES = 1  # For each vector that is read from the source. This is an estimate; see `core_model.py`.
_ROW_AXIS = 1  # Of an image.

# A function from a position along the output's axis to the position in the source that it reads.
Positions = Callable[[Index], Index]


@generate.register
def take(layer: Take, kernel: Kernel) -> Work:
    last = layer.x.shape[layer.axis] - 1
    reach: Reach | None
    if layer.indices.data is not None:
        indices = layer.indices.data.clip(0, last)
        positions = _constant_positions(kernel, indices)
        reach = _reach(layer.axis, indices, indices)
    else:
        positions = _clamped_positions(kernel.operand(layer.indices), last)
        reach = None if layer.axis == _ROW_AXIS else same_rows
    sweep = Sweep(kernel, layer, kernel.operand(layer.x), layer.axis, reach)
    return sweep.run(lambda runs: _pick(sweep, runs, positions), cycles_per_vector=_PICK_CYCLES)


@generate.register
def blend(layer: Blend, kernel: Kernel) -> Work:
    sweep = Sweep(kernel, layer, kernel.operand(layer.x), layer.axis, _reach(layer.axis, layer.lower, layer.upper))
    fraction_strides = tuple(1 if axis == sweep.axis else 0 for axis in range(len(sweep.shape)))
    fraction = Operand(kernel.constant(layer.fraction), sweep.shape, fraction_strides)
    lower_positions = _constant_positions(kernel, layer.lower)
    upper_positions = _constant_positions(kernel, layer.upper)

    def interpolate(runs: Sequence[Run]) -> Value:
        lower = _pick(sweep, runs, lower_positions).astype(F32)
        upper = _pick(sweep, runs, upper_positions).astype(F32)
        return lower + (upper - lower) * load_runs(fraction, runs)

    return sweep.run(interpolate, cycles_per_vector=2 * _PICK_CYCLES)


def _constant_positions(kernel: Kernel, positions: Array) -> Positions:
    """Look positions up in a table that is known at compile time."""
    table = kernel.constant(positions.astype(np.int32))

    def source_position(position: Index) -> Index:
        if isinstance(position, int):  # The result is then a constant too, and neighbouring picks become one shuffle.
            return int(positions[position])
        return (table + position).load_index()

    return source_position


def _clamped_positions(indices: Operand, last: int) -> Positions:
    """Look positions up in a tensor. They come from data, so they are clamped to the source."""
    return lambda position: indices.at(position).load_index().maximum(0).minimum(last)


def _reach(axis: int, lower: Array, upper: Array) -> Reach:
    """Return the reach of a layer whose output i reads the source from lower[i] to upper[i] along `axis`."""
    if axis != _ROW_AXIS:
        return same_rows

    def rows_read(start: int, stop: int) -> Span:
        return int(lower[start:stop].min()), int(upper[start:stop].max()) + 1

    return rows_read


def _pick(sweep: Sweep, runs: Sequence[Run], positions: Positions) -> Value:
    """Load the elements of the source that belong to these runs of the output."""
    axis = sweep.axis
    if axis == len(sweep.shape) - 1:  # Neighbours in the output are not neighbours in the source.
        runs = single_lanes(runs)

    def in_source(run: Run) -> Run:
        index = list(run.index)
        index[axis] = positions(index[axis])
        return Run(tuple(index), run.count, run.lanes)

    return load_runs(sweep.source, [in_source(run) if run.count else run for run in runs])
