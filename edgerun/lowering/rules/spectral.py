"""Fourier transforms out of matrix products. A complex tensor is stored with a last axis of (real, imaginary)."""

import math

import numpy as np

from edgerun.graph import FLOAT32, Array, Tensor, TensorType
from edgerun.lowering import expr
from edgerun.lowering.builder import Builder
from edgerun.lowering.layers import Conv, MatMul
from edgerun.lowering.lower import rule
from edgerun.lowering.rules.filter_geometry import Geometry
from edgerun.ops import Operator, Unsupported
from edgerun.ops.base import constant_ints
from edgerun.ops.window import Slide

MAX_WIDTH = 1 << 13
MAX_HEIGHT = 1 << 8  # Columns are transformed by one full matrix.
_LEAST_RADIX = 32  # The first stage's outputs lie along the lanes from then on, so there must be enough to fill them.


@rule("RFFT2D")
def rfft(b: Builder, op: Operator, out: TensorType, x: Tensor, fft_length: Tensor) -> Tensor:
    height, width = constant_ints(fft_length)
    if height > MAX_HEIGHT or width > MAX_WIDTH:
        raise Unsupported(f"it is larger than {MAX_HEIGHT} by {MAX_WIDTH}")
    images, rows, bins = math.prod(x.shape[:-2]), min(x.shape[-2], height), out.shape[-1]
    frames = b.view(b.stored(x), lambda a: a[..., :height, :width], (images * rows, min(x.shape[-1], width)))
    planes = _transform_rows(b, b.pad(frames, [(0, 0), (0, width - frames.shape[1])], 0), bins)
    if height > 1:
        matrix = _as_real(_roots(height, rows, height)).reshape(2 * height, 2 * rows)
        planes = _multiply(b, matrix, b.reshape(planes, (images, 2 * rows, planes.shape[-1])))
    # Whatever takes the two parts apart again composes with this view, and reads the planes where they are.
    return b.view(planes, lambda a: a.reshape(images * height, 2, -1)[..., :bins].swapaxes(1, 2))


def _transform_rows(b: Builder, x: Tensor, bins: int) -> Tensor:
    """From real [frames, width] to [frames, 2, at least `bins`], by one step of Cooley and Tukey's algorithm.

    Sample i * rest + j goes to bin p + radix * q: by a transform from i to p, a twiddle, and one from j to q.
    """
    frames, width = x.shape
    radix = min(width, max(_LEAST_RADIX, 1 << (width.bit_length() - 1) // 2))
    rest, blocks = width // radix, -(-bins // radix)

    # A grouped convolution reads the samples where they lie: i down its window, the frames across, a group for each j.
    image = b.view(x, lambda a: a.reshape(1, frames, radix, rest).swapaxes(1, 2))
    slides = Slide(radix, radix, 1, 1, 0, 1), Slide(frames, 1, 1, 1, 0, frames)
    at = Geometry(Conv, image, (1, 1, frames, 2 * width), *slides, lambda w: w)
    roots = _roots(radix, width, width).reshape(radix, radix, rest).transpose(2, 0, 1)  # With the twiddles in them.
    first = np.stack([roots.real, roots.imag], axis=1).astype(np.float32).reshape(2 * width, radix, 1, 1)
    turned = b.reshape(at.layer(b, expr.result(FLOAT32), first), (frames, 2 * rest, radix))
    if rest == 1:
        return turned
    second = _as_real(_roots(blocks, rest, rest)).swapaxes(0, 1).reshape(2 * blocks, 2 * rest)
    return b.reshape(_multiply(b, second, turned), (frames, 2, blocks * radix))


def _roots(rows: int, columns: int, length: int) -> Array:
    """A corner of the matrix of a Fourier transform of `length`."""
    return np.exp(-2j * np.pi / length * (np.outer(np.arange(rows), np.arange(columns)) % length))


def _as_real(matrix: Array) -> Array:
    """From complex [rows, columns] to float32 [rows, part of the product, columns, part of the other factor]."""
    blocks = np.array([[matrix.real, -matrix.imag], [matrix.imag, matrix.real]], np.float32)
    return blocks.transpose(2, 0, 3, 1)


def _multiply(b: Builder, matrix: Array, x: Tensor) -> Tensor:
    return b.compute(MatMul, (x.shape[0], len(matrix), x.shape[2]), expr.result(FLOAT32), expr.constant(matrix), x)


@rule("COMPLEX_ABS")
def complex_abs(b: Builder, op: Operator, out: TensorType, x: Tensor) -> Tensor:
    real, imaginary = map(expr.load, b.views(b.stored(x), lambda a: [a[..., :1], a[..., 1:]], [x.shape, x.shape]))
    size = real.apply("abs").apply("max", imaginary.apply("abs"))

    def scaled(value: expr.Expr, factor: float) -> expr.Expr:
        """By `factor` for tiny numbers and against it for huge ones, whose squares float32 cannot hold."""
        return value * (size < 2.0**-40).select(size.like(factor), (size < 2.0**40).select(size.like(1), 1 / factor))

    real, imaginary = scaled(real, 2.0**90), scaled(imaginary, 2.0**90)
    return b.map(scaled((real * real + imaginary * imaginary).apply("sqrt"), 2.0**-90), out.shape)
