"""Resize and Upsample. Each output is a weighted sum of a few inputs along one axis, and then along the next."""

import math
from functools import reduce
from typing import NamedTuple

import numpy as np

from edgerun.formats.onnx.builder import Builder, check_size, constant, integers, known
from edgerun.formats.onnx.call import Call, translates
from edgerun.formats.onnx.operators.elementwise import floats
from edgerun.graph import FLOAT32, Array, Tensor
from edgerun.ops import Unsupported
from edgerun.ops.base import constant_ints, normalize_axis, require
from edgerun.ops.resize import MAX_SIDE, ResizeBilinear, ResizeNearestNeighbor

_FIRST_OPSET_WITH_MODES = 11  # Before it, positions are asymmetric and the nearest input is the one before.
_SAME_POSITION = 1e-4  # Of a pixel. edgerun's own operators round positions as float32 does.
_TIE_WIDTH = np.float32(1e-6)  # Of a pixel. ONNX Runtime takes a position this near to halfway for a tie.


class _Axis(NamedTuple):
    size: int
    outputs: int
    scale: np.float32


class _Taps(NamedTuple):
    """Output i is the sum over t of input[sources[i, t]] * weights[i, t]."""

    sources: Array
    weights: Array


@translates("Resize", "Upsample")
def resize(
    b: Builder,
    call: Call,
    x: Tensor,
    first: Tensor | None = None,
    scales: Tensor | None = None,
    sizes: Tensor | None = None,
) -> Tensor:
    """From opset 11, the second input is a region that only one mode uses. Before, it is the scales."""
    is_modern = call.opset >= _FIRST_OPSET_WITH_MODES and call.name == "Resize"
    if call.has("scales"):
        scales = constant(call.reals("scales"))
    elif not is_modern:
        scales = first
    axes = _axes(call, x, scales, sizes)
    check_size(axis.outputs for axis in axes)
    taps = [_taps(call, axis, is_modern) for axis in axes]
    if tuple(axis.outputs for axis in axes) == x.shape:  # ONNX Runtime then copies, even if a scale is not quite 1.
        return x
    changed = [i for i, axis in enumerate(axes) if not _is_identity(taps[i], axis.size)]

    if x.rank == 4 and changed and min(changed) >= 2 and (op := _own_operator(x, axes[2:], taps[2:])) is not None:
        size = integers(axis.outputs for axis in axes[2:])
        return b.move_axis(b.emit(op, b.move_axis(x, 1, -1), size), -1, 1)
    for i in changed:
        x = _along(b, x, i, taps[i])
    return x


def _axes(call: Call, x: Tensor, scales: Tensor | None, sizes: Tensor | None) -> list[_Axis]:
    named = [normalize_axis(axis, x.rank) for axis in call.integers("axes", range(x.rank))]
    lengths = [x.shape[axis] for axis in named]
    policy = call.word("keep_aspect_ratio_policy", "stretch")
    if sizes is not None and sizes.type.size:
        counts = list(constant_ints(sizes))
        factors = [np.float32(count) / np.float32(size) for count, size in zip(counts, lengths, strict=True)]
        if policy != "stretch":
            factors = [{"not_larger": min, "not_smaller": max}[policy](factors)] * len(factors)
            counts = [math.floor(float(np.float32(size) * factors[0]) + 0.5) for size in lengths]
    else:
        require(scales, "it has neither scales nor sizes")
        assert scales is not None
        factors = list(known(scales, "scales").astype(FLOAT32).ravel())
        counts = [int(np.float32(size) * factor) for size, factor in zip(lengths, factors, strict=True)]
    require(all(0 < count <= MAX_SIDE for count in counts), f"it cannot resize tensor {x} to {counts}")
    resized = dict(zip(named, map(_Axis, lengths, counts, factors), strict=True))
    return [resized.get(axis, _Axis(size, size, np.float32(1))) for axis, size in enumerate(x.shape)]


def _positions(mode: str, axis: _Axis) -> Array:
    """Return where each output lies in the input.

    Every step is rounded as ONNX Runtime rounds it, mostly to float32. A scale such as 1/3 is not exact, so for a
    position at the border of two pixels, that rounding decides which is taken.
    """
    outputs = np.arange(axis.outputs, dtype=FLOAT32)
    size = np.float32(axis.size)
    centred = (outputs + 0.5) / axis.scale - 0.5
    match mode:
        case "asymmetric":
            return outputs / axis.scale
        case "half_pixel":
            return centred
        case "pytorch_half_pixel":
            return centred * (axis.outputs > 1)
        case "half_pixel_symmetric":
            offset = size / 2 * (1 - axis.outputs / (size * axis.scale))
            return (offset + (outputs.astype(np.float64) + 0.5) / axis.scale - 0.5).astype(FLOAT32)
        case "tf_half_pixel_for_nn":
            return (outputs + 0.5) / axis.scale
        case "align_corners":
            return outputs * (size - 1) / max(axis.outputs - 1, 1)
    raise Unsupported(f"coordinate_transformation_mode {mode!r}")


