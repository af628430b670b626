"""The warp's generated code. Each vector of output pixels is mapped into the picture and sampled bilinearly.

A map that does not turn the picture takes the quicker path of `upright.py`.
"""

from edgerun.codegen.function import Function
from edgerun.codegen.memory import Pointer
from edgerun.codegen.targets import Target
from edgerun.codegen.values import F32, I32, U32, Value
from edgerun.vision.pictures.pixels import Component, PixelFormat
from edgerun.vision.warp import upright
from edgerun.vision.warp.arguments import Layout
from edgerun.vision.warp.parts import Pair, WarpCode, columns_around, rows_around

_WORD_BYTES = 4  # Samples are gathered in words, which often hold a sample's right-hand neighbour too.


def generate(pixels: PixelFormat, layout: Layout, target: Target) -> Function:
    function = Function(target, 2)
    code = WarpCode(function, layout, target.lanes)
    is_upright = upright.applies(code)
    with function.when(is_upright):
        upright.generate(WarpCode(function, layout, max(target.lanes, upright.FEWEST_LANES)), pixels)
    with function.when(~is_upright):
        for row in function.range(0, layout.height):
            for column, count in code.blocks():
                at = code.position(row, column)
                size = code.size()
                inside = code.is_inside(at.x, size.x) & code.is_inside(at.y, size.y)
                samples = [
                    _sample(code.plane(i), one, pixels.bits, at, size) for i, one in enumerate(pixels.components)
                ]
                code.write(code.or_fill(inside, code.colors(samples)), row, column, count)
    return function


def _sample(plane: Pointer, component: Component, bits: int, at: Pair, size: Pair) -> Value:
    """Interpolate one component."""
    base = plane.load_pointer(U32, readonly=True)
    pitch = (plane + 1).load().astype(I32)
    last_word = (plane + 2).load().astype(I32) - _WORD_BYTES
    left, right, across = columns_around(at.x, size.x, component)
    top, bottom, down = rows_around(at.y, size.y, component)
    sample_bytes = 1 if bits == 8 else 2
    sample_mask = (1 << 8 * sample_bytes) - 1

    def word_at(row: Value, column: Value) -> Value:
        """Load the bytes from this sample on. Near the end of the plane, the load moves back instead of overrunning."""
        offset = row * pitch + column * component.step + component.offset
        start = offset.minimum(last_word)
        return base.gather(start) >> ((offset - start) << 3).view(U32)

    def along(row: Value) -> Value:
        first = word_at(row, left)
        if component.step + sample_bytes <= _WORD_BYTES:
            second = first >> 8 * component.step  # At the right edge this is no sample, but it has no weight there.
        else:
            second = word_at(row, right)
        a, b = ((word & sample_mask).view(I32).astype(F32) for word in (first, second))
        return a + (b - a) * across

    upper = along(top)
    return upper + (along(bottom) - upper) * down
