"""From a picture to a model's input."""

import math
import threading
from functools import cache
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta

from edgerun.cache import Cache
from edgerun.codegen.targets import Target
from edgerun.errors import ConfigError
from edgerun.formats.metadata import Metadata
from edgerun.graph import FLOAT32, INT8, INT16, INT32, UINT8, Array
from edgerun.graph.shades import Shades
from edgerun.network.interface import TensorSpec
from edgerun.options import Number, Options
from edgerun.vision.geometry.shapes import Affine, Point
from edgerun.vision.pictures.picture import Picture
from edgerun.vision.pictures.pixels import BT601_LUMA, FORMATS, PixelFormat, rgb_matrix
from edgerun.vision.warp.arguments import ARGUMENTS, Layout
from edgerun.vision.warp.loading import Warp, load_warp

PerChannel = Number | Annotated[tuple[Number, ...], Meta(min_length=1, max_length=3)]

_FEWEST_SHADES = 16  # Of a picture's 256. Settings that leave fewer are a mistake, not a choice.
_SMALL_INPUT_PIXELS = 320 * 320  # Up to this, sampling takes little longer than handing it to a thread.
_FARTHEST = 1e9  # Pixels. A map is clamped to this, so that it fits a float32.
# From red, green and blue to a model's channels.
_CHANNELS = {
    "rgb": np.eye(3),
    "bgr": np.eye(3)[::-1],
    "gray": np.tile([BT601_LUMA[0], 1 - sum(BT601_LUMA), BT601_LUMA[1]], (3, 1)),
}
_loading_warps = threading.Lock()  # Cameras that start together would otherwise each compile the same one.


class InputConfig(Options, frozen=True, kw_only=True):
    """The keys of a model's `input`."""

    resize: Literal["stretch", "letterbox", "pad", "crop"] = "stretch"
    range: tuple[Number, Number] | None = None
    mean: PerChannel | None = None
    std: PerChannel | None = None
    color: Literal["rgb", "bgr", "gray"] | None = None
    fill: Annotated[int, Meta(ge=0, le=255)] = 0


class Preprocessor:
    """Makes a model's input from pictures.

    It checks at construction that its settings fit the model's input, and compiles nothing until `fill`.
    """

    def __init__(
        self,
        config: InputConfig,
        spec: TensorSpec,
        metadata: Metadata,
        target: Target,
        cache: Cache,
        stored: TensorSpec | None = None,
    ) -> None:
        """`spec` is the model's input. `stored` is what to write in its place, if a float input is to be rounded."""
        self.config = config
        self.layout = layout_of(stored or spec)
        self.size = self.layout.width, self.layout.height
        self._resize = config.resize
        self._color = config.color or ("rgb" if self.layout.channels == 3 else "gray")
        if self._color != "gray" and self.layout.channels == 1:
            raise ConfigError(f"color {self._color} needs three channels, but the model's input is {list(spec.shape)}")
        gain, bias = input_levels(config, spec, metadata)
        if stored is not None and stored.dtype != spec.dtype:
            gain, bias = gain / stored.scale, bias / stored.scale + stored.zero_point
            _check_quantization(gain, bias, stored)
        self._gain, self._bias = (tuple(np.resize(part, 3).tolist()) for part in (gain, bias))
        black, white, grey = np.outer([0, 255, config.fill], self._gain) + self._bias
        self._levels = np.concatenate([np.minimum(black, white), np.maximum(black, white), grey]).tolist()
        self.shades = Shades(float(np.mean(self._bias)), float(np.mean(np.abs(self._gain))))
        self._target = target
        self._cache = cache
        self._warps: dict[PixelFormat, Warp] = {}

    def fit(self, centre: Point, extent: Point, turn: float = 0) -> Affine:
        """Return the map from the model's input to a rectangle of the picture, by the `resize` setting."""
        if self._resize != "stretch":
            width, height = self.size
            choose = min if self._resize == "crop" else max
            scale = choose(extent[0] / width, extent[1] / height)
            if self._resize == "pad":  # The rectangle's top left corner is the input's.
                grown = Affine.onto(self.size, centre, (width * scale, height * scale), turn)
                corner = Affine.onto(self.size, centre, extent, turn)
                return grown._replace(c=corner.c, f=corner.f)
            extent = width * scale, height * scale
        return Affine.onto(self.size, centre, extent, turn)

    def covered(self, extent: Point) -> tuple[int, int] | None:
        """With `resize: pad`, return how many of the input's columns and rows show a rectangle of this size."""
        if self._resize != "pad" or min(extent) <= 0:
            return None
        scale = max(extent[0] / self.size[0], extent[1] / self.size[1])
        return round(extent[0] / scale), round(extent[1] / scale)

    def pad(self, out: Array, covered: tuple[int, int]) -> None:
        """Set all of the input but its first columns and rows to the `fill` grey."""
        width, height, channels, is_planar, _ = self.layout
        pixels = (
            out.reshape(channels, height, width).transpose(1, 2, 0) if is_planar else out.reshape(height, width, -1)
        )
        grey = np.array(self._levels[-3:][:channels])
        pixels[:, covered[0] :] = pixels[covered[1] :] = grey if out.dtype.kind == "f" else grey.round()

    def whole(self, picture: Picture) -> Affine:
        """Return the map from the model's input to the whole picture."""
        return self.fit((picture.width / 2, picture.height / 2), (picture.width, picture.height))

    def is_quick(self, picture: Picture) -> bool:
        """Whether `fill` may run on an event loop: the input is small, and there is nothing to convert or compile."""
        samples = picture.ready_samples()
        is_small = math.prod(self.size) <= _SMALL_INPUT_PIXELS
        return is_small and samples is not None and FORMATS[samples.format] in self._warps

    def fill(self, out: Array, picture: Picture, to_picture: Affine, repeat_edge: bool = False) -> None:
        """Sample the picture into `out`. Beyond the picture is the `fill` grey, unless its edge is repeated."""
        samples, to_samples = picture.reduced_samples(to_picture.then(picture.to_stored))
        pixels = FORMATS[samples.format]
        three_components = (pixels.components * 3)[:3]
        arguments = ARGUMENTS.pack(
            *(number for component in three_components for number in samples.planes[component.plane]),
            samples.width,
            samples.height,
            *(min(max(number, -_FARTHEST), _FARTHEST) for number in to_samples),
            *_color_matrix(
                self._color, samples.format, samples.colorspace, samples.color_range, self._gain, self._bias
            ),
            *self._levels,
            math.inf if repeat_edge else 0,
        )
        if pixels not in self._warps:
            with _loading_warps:
                self._warps[pixels] = self._warps.get(pixels) or load_warp(
                    pixels, self.layout, self._target, self._cache
                )
        sampled = out if out.dtype == self.layout.dtype else np.empty(out.shape, self.layout.dtype)
        self._warps[pixels](arguments, sampled.ctypes.data)
        if sampled is not out:
            out[...] = sampled


