"""What programs pass as a picture: a NumPy array, a Pillow image, a PyAV frame, or the path of an image file."""

import os
import sys
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np

from edgerun.errors import ConfigError, InputError, missing_extra
from edgerun.graph import Array
from edgerun.notices import Notices
from edgerun.vision.pictures.picture import ArrayPicture, Picture, View, flatten

if TYPE_CHECKING:
    from av import VideoFrame
    from PIL.Image import Image

PictureLike: TypeAlias = "Array | Image | VideoFrame | str | os.PathLike[str]"
Color = Literal["rgb", "bgr"]

MOST_PIXELS = 1 << 28  # The warp addresses a picture's bytes with 32 bits.
_notices = Notices()


def takes_long_to_open(given: object) -> bool:
    """Whether `to_picture` may read a file or convert pixels, and so has no place on an event loop."""
    is_plain_array = isinstance(given, np.ndarray) and given.flags.c_contiguous and given.shape[2:] != (4,)
    return not (is_plain_array or _is_a(given, "av", "VideoFrame"))


def to_picture(given: object, color: Color, copy: bool = False) -> Picture:
    """`color` is the order of an array's channels. With `copy`, the caller may reuse the array at once."""
    if color not in ("rgb", "bgr"):
        raise InputError(f"color is 'rgb' or 'bgr', not {color!r}")
    if isinstance(given, np.ndarray):
        return _of_array(given.copy() if copy else given, color)
    if isinstance(given, str | os.PathLike):
        return _of_file(Path(given))
    if _is_a(given, "PIL.Image", "Image"):
        return _of_image(given)
    if _is_a(given, "av", "VideoFrame"):
        return _of_frame(given)
    hint = "; OpenCV gives None for a file or a camera that it cannot read" if given is None else ""
    kinds = "a NumPy array, a Pillow image, a PyAV frame or a path"
    raise InputError(f"a picture is {kinds}, not {type(given).__name__}{hint}")


def _is_a(given: object, module: str, name: str) -> bool:
    """Test for a class without importing its package: if nobody has, this cannot be one."""
    return isinstance(given, getattr(sys.modules.get(module), name, ()))


def _of_array(array: Array, color: Color) -> Picture:
    shape = array.shape
    if array.ndim == 2:
        array = array[..., None]
    if array.dtype != np.uint8 or array.ndim != 3 or array.shape[2] not in (1, 3, 4) or not array.size:
        described = f"{array.dtype}{list(shape)}"
        raise InputError(f"a picture is uint8 of shape [height, width, 1, 3 or 4], not {described}{_hint(array)}")
    _check_size(array.shape[1], array.shape[0])
    return ArrayPicture(flatten(array) if array.shape[2] == 4 else array, View(), color)


def _hint(array: Array) -> str:
    if array.ndim == 4:
        return "; pass one picture at a time, without a batch dimension"
    if array.ndim == 3 and array.shape[0] in (1, 3, 4) and array.shape[2] > 4:
        return "; put the channels last with picture.transpose(1, 2, 0)"
    return "; the task scales the values itself, from 0 to 255" if array.dtype.kind == "f" else ""


def _check_size(width: int, height: int) -> None:
    if not 0 < width * height <= MOST_PIXELS:
        raise InputError(f"a picture has from 1 to {MOST_PIXELS} pixels, and this one is {width} x {height}")


def _of_file(path: Path) -> Picture:
    try:
        from edgerun.vision.pictures.stills import open_large_jpeg, read_pages
    except ImportError:
        raise ConfigError(missing_extra("reading an image file", "video")) from None
    if (jpeg := open_large_jpeg(path, _notices)) is not None:
        return jpeg
    with closing(read_pages(path, _notices)) as pages:
        picture = next(pages).picture
        if next(pages, None) is not None:
            _notices.warn(f"{path} holds several pictures, and a task reads only the first", "pages")
    return picture


def _of_image(image: Any) -> Picture:
    from edgerun.vision.pictures.stills import picture_of_image

    _check_size(*image.size)
    try:
        return picture_of_image(image, "a Pillow image", _notices)
    except (OSError, ValueError) as error:  # Pillow reads a file only when its pixels are needed.
        raise InputError(f"cannot read the Pillow image: {error}") from None


def _of_frame(frame: Any) -> Picture:
    from edgerun.vision.pictures.video_picture import VideoPicture, view_of

    _check_size(frame.width, frame.height)
    return VideoPicture(frame, view_of(frame))