def _taps(call: Call, axis: _Axis, is_modern: bool) -> _Taps:
    call.ignore("extrapolation_value")  # It belongs to a mode that is refused.
    positions = _positions(
        call.word("coordinate_transformation_mode", "half_pixel") if is_modern else "asymmetric", axis
    )
    mode = call.word("mode", "nearest")
    rounding = call.word("nearest_mode", "round_prefer_floor") if is_modern else "floor" if axis.scale >= 1 else "ceil"
    cubic_coefficient = call.real("cubic_coeff_a", -0.75)
    excludes_outside = call.integer("exclude_outside", 0)
    antialiases = call.integer("antialias", 0)
    stretch = 1 / min(float(axis.scale), 1) if antialiases else 1
    if axis.outputs == axis.size and (antialiases or (mode == "nearest" and axis.scale == 1)):
        positions = np.arange(axis.outputs, dtype=FLOAT32)  # ONNX Runtime leaves such an axis as it is.
    if mode == "nearest":
        return _Taps(_nearest(positions, rounding).clip(0, axis.size - 1)[:, None], np.ones((axis.outputs, 1)))

    radius = math.ceil({"linear": 1, "bilinear": 1, "cubic": 2}[mode] * stretch)
    check_size([axis.outputs, 2 * radius])
    sources = np.floor(positions).astype(int)[:, None] + np.arange(1 - radius, 1 + radius)
    distances = np.abs(sources - positions[:, None]) / stretch
    weights = _cubic(distances, cubic_coefficient) if mode == "cubic" else (1 - distances).clip(0)
    if excludes_outside:
        weights *= (sources >= 0) & (sources < axis.size)
    return _Taps(sources.clip(0, axis.size - 1), weights / weights.sum(axis=1, keepdims=True))


def _nearest(positions: Array, rounding: str) -> Array:
    below = np.floor(positions)
    past_halfway = positions - below - 0.5
    rounded = {
        "floor": below,
        "ceil": np.ceil(positions),
        "round_prefer_floor": below + (past_halfway > _TIE_WIDTH),
        "round_prefer_ceil": below + (past_halfway >= -_TIE_WIDTH),
    }
    return rounded[rounding].astype(int)


def _cubic(distance: Array, a: float) -> Array:
    """Keys' cubic convolution kernel."""
    near = ((a + 2) * distance - (a + 3)) * distance**2 + 1
    far = ((a * distance - 5 * a) * distance + 8 * a) * distance - 4 * a
    return np.select([distance <= 1, distance < 2], [near, far])


def _is_identity(taps: _Taps, size: int) -> bool:
    is_own = taps.sources == np.arange(len(taps.sources))[:, None]
    return len(taps.sources) == size and bool((is_own | (taps.weights == 0)).all())


def _own_operator(x: Tensor, axes: list[_Axis], taps: list[_Taps]) -> ResizeBilinear | ResizeNearestNeighbor | None:
    """Return one of edgerun's operators that resamples the rows and the columns like this, if there is one."""
    width = max(along.sources.shape[1] for along in taps)
    wanted = np.concatenate([(along.sources * along.weights).sum(axis=1) for along in taps])
    for settings in ((False, False), (False, True), (True, False)):
        if width == 1 and x.dtype in ResizeNearestNeighbor.dtypes:
            nearest = ResizeNearestNeighbor(*settings)
            if np.array_equal(np.concatenate([nearest.sources(*axis[:2]) for axis in axes]), wanted):
                return nearest
        elif width == 2 and x.dtype == FLOAT32:
            bilinear = ResizeBilinear(*settings)
            blends = [bilinear.sources(axis.size, axis.outputs, FLOAT32) for axis in axes]
            positions = np.concatenate([lower + (upper - lower) * fraction for lower, upper, fraction in blends])
            if np.abs(positions - wanted).max() < _SAME_POSITION:
                return bilinear
    return None


def _along(b: Builder, x: Tensor, axis: int, taps: _Taps) -> Tensor:
    if taps.sources.shape[1] == 1:
        return b.take(x, taps.sources[:, 0], axis)
    shape = (-1, *[1] * (x.rank - 1 - axis))
    columns = zip(taps.sources.T, taps.weights.T, strict=True)
    return reduce(b.add, [b.mul(b.take(floats(x), at, axis), constant(by.reshape(shape))) for at, by in columns])