@cache
def _color_matrix(
    color: str, format_name: str, colorspace: int, color_range: int, gain: tuple[float, ...], bias: tuple[float, ...]
) -> list[float]:
    matrix = np.diag(gain) @ _CHANNELS[color] @ rgb_matrix(format_name, colorspace, color_range)
    matrix[:, 3] += bias
    return matrix.ravel().tolist()


def layout_of(spec: TensorSpec) -> Layout:
    """Tell from its shape how an input holds a picture, or raise `ConfigError` if it holds none."""
    shape = spec.shape
    if len(shape) > 2 and shape[0] == 1:  # The batch.
        shape = shape[1:]
    if len(shape) == 2:  # Grey, with no axis for its channel.
        shape = (*shape, 1)
    dtype = FLOAT32 if spec.dtype == np.float16 else spec.dtype  # `fill` narrows what the warp gives.
    if len(shape) == 3 and dtype in (FLOAT32, UINT8, INT8, INT16, INT32):
        # A file stores 1 for a dynamic dimension, so a picture has at least two rows and two columns.
        if shape[2] in (1, 3) and min(shape[:2]) > 1:
            height, width, channels = shape
            return Layout(width, height, channels, False, dtype)
        if shape[0] in (1, 3) and min(shape[1:]) > 1:
            channels, height, width = shape
            return Layout(width, height, channels, True, dtype)
    raise ConfigError(
        f"the model's input is {spec.dtype}{list(spec.shape)}, which is not one picture of 1 or 3 channels "
        "(for a dynamic shape, set input_shapes)"
    )


def input_levels(config: InputConfig, spec: TensorSpec, metadata: Metadata) -> tuple[Array, Array]:
    """Return the gain and the bias that take a pixel's 0 to 255 to what the input stores."""
    if config.range is not None:
        if config.mean is not None or config.std is not None:
            raise ConfigError("give either `range`, or `mean` and `std`, but not both")
        black, white = config.range
        if black == white:
            raise ConfigError("`range` takes the values of black and of white, which must differ")
        gain = np.array((white - black) / 255)
        bias = np.array(black)
    elif config.mean is not None or config.std is not None:
        gain, bias = _standardize(config.mean or 0, 1 if config.std is None else config.std)
        if (np.abs(gain) > 1).all() and np.abs(config.mean or 0).max() <= 1:
            raise ConfigError("`mean` and `std` apply to pixels of 0 to 255; multiply these by 255")
    elif spec.dtype in (UINT8, INT8, INT32):
        return np.array(1), np.array(-128 if spec.dtype == INT8 else 0)
    elif metadata.mean and metadata.std:
        gain, bias = _standardize(metadata.mean, metadata.std)
    else:
        raise ConfigError(
            f"the model's input is {spec.dtype} and its file does not say what values it wants; "
            "add `range`, such as input: {range: [0, 1]}"
        )
    gain = gain / (spec.scale or 1)
    bias = bias / (spec.scale or 1) + spec.zero_point
    if spec.dtype.kind != "f":
        _check_quantization(gain, bias, spec)
    return gain, bias


def _check_quantization(gain: Array, bias: Array, spec: TensorSpec) -> None:
    """Refuse values on the wrong scale, which would be clipped or rounded until no picture is left."""
    limits = np.iinfo(spec.dtype)
    stored = (np.arange(256)[:, None] * gain + bias).round().clip(limits.min, limits.max)
    if (shades := min(len(np.unique(channel)) for channel in stored.T)) < _FEWEST_SHADES:
        low, high = ((limit - spec.zero_point) * (spec.scale or 1) for limit in (limits.min, limits.max))
        raise ConfigError(
            f"the model's {spec.dtype} input holds {low:.3g} to {high:.3g}, so these values would leave {shades} of "
            "a picture's 256 shades; correct them, or leave them out to give an 8-bit model the pixel bytes"
        )


def _standardize(mean: float | tuple[float, ...], std: float | tuple[float, ...]) -> tuple[Array, Array]:
    if np.size(mean) not in (1, 3) or np.size(std) not in (1, 3) or not (np.abs(std) > 1e-9).all():
        raise ConfigError("`mean` and `std` each take one number or three, and `std` cannot be 0")
    return 1 / np.array(std), -np.array(mean) / std
