"""Picking and interpolating along one axis."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from edgerun.backends.cpu_acc.kernel import Kernel, Operand, Span, Work, generate, same_rows
from edgerun.backends.cpu_acc.runs import Run, load_runs
from edgerun.backends.cpu_acc.sweep import Sweep
from edgerun.codegen.values import F32, Index, Value
from edgerun.graph import Array
from edgerun.lowering.layers import Blend, Take

Positions = Callable[[Index], Index]  # From a position in the output to one in the source.


@generate.register
def take(layer: Take, k: Kernel) -> Work:
    last = layer.x.shape[layer.axis] - 1
    reach: Callable[[int, int], Span] | None
    if layer.indices.data is not None:
        known = layer.indices.data.clip(0, last)
        positions, reach = _fixed_positions(k, known), _reach(layer.axis, known, known)
    else:
        positions, reach = _clamped_positions(k.operand(layer.indices), last), None if layer.axis == 1 else same_rows
    sweep = Sweep(k, layer, k.operand(layer.x), layer.axis, reach)
    return sweep.run(lambda runs: _pick(sweep, runs, positions), cycles=1)


@generate.register
def blend(layer: Blend, k: Kernel) -> Work:
    sweep = Sweep(k, layer, k.operand(layer.x), layer.axis, _reach(layer.axis, layer.lower, layer.upper))
    along = tuple(int(axis == sweep.axis) for axis in range(len(sweep.shape)))
    fraction = Operand(k.constant(layer.fraction), sweep.shape, along)
    ends = [_fixed_positions(k, positions) for positions in (layer.lower, layer.upper)]

    def result(runs: Sequence[Run]) -> Value:
        lower, upper = (_pick(sweep, runs, positions).astype(F32) for positions in ends)
        return lower + (upper - lower) * load_runs(fraction, runs)

    return sweep.run(result, cycles=2)


def _fixed_positions(k: Kernel, positions: Array) -> Positions:
    """Where the output's position is a constant, so is the source's, and neighbouring picks become one shuffle."""
    table = k.constant(positions.astype(np.int32))
    return lambda i: int(positions[i]) if isinstance(i, int) else (table + i).load_index()


def _clamped_positions(indices: Operand, last: int) -> Positions:
    return lambda i: indices.at(i).load_index().maximum(0).minimum(last)


def _reach(axis: int, lower: Array, upper: Array) -> Callable[[int, int], Span]:
    if axis != 1:
        return same_rows
    return lambda start, stop: (int(lower[start:stop].min()), int(upper[start:stop].max()) + 1)


def _pick(sweep: Sweep, runs: Sequence[Run], positions: Positions) -> Value:
    axis = sweep.axis
    if axis == len(sweep.shape) - 1:  # Neighbours in the output are not neighbours in the source.
        runs = [run.cut(i, i + 1) for run in runs for i in range(run.lanes)]

    def moved(run: Run) -> Run:
        return replace(run, index=(*run.index[:axis], positions(run.index[axis]), *run.index[axis + 1 :]))

    return load_runs(sweep.source, [moved(run) if run.count else run for run in runs])
