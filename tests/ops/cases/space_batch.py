import math

from edgerun.ops.space_batch import BatchToSpace, SpaceToBatch
from tests.ops.cases import case

TYPES = ("float32", "uint8", "int8", "int16", "int32", "int64")


@case(*TYPES)
def space_to_batch(b, dtype):
    x = b.input(b.shape(b.choice(3, 4, 4)), dtype)
    block, paddings = [b.integer(1, 3) for _ in x.shape[1:-1]], []
    for n, k in zip(x.shape[1:-1], block, strict=True):
        before = b.integer(0, 3)
        paddings.append([before, -(before + n) % k + b.choice(0, k)])
    return b.op(SpaceToBatch(), x, b.constant(block), b.constant(paddings))


@case(*TYPES)
def batch_to_space(b, dtype):
    shape = b.shape(b.choice(3, 4, 4), longest=4)
    block = [b.integer(1, 3) for _ in shape[1:-1]]
    x = b.input((b.integer(1, 2) * math.prod(block), *shape[1:]), dtype)
    crops = [[b.integer(0, (n * k - 1) // 2) for _ in range(2)] for n, k in zip(shape[1:-1], block, strict=True)]
    return b.op(BatchToSpace(), x, b.constant(block), b.constant(crops))
