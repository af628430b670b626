"""Convolutions and pools.

ONNX has channels first, and edgerun has them last. So each of these is wrapped in a pair of transposes, which
`passes/transposes.py` then cancels against those of its neighbours.
"""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from edgerun.formats.onnx.builder import Builder, check_size, constant, integers
from edgerun.formats.onnx.call import Call, translates
from edgerun.formats.onnx.operators.elementwise import floats
from edgerun.graph import FLOAT32, Array, Tensor
from edgerun.integers import ceil_div
from edgerun.ops import Unsupported
from edgerun.ops.base import require
from edgerun.ops.convolution import Conv2D, Conv3D, DepthwiseConv2D
from edgerun.ops.onnx_only import GroupedConv3D, GroupedTransposeConv
from edgerun.ops.pooling import AveragePool2D, MaxPool2D
from edgerun.ops.transposed import TransposeConv
from edgerun.ops.window import MAX_REACH, Padding

# With SAME padding and more inputs than this left after the last window, ONNX Runtime 1.32 starts its windows later.
_MAX_UNREAD_BY_POOL = 1
_MAX_UNREAD_BY_CONVOLUTION = 2


class _Window(NamedTuple):
    """A window along one axis."""

    taps: int = 1
    stride: int = 1
    dilation: int = 1
    before: int = 0
    after: int = 0

    @property
    def span(self) -> int:
        return (self.taps - 1) * self.dilation + 1

    def same_padding(self, size: int) -> int:
        """Return the padding, on both sides together, that gives an output for each stride of the input."""
        return max((ceil_div(size, self.stride) - 1) * self.stride + self.span - size, 0)

    def count(self, size: int) -> int:
        return (self.before + size + self.after - self.span) // self.stride + 1

    def is_same(self, size: int) -> bool:
        return self.before == self.same_padding(size) // 2 and self.count(size) == ceil_div(size, self.stride)


def _stated_windows(call: Call, taps: Sequence[int]) -> list[_Window]:
    axes = len(taps)
    pads = call.integers("pads", [0] * 2 * axes)
    columns = (taps, call.integers("strides", [1] * axes), call.integers("dilations", [1] * axes))
    require(axes and all(0 < n < MAX_REACH for column in columns for n in column), "its window is empty or too large")
    require(all(0 <= n < MAX_REACH for n in pads), f"its pads cannot be {pads}")
    return [_Window(*fields) for fields in zip(*columns, pads[:axes], pads[axes:], strict=True)]


def _halves(total: int, mode: str) -> tuple[int, int]:
    """Share padding between the two ends. The odd one goes after, except in SAME_LOWER."""
    before = total - total // 2 if mode == "SAME_LOWER" else total // 2
    return before, total - before


def _windows(call: Call, x: Tensor, taps: Sequence[int]) -> list[_Window]:
    require(len(taps) == x.rank - 2, f"a window of {list(taps)} does not fit tensor {x}")
    windows = _stated_windows(call, taps)
    mode = _padding_mode(call)
    if not mode.startswith("SAME"):
        return windows
    padded = []
    for window, size in zip(windows, x.shape[2:], strict=True):
        _require_one_meaning_of_same(call, window, size)
        padded.append(_Window(*window[:3], *_halves(window.same_padding(size), mode)))
    return padded


def _require_one_meaning_of_same(call: Call, window: _Window, size: int) -> None:
    """Refuse the forms of SAME padding for which ONNX Runtime and the specification place the windows differently."""
    is_pool = call.name.endswith("Pool")
    if is_pool and window.span > window.taps:
        raise Unsupported("a dilated pool with SAME padding; give its pads as numbers")
    unread = (size - 1) % window.stride + 1 - window.span  # The inputs after the last window.
    if unread > (_MAX_UNREAD_BY_POOL if is_pool else _MAX_UNREAD_BY_CONVOLUTION):
        raise Unsupported("SAME padding with a stride much longer than the window; give its pads as numbers")


