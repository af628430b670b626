"""Moving pixels between the image and the batch, which is how older converters spell a dilated convolution."""

import math

import numpy as np

from edgerun.graph import Array, Tensor, TensorType
from edgerun.ops.base import Operator, constant_ints, operator, require, require_rank
from edgerun.ops.shape import MOVABLE, constant_vector, moved


def spatial_blocks(x: Tensor, block: Tensor, margins: Tensor) -> list[tuple[int, int, int]]:
    """For each axis between batch and channels: the block's length, and what is padded or cropped before and after."""
    require_rank(x, 3, 4)
    lengths = constant_vector(block, x.rank - 2)
    require(min(lengths) > 0, f"the block shape {list(lengths)} must be positive")
    require(margins.shape == (x.rank - 2, 2), f"tensor {margins} must hold a pair of widths per spatial axis of {x}")
    flat = constant_ints(margins)
    require(min(flat) >= 0, f"the widths {list(flat)} must not be negative")
    return list(zip(lengths, flat[::2], flat[1::2], strict=True))


def _as_image(x: Tensor, block: Tensor, margins: Tensor) -> tuple[Array, list[tuple[int, int, int]]]:
    """A sequence is an image of width 1."""
    blocks = spatial_blocks(x, block, margins)
    return (x.array, blocks) if x.rank == 4 else (x.array[:, :, None], [*blocks, (1, 0, 0)])


@operator("SPACE_TO_BATCH_ND", "SpaceToBatchNDOptions")
class SpaceToBatch(Operator):
    """Pad with real zeros, then make an image from each position within a block."""

    dtypes = MOVABLE

    def infer(self, out: TensorType, x: Tensor, block: Tensor, paddings: Tensor) -> TensorType:
        blocks, spatial = spatial_blocks(x, block, paddings), []
        for n, (k, before, after) in zip(x.shape[1:-1], blocks, strict=True):
            require((before + n + after) % k == 0, f"blocks of {k} do not fill the padded length {before + n + after}")
            spatial.append((before + n + after) // k)
        return moved(out, x, (x.shape[0] * math.prod(k for k, _, _ in blocks), *spatial, x.shape[-1]))

    def reference(self, out: TensorType, x: Tensor, block: Tensor, paddings: Tensor) -> Array:
        image, ((kh, top, bottom), (kw, left, right)) = _as_image(x, block, paddings)
        padded = np.pad(image, [(0, 0), (top, bottom), (left, right), (0, 0)], constant_values=out.zero_point)
        n, h, w, c = padded.shape
        return padded.reshape(n, h // kh, kh, w // kw, kw, c).transpose(2, 4, 0, 1, 3, 5)


@operator("BATCH_TO_SPACE_ND", "BatchToSpaceNDOptions")
class BatchToSpace(Operator):
    """Interleave groups of images, then crop."""

    dtypes = MOVABLE

    def infer(self, out: TensorType, x: Tensor, block: Tensor, crops: Tensor) -> TensorType:
        blocks = spatial_blocks(x, block, crops)
        group = math.prod(k for k, _, _ in blocks)
        require(x.shape[0] % group == 0, f"the batch of {x.shape[0]} does not split into blocks of {group}")
        spatial = [n * k - before - after for n, (k, before, after) in zip(x.shape[1:-1], blocks, strict=True)]
        require(min(spatial) >= 0, "the crops are larger than the image")
        return moved(out, x, (x.shape[0] // group, *spatial, x.shape[-1]))

    def reference(self, out: TensorType, x: Tensor, block: Tensor, crops: Tensor) -> Array:
        images, ((kh, top, bottom), (kw, left, right)) = _as_image(x, block, crops)
        n, (_, h, w, c) = out.shape[0], images.shape
        whole = images.reshape(kh, kw, n, h, w, c).transpose(2, 3, 0, 4, 1, 5).reshape(n, h * kh, w * kw, c)
        return whole[:, top : h * kh - bottom, left : w * kw - right]
