"""Moving pixels between the image and the batch, which is how older converters spell a dilated convolution."""

import math
from typing import NamedTuple

import numpy as np

from edgerun.graph import Array, Shape, Tensor, TensorType
from edgerun.ops.base import Operator, constant_ints, operator, require, require_rank
from edgerun.ops.shape import MOVABLE, constant_vector, moved


class Block(NamedTuple):
    """The block's length along one spatial axis, and how much is padded or cropped at each end of that axis."""

    length: int
    before: int
    after: int


def spatial_blocks(x: Tensor, block: Tensor, margins: Tensor) -> list[Block]:
    """Check the inputs, and return a `Block` for each axis between the batch and the channels."""
    require_rank(x, 3, 4)
    lengths = constant_vector(block, x.rank - 2)
    require(min(lengths) > 0, f"the block shape {list(lengths)} must be positive")
    require(margins.shape == (x.rank - 2, 2), f"tensor {margins} must hold a pair of widths per spatial axis of {x}")
    flat = constant_ints(margins)
    require(min(flat) >= 0, f"the widths {list(flat)} must not be negative")
    return [Block(*fields) for fields in zip(lengths, flat[::2], flat[1::2], strict=True)]


def image_shape(x: Tensor) -> Shape:
    """Return the shape as [batch, height, width, channels]. A sequence counts as an image of width 1."""
    return x.shape if x.rank == 4 else (*x.shape[:2], 1, x.shape[2])


def image_blocks(x: Tensor, block: Tensor, margins: Tensor) -> list[Block]:
    """Return the blocks of the rows and of the columns of `image_shape`."""
    blocks = spatial_blocks(x, block, margins)
    return blocks if x.rank == 4 else [*blocks, Block(1, 0, 0)]


def image_margins(rows: Block, columns: Block) -> list[tuple[int, int]]:
    return [(0, 0), (rows.before, rows.after), (columns.before, columns.after), (0, 0)]


def blocks_to_batch(images: Array, rows: Block, columns: Block) -> Array:
    """View padded images so that the position within a block comes before the batch."""
    batch, height, width, channels = images.shape
    split = images.reshape(batch, height // rows.length, rows.length, width // columns.length, columns.length, channels)
    return split.transpose(2, 4, 0, 1, 3, 5)


def batch_to_blocks(images: Array, rows: Block, columns: Block) -> Array:
    """View images as [batch, height, row in the block, width, column in the block, channels]."""
    count, height, width, channels = images.shape
    batch = count // (rows.length * columns.length)
    return images.reshape(rows.length, columns.length, batch, height, width, channels).transpose(2, 3, 0, 4, 1, 5)


def interleaved_shape(x: Tensor, rows: Block, columns: Block) -> Shape:
    """Return the shape of the images that `batch_to_blocks` makes, before they are cropped."""
    count, height, width, channels = image_shape(x)
    return count // (rows.length * columns.length), height * rows.length, width * columns.length, channels


def cropped(images: Array, rows: Block, columns: Block) -> Array:
    _, height, width, _ = images.shape
    return images[:, rows.before : height - rows.after, columns.before : width - columns.after]


@operator("SPACE_TO_BATCH_ND", "SpaceToBatchNDOptions")
class SpaceToBatch(Operator):
    """Pad with real zeros, then make an image from each position within a block."""

    dtypes = MOVABLE

    def infer(self, out: TensorType, x: Tensor, block: Tensor, paddings: Tensor) -> TensorType:
        batch = x.shape[0]
        spatial = []
        for size, along in zip(x.shape[1:-1], spatial_blocks(x, block, paddings), strict=True):
            padded = along.before + size + along.after
            require(padded % along.length == 0, f"blocks of {along.length} do not fill the padded length {padded}")
            spatial.append(padded // along.length)
            batch *= along.length
        return moved(out, x, (batch, *spatial, x.shape[-1]))

    def reference(self, out: TensorType, x: Tensor, block: Tensor, paddings: Tensor) -> Array:
        rows, columns = image_blocks(x, block, paddings)
        images = x.array.reshape(image_shape(x))
        padded = np.pad(images, image_margins(rows, columns), constant_values=out.zero_point)
        return blocks_to_batch(padded, rows, columns)


@operator("BATCH_TO_SPACE_ND", "BatchToSpaceNDOptions")
class BatchToSpace(Operator):
    """Interleave groups of images, then crop."""

    dtypes = MOVABLE

    def infer(self, out: TensorType, x: Tensor, block: Tensor, crops: Tensor) -> TensorType:
        blocks = spatial_blocks(x, block, crops)
        group = math.prod(along.length for along in blocks)
        require(x.shape[0] % group == 0, f"the batch of {x.shape[0]} does not split into blocks of {group}")
        spatial = [
            size * along.length - along.before - along.after for size, along in zip(x.shape[1:-1], blocks, strict=True)
        ]
        require(min(spatial) >= 0, "the crops are larger than the image")
        return moved(out, x, (x.shape[0] // group, *spatial, x.shape[-1]))

    def reference(self, out: TensorType, x: Tensor, block: Tensor, crops: Tensor) -> Array:
        rows, columns = image_blocks(x, block, crops)
        interleaved = batch_to_blocks(x.array.reshape(image_shape(x)), rows, columns)
        return cropped(interleaved.reshape(interleaved_shape(x, rows, columns)), rows, columns)
