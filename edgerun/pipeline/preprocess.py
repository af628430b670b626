"""From a frame to a model's input."""

import math
import struct
from functools import cache
from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np
from msgspec import Meta

from edgerun.codegen.targets import choose_target
from edgerun.errors import ConfigError
from edgerun.graph import FLOAT32, INT8, INT16, INT32, UINT8, Array
from edgerun.network.interface import TensorSpec
from edgerun.options import ModelOptions, Options
from edgerun.pipeline.frame import Frame
from edgerun.pipeline.geometry import Affine
from edgerun.pipeline.pixels import BT601, FORMATS, rgb_matrix
from edgerun.pipeline.warp import Layout, warp_for
from edgerun.tflite.metadata import Metadata

if TYPE_CHECKING:
    from av import VideoFrame

Real = Annotated[float, Meta(ge=-1e9, le=1e9)]
PerChannel = Real | Annotated[tuple[Real, ...], Meta(min_length=1, max_length=3)]

_FEWEST_SHADES = 16
_CHANNELS = {"rgb": np.eye(3), "bgr": np.eye(3)[::-1], "gray": np.tile([BT601[0], 1 - sum(BT601), BT601[1]], (3, 1))}


class InputConfig(Options, frozen=True, kw_only=True):
    resize: Literal["stretch", "letterbox", "crop"] = "stretch"
    range: tuple[Real, Real] | None = None
    mean: PerChannel | None = None
    std: PerChannel | None = None
    color: Literal["rgb", "bgr", "gray"] | None = None


class Preprocessor:
    def __init__(self, config: InputConfig, spec: TensorSpec, metadata: Metadata, options: ModelOptions) -> None:
        self._target, self._cache = choose_target(options.cpu_target), options.cache
        self._resize, self.layout = config.resize, _layout(spec)
        self.size = self.layout.width, self.layout.height
        color = config.color or ("rgb" if self.layout.channels == 3 else "gray")
        if color != "gray" and self.layout.channels == 1:
            raise ConfigError(f"color {color} needs three channels, but the model's input is {list(spec.shape)}")
        self._color = color
        self._levels = np.concatenate([np.resize(part, 3) for part in _levels(config, spec, metadata)]).tolist()

    def fit(self, centre: tuple[float, float], extent: tuple[float, float], turn: float = 0) -> Affine:
        """The map from the model's input to a rectangle of the frame, by the `resize` setting."""
        if self._resize != "stretch":
            scale = (max if self._resize == "letterbox" else min)(extent[0] / self.size[0], extent[1] / self.size[1])
            extent = self.size[0] * scale, self.size[1] * scale
        return Affine.onto(self.size, centre, extent, turn)

    def whole(self, frame: Frame) -> Affine:
        return self.fit((frame.width / 2, frame.height / 2), (frame.width, frame.height))

    def fill(self, out: Array, frame: Frame, to_frame: Affine, repeat_edge: bool = False) -> None:
        """Sample the frame into `out`. Beyond the frame is black, unless its edge is to be repeated."""
        picture = frame.picture
        name, planes = picture.format.name, picture.planes
        if name not in FORMATS or min(plane.line_size for plane in planes) < 4:
            picture = _as_rgb(frame)
            name, planes = picture.format.name, picture.planes
        pixels = FORMATS[name]
        used = [planes[component.plane] for component in (pixels.components * 3)[:3]]
        arguments = struct.pack(
            "9q27f",  # As `warp.ARGUMENTS` lists them.
            *(number for plane in used for number in (plane.buffer_ptr, plane.line_size, plane.buffer_size)),
            picture.width,
            picture.height,
            *(min(max(number, -1e9), 1e9) for number in to_frame.then(frame.to_picture)),
            *_colors(self._color, name, picture.colorspace, picture.color_range),
            *self._levels,
            math.inf if repeat_edge else 0,
        )
        warp_for(pixels, self.layout, self._target, self._cache)(arguments, out.ctypes.data)


@cache
def _colors(color: str, pixel_format: str, colorspace: int, color_range: int) -> list[float]:
    return (_CHANNELS[color] @ rgb_matrix(pixel_format, colorspace, color_range)).ravel().tolist()


def _as_rgb(frame: Frame) -> "VideoFrame":
    from av import VideoFrame

    return VideoFrame.from_ndarray(np.ascontiguousarray(np.rot90(frame.rgb(), frame.quarter_turns)), "rgb24")


def _layout(spec: TensorSpec) -> Layout:
    shape = spec.shape[1:] if spec.shape[:1] == (1,) and len(spec.shape) > 2 else spec.shape
    shape = (*shape, 1) if len(shape) == 2 else shape
    if len(shape) == 3 and spec.dtype in (FLOAT32, UINT8, INT8, INT16, INT32):
        # A file stores 1 for a dynamic dimension, so a picture has at least two rows and two columns.
        if shape[2] in (1, 3) and min(shape[:2]) > 1:
            return Layout(shape[1], shape[0], shape[2], False, spec.dtype)
        if shape[0] in (1, 3) and min(shape[1:]) > 1:
            return Layout(shape[2], shape[1], shape[0], True, spec.dtype)
    raise ConfigError(
        f"the model's input is {spec.dtype}{list(spec.shape)}, which is not one picture of 1 or 3 channels "
        "(for a dynamic shape, set input_shapes)"
    )


def _levels(config: InputConfig, spec: TensorSpec, metadata: Metadata) -> tuple[Array, Array]:
    """The gain and the bias that take a pixel's 0 to 255 to what the input stores."""
    if config.range is not None:
        if config.mean is not None or config.std is not None:
            raise ConfigError("give either `range`, or `mean` and `std`, but not both")
        if config.range[0] == config.range[1]:
            raise ConfigError("`range` takes the values of black and of white, which must differ")
        gain, bias = np.array((config.range[1] - config.range[0]) / 255), np.array(config.range[0])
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
    gain, bias = gain / (spec.scale or 1), bias / (spec.scale or 1) + spec.zero_point
    if spec.dtype != FLOAT32:
        _check_quantization(gain, bias, spec)
    return gain, bias


def _check_quantization(gain: Array, bias: Array, spec: TensorSpec) -> None:
    """Values on the wrong scale would be clipped or rounded until no picture is left."""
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
