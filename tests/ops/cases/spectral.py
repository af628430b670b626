from edgerun.ops.spectral import ComplexAbs, Rfft2D
from tests.ops.cases import case


@case()
def rfft_2d(b):
    x = b.input((*b.shape(b.integer(0, 2), longest=3)[:1], b.integer(1, 9), b.integer(1, 70)))
    return b.op(Rfft2D(), x, b.constant([b.choice(1, 2, 4, 8), b.choice(2, 4, 16, 64)]), dtype="complex64")


@case()
def complex_abs(b):
    return b.op(ComplexAbs(), b.input(b.shape(), "complex64"), dtype="float32")


@case()
def spectrogram(b):
    length = b.choice(32, 128, 512, 2048)
    x = b.input((b.integer(1, 20), 1, b.integer(length // 2, length + 9)))
    return b.op(ComplexAbs(), b.op(Rfft2D(), x, b.constant([1, length]), dtype="complex64"), dtype="float32")
