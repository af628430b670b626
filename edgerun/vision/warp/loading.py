"""The one generated pass from a decoded picture to a model's input: warp, colour, normalise and quantise."""

import ctypes
from collections.abc import Callable

from edgerun.cache import Cache
from edgerun.codegen.library import Library
from edgerun.codegen.targets import Target
from edgerun.vision.pictures.pixels import PixelFormat
from edgerun.vision.warp.arguments import Layout

Warp = Callable[[bytes, int], None]  # Takes the packed `ARGUMENTS`, and the address of the model's input.


def warp_code(pixels: PixelFormat, layout: Layout, target: Target, cache: Cache) -> memoryview:
    """Return the machine code from the cache, which compiles it if it is not there."""
    return cache.fetch(repr(("warp", pixels, layout, target)).encode(), _compile, pixels, layout, target)


def load_warp(pixels: PixelFormat, layout: Layout, target: Target, cache: Cache) -> Warp:
    return Library(warp_code(pixels, layout, target, cache)).function("warp", None, ctypes.c_char_p, ctypes.c_void_p)


def _compile(pixels: PixelFormat, layout: Layout, target: Target) -> bytes:
    # Imported here because a warm start has no use for LLVM.
    from edgerun.codegen.jit import compile_library
    from edgerun.vision.warp.kernel import generate

    return compile_library([("warp", generate(pixels, layout, target))], target)
