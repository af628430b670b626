"""Fourier transforms out of matrix products. A complex tensor is stored with a last axis of (real, imaginary)."""

import math

import numpy as np

from edgerun.graph import FLOAT32, Array, Tensor, TensorType
from edgerun.integers import ceil_div
from edgerun.lowering import expr
from edgerun.lowering.builder import Builder
from edgerun.lowering.layers import Conv, MatMul
from edgerun.lowering.lower import rule
from edgerun.lowering.rules.filter_geometry import Geometry, unpadded_slide
from edgerun.ops import Operator, Unsupported
from edgerun.ops.base import constant_ints

MAX_WIDTH = 1 << 13  # Samples. The matrices of the two stages grow with the width.
MAX_HEIGHT = 1 << 8  # Columns are transformed by one full matrix.
_LEAST_RADIX = 32  # The first stage's outputs lie along the lanes from then on, so there must be enough to fill them.
_SAFE_TO_SQUARE = 2.0**40  # float32 holds the squares of numbers between this and its inverse.
_RANGE_SHIFT = 2.0**90  # This factor brings any other float32 to where its square fits.


@rule("RFFT2D")
def rfft(builder: Builder, op: Operator, out: TensorType, x: Tensor, fft_length: Tensor) -> Tensor:
    height, width = constant_ints(fft_length)
    if height > MAX_HEIGHT or width > MAX_WIDTH:
        raise Unsupported(f"it is larger than {MAX_HEIGHT} by {MAX_WIDTH}")
    images = math.prod(x.shape[:-2])
    rows = min(x.shape[-2], height)
    samples = min(x.shape[-1], width)
    bins = out.shape[-1]
    frames = builder.view(builder.stored(x), lambda array: array[..., :height, :width], (images * rows, samples))
    padded = builder.pad(frames, [(0, 0), (0, width - samples)], 0)
    planes = _transform_rows(builder, padded, bins)
    if height > 1:
        matrix = _as_real(_roots(height, rows, height)).reshape(2 * height, 2 * rows)
        planes = _multiply(builder, matrix, builder.reshape(planes, (images, 2 * rows, planes.shape[-1])))
    # Whatever takes the two parts apart again composes with this view, and reads the planes where they are.
    return builder.view(planes, lambda array: array.reshape(images * height, 2, -1)[..., :bins].swapaxes(1, 2))


def _transform_rows(builder: Builder, x: Tensor, bins: int) -> Tensor:
    """Transform real [frames, width] to [frames, 2, at least `bins`], by one step of Cooley and Tukey's algorithm.

    Sample i * rest + j goes to bin p + radix * q: by a transform from i to p, a twiddle, and one from j to q.
    """
    frames, width = x.shape
    about_square_root = 1 << ((width.bit_length() - 1) // 2)
    radix = min(width, max(_LEAST_RADIX, about_square_root))
    rest = width // radix
    blocks = ceil_div(bins, radix)

    # A grouped convolution reads the samples where they lie: i down its window, the frames across, a group for each j.
    image = builder.view(x, lambda array: array.reshape(1, frames, radix, rest).swapaxes(1, 2))
    rows = unpadded_slide(radix, taps=radix)
    columns = unpadded_slide(frames, taps=1)
    geometry = Geometry(Conv, image, (1, 1, frames, 2 * width), rows, columns, lambda weights: weights)
    # These roots include the twiddle factors.
    roots = _roots(radix, width, width).reshape(radix, radix, rest).transpose(2, 0, 1)
    first_stage = np.stack([roots.real, roots.imag], axis=1).astype(np.float32).reshape(2 * width, radix, 1, 1)
    twiddled = builder.reshape(geometry.layer(builder, expr.result(FLOAT32), first_stage), (frames, 2 * rest, radix))
    if rest == 1:
        return twiddled
    second_stage = _as_real(_roots(blocks, rest, rest)).swapaxes(0, 1).reshape(2 * blocks, 2 * rest)
    return builder.reshape(_multiply(builder, second_stage, twiddled), (frames, 2, blocks * radix))


def _roots(rows: int, columns: int, length: int) -> Array:
    """Return the top left corner of the matrix of a Fourier transform of `length`."""
    return np.exp(-2j * np.pi / length * (np.outer(np.arange(rows), np.arange(columns)) % length))


def _as_real(matrix: Array) -> Array:
    """Convert complex [rows, columns] to float32 [rows, part of the product, columns, part of the other factor]."""
    blocks = np.array([[matrix.real, -matrix.imag], [matrix.imag, matrix.real]], np.float32)
    return blocks.transpose(2, 0, 3, 1)


def _multiply(builder: Builder, matrix: Array, x: Tensor) -> Tensor:
    shape = (x.shape[0], len(matrix), x.shape[2])
    return builder.compute(MatMul, shape, expr.result(FLOAT32), expr.constant(matrix), x)


@rule("COMPLEX_ABS")
def complex_abs(builder: Builder, op: Operator, out: TensorType, x: Tensor) -> Tensor:
    parts = builder.views(builder.stored(x), lambda array: [array[..., :1], array[..., 1:]], [x.shape, x.shape])
    real, imaginary = map(expr.load, parts)
    size = real.apply("abs").apply("max", imaginary.apply("abs"))

    def scaled(value: expr.Expr, factor: float) -> expr.Expr:
        """Multiply tiny numbers by `factor` and divide huge ones by it, since float32 cannot hold their squares."""
        unless_tiny = (size < _SAFE_TO_SQUARE).select(size.like(1), 1 / factor)
        return value * (size < 1 / _SAFE_TO_SQUARE).select(size.like(factor), unless_tiny)

    real = scaled(real, _RANGE_SHIFT)
    imaginary = scaled(imaginary, _RANGE_SHIFT)
    magnitude = (real * real + imaginary * imaginary).apply("sqrt")
    return builder.map(scaled(magnitude, 1 / _RANGE_SHIFT), out.shape)
