from edgerun.ops.resize import ResizeBilinear, ResizeNearestNeighbor
from tests.ops.cases import case

KINDS = (ResizeBilinear, ResizeNearestNeighbor)


def resize_to(b, kind, x, size):
    modes = [(False, False), (True, False), (False, True)] + [(True, True)] * (kind is ResizeNearestNeighbor)
    return b.op(kind(*b.choice(*modes)), x, b.constant(size))


def image(b, dtype):
    return b.input((b.integer(1, 2), b.integer(1, 9), b.integer(1, 9), b.channels()), dtype)


@case("float32", "uint8", "int8", "int16", over=KINDS)
def resize(b, kind, dtype):
    return resize_to(b, kind, image(b, dtype), [b.integer(1, 20), b.integer(1, 20)])


@case("float32", "uint8", "int8", over=KINDS)
def resize_by_a_whole_factor(b, kind, dtype):
    x, factor = image(b, dtype), b.choice(1, 2, 2, 3, 4)
    return resize_to(b, kind, x, [x.shape[1] * factor, x.shape[2] * factor])


@case("float32", "uint8", "int8")
def resize_a_segmentation_mask(b, dtype):
    return resize_to(b, ResizeBilinear, b.input((1, 9, 9, 21), dtype), [b.integer(60, 70), b.integer(60, 70)])