def _padding_mode(call: Call) -> str:
    mode = call.word("auto_pad", "NOTSET") or "NOTSET"
    require(mode in ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"), f"auto_pad cannot be {mode!r}")
    return mode


def to_images(b: Builder, x: Tensor) -> Tensor:
    """Move the channels last. A signal becomes an image of one row."""
    pixels = b.move_axis(x, 1, -1)
    return b.reshape(pixels, (x.shape[0], 1, *pixels.shape[1:])) if x.rank == 3 else pixels


def from_images(b: Builder, images: Tensor, rank: int) -> Tensor:
    return b.move_axis(b.reshape(images, (images.shape[0], *images.shape[2:])) if rank == 3 else images, -1, 1)


def _at_least_two(windows: list[_Window]) -> list[_Window]:
    return [_Window()] * (2 - len(windows)) + windows


def _padded(
    b: Builder, images: Tensor, windows: Sequence[_Window], fill: Tensor | None = None
) -> tuple[Tensor, Padding]:
    """Return the images and the kind of padding that together give these windows."""
    if all(window.is_same(size) for window, size in zip(windows, images.shape[1:-1], strict=True)):
        return images, Padding.SAME
    return b.pad(images, [(0, 0), *((window.before, window.after) for window in windows), (0, 0)], fill), Padding.VALID


def windows_of(call: Call, x: Tensor, weights: Tensor) -> list[_Window]:
    """Check a convolution's node, and return its window along each of at least two axes."""
    call.ignore("kernel_shape")  # The weights have it.
    groups = call.integer("group", 1)
    windows = _at_least_two(_windows(call, x, weights.shape[2:]))
    require(weights.shape[1] * groups == x.shape[1], f"weights {weights} do not fit {groups} groups of tensor {x}")
    return windows


def filter_of(
    b: Builder, call: Call, weights: Tensor, windows: Sequence[_Window], padding: Padding
) -> tuple[Conv2D | Conv3D | DepthwiseConv2D, Tensor]:
    """Return the operator for a convolution's node, and the weights in the order that it takes."""
    groups = call.integer("group", 1)
    filters = to_images(b, weights)
    rows, columns = windows[-2:]
    geometry: dict[str, Any] = {
        "stride_h": rows.stride,
        "stride_w": columns.stride,
        "dilation_h_factor": rows.dilation,
        "dilation_w_factor": columns.dilation,
    }
    if len(windows) > 3:
        raise Unsupported("more than three spatial axes")
    if len(windows) == 3:
        op = GroupedConv3D(padding, stride_d=windows[0].stride, dilation_d_factor=windows[0].dilation, **geometry)
        return op, b.move_axis(filters, 0, -1)
    if groups > 1 and weights.shape[1] == 1:
        depthwise = DepthwiseConv2D(padding, depth_multiplier=weights.shape[0] // groups, **geometry)
        return depthwise, b.transpose(filters, (3, 1, 2, 0))
    return Conv2D(padding, **geometry), filters


@translates("Conv")
def convolve(b: Builder, call: Call, x: Tensor, weights: Tensor, bias: Tensor | None = None) -> Tensor:
    windows = windows_of(call, floats(x), floats(weights))
    images, padding = _padded(b, to_images(b, x), windows)
    op, filters = filter_of(b, call, weights, windows, padding)
    return from_images(b, b.emit(op, images, filters, bias), x.rank)


@translates("ConvTranspose")
def convolve_transposed(b: Builder, call: Call, x: Tensor, weights: Tensor, bias: Tensor | None = None) -> Tensor:
    """Compute all that the inputs reach, and then cut or extend that to the output's size."""
    call.ignore("kernel_shape")
    if x.rank not in (3, 4):
        raise Unsupported("more than two spatial axes")
    windows = _at_least_two(_transposed_windows(call, floats(x), floats(weights).shape[2:]))
    rows, columns = windows
    images = to_images(b, x)
    filters = _spread(b, b.transpose(to_images(b, weights), (3, 1, 2, 0)), windows)  # [output, row, column, input]
    groups = call.integer("group", 1)
    require(0 < groups <= x.shape[1], f"tensor {x} cannot have {groups} groups")
    if groups > 1:  # Each group's outputs get the weights of its own inputs.
        by_group = b.reshape(filters, (*filters.shape[:3], groups, -1))
        filters = b.reshape(b.move_axis(by_group, 3, 0), (-1, *filters.shape[1:3], by_group.shape[-1]))
    sizes = [(size - 1) * window.stride + window.span for size, window in zip(images.shape[1:3], windows, strict=True)]
    shape = integers(check_size([x.shape[0], *sizes, filters.shape[0]]))
    is_extended = min(rows.before, rows.after, columns.before, columns.after) < 0

    op = (GroupedTransposeConv if groups > 1 else TransposeConv)(Padding.VALID, columns.stride, rows.stride)
    whole = b.emit(op, shape, filters, images, None if is_extended else bias)
    fitted = b.pad(whole, [(0, 0), (-rows.before, -rows.after), (-columns.before, -columns.after), (0, 0)])
    return from_images(b, b.add(fitted, bias) if is_extended and bias is not None else fitted, x.rank)


def _transposed_windows(call: Call, x: Tensor, taps: Sequence[int]) -> list[_Window]:
    """Return windows whose `before` and `after` are what is cut from the output."""
    mode = _padding_mode(call)
    extras = call.integers("output_padding", [0] * len(taps))
    wanted = call.integers("output_shape", [0] * len(taps))[-len(taps) :]
    windows = []
    for window, size, extra, length in zip(_stated_windows(call, taps), x.shape[2:], extras, wanted, strict=True):
        before, after = window.before, window.after
        if length or mode.startswith("SAME"):
            excess = (size - 1) * window.stride + window.span + extra - (length or size * window.stride)
            before, after = _halves(excess, "SAME_UPPER" if mode == "SAME_UPPER" else "SAME_LOWER")
            if excess < 0:  # What a stated shape lacks is added at the end. For SAME, ONNX Runtime adds nothing.
                before, after = 0, excess if length else 0
        windows.append(window._replace(before=before, after=after - extra))
    return windows


def _spread(b: Builder, filters: Tensor, windows: Sequence[_Window]) -> Tensor:
    """Write out the gaps of a dilation as zeros."""
    for axis, window in enumerate(windows, start=1):
        if window.span > window.taps:
            sources = np.full(check_size([window.span]), window.taps)
            sources[:: window.dilation] = np.arange(window.taps)
            with_zeros = b.pad(filters, [(0, int(i == axis)) for i in range(4)])
            filters = b.take(with_zeros, sources, axis)
    return filters


def _pool_windows(call: Call, x: Tensor) -> tuple[list[_Window], list[_Window]]:
    """Return the windows with the stated padding, and with what `ceil_mode` adds to that."""
    stated = _windows(call, x, call.integers("kernel_shape"))
    if not call.integer("ceil_mode", 0) or _padding_mode(call).startswith("SAME"):
        return stated, stated
    extended = []
    for window, size in zip(stated, x.shape[2:], strict=True):
        count = window._replace(after=window.after + window.stride - 1).count(size)
        if (count - 1) * window.stride >= window.before + size:  # No window starts after the input.
            count -= 1
        extended.append(window._replace(after=max((count - 1) * window.stride + window.span - window.before - size, 0)))
    return stated, extended


def _is_plain_pool(windows: Sequence[_Window]) -> bool:
    return len(windows) <= 2 and all(window.span == window.taps for window in windows)


def _pool_by_slices(
    b: Builder, x: Tensor, windows: Sequence[_Window], fill: Tensor, combine: Callable[[Tensor, Tensor], Tensor]
) -> Tensor:
    """Pool along one axis after another, by combining a slice for each tap."""
    result = b.pad(x, [(0, 0), (0, 0), *((window.before, window.after) for window in windows)], fill)
    for axis, window in enumerate(windows, start=2):
        reach = window.count(x.shape[axis]) * window.stride
        require(reach > 0, f"a window of {window.span} does not fit tensor {x}")
        starts = range(0, window.span, window.dilation)
        result = reduce(combine, [b.slice(result, {axis: range(i, i + reach, window.stride)}) for i in starts])
    return result


def _pool(
    b: Builder, kind: type[MaxPool2D | AveragePool2D], images: Tensor, padding: Padding, windows: Sequence[_Window]
) -> Tensor:
    rows, columns = windows
    return b.emit(kind(padding, columns.stride, rows.stride, columns.taps, rows.taps), images)


@translates("MaxPool")
def max_pool(b: Builder, call: Call, x: Tensor) -> Tensor:
    call.ignore("storage_order")  # It concerns the indices, which are refused.
    _, windows = _pool_windows(call, x)
    lowest = constant(-np.inf if x.dtype == FLOAT32 else np.iinfo(x.dtype).min, x.dtype)
    if not _is_plain_pool(windows):
        return _pool_by_slices(b, x, windows, lowest, b.maximum)
    windows = _at_least_two(windows)
    images, padding = _padded(b, to_images(b, x), windows, lowest)
    return from_images(b, _pool(b, MaxPool2D, images, padding, windows), x.rank)


@translates("AveragePool")
def average_pool(b: Builder, call: Call, x: Tensor) -> Tensor:
    stated, windows = _pool_windows(call, floats(x))
    counts_padding = bool(call.integer("count_include_pad", 0))
    taps = math.prod(window.taps for window in windows)
    sizes = x.shape[2:]
    divisors = _divisors(stated, windows, sizes, counts_padding)
    if not _is_plain_pool(windows):
        return b.div(_pool_by_slices(b, x, windows, constant(0.0), b.add), constant(divisors, FLOAT32))
    plane = _at_least_two(windows)
    images, padding = _padded(b, to_images(b, x), plane)
    own_divisors = _divisors(windows, windows, sizes, counts_padding=False) if padding is Padding.SAME else taps
    if np.all(own_divisors == divisors):
        return from_images(b, _pool(b, AveragePool2D, images, padding, plane), x.rank)
    # edgerun's pool would divide by other counts, and a correction afterwards would round a second time.
    sums = from_images(b, _window_sums(b, images, padding, plane), x.rank)
    return b.div(sums, constant(divisors, FLOAT32))


def _window_sums(b: Builder, images: Tensor, padding: Padding, windows: Sequence[_Window]) -> Tensor:
    rows, columns = windows
    ones = b.broadcast(constant(1.0), (1, rows.taps, columns.taps, images.shape[-1]))
    op = DepthwiseConv2D(padding, stride_h=rows.stride, stride_w=columns.stride, depth_multiplier=1)
    return b.emit(op, images, ones, None)


def _divisors(
    stated: Sequence[_Window], windows: Sequence[_Window], sizes: Sequence[int], counts_padding: bool
) -> Array:
    """Return how many values each output is the mean of."""
    check_size(max(window.count(size), 0) for window, size in zip(windows, sizes, strict=True))
    by_axis = []
    for own, window, size in zip(stated, windows, sizes, strict=True):
        low, high = (-own.before, size + own.after) if counts_padding else (0, size)
        starts = np.arange(window.count(size)) * window.stride - window.before
        first_tap = (-((starts - low) // window.dilation)).clip(0)
        end_tap = (-((starts - high) // window.dilation)).clip(max=window.taps)
        by_axis.append(end_tap - first_tap)
    return reduce(np.multiply.outer, by_axis)
