"""Image files and Pillow's images, read with all that they say about how to show them."""

import contextlib
import io
import math
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageCms, ImageOps, ImageSequence, UnidentifiedImageError

from edgerun.errors import InputError
from edgerun.graph import Array
from edgerun.notices import Notices
from edgerun.vision.geometry.shapes import Affine
from edgerun.vision.pictures.picture import MOST_PIXEL_ASPECT, ArrayPicture, Picture, View, array_samples, flatten
from edgerun.vision.pictures.pixels import Samples

# In other formats, such as a phone's JPEG, what follows the first picture is its preview or its depth map.
_FORMATS_WITH_PAGES = ("AVIF", "GIF", "PNG", "TIFF", "WEBP")
_TIFF_THUMBNAIL_OR_MASK = 0b101  # Bits of the NewSubfileType tag.
_TIFF_ZERO_IS_WHITE = 0  # Of the PhotometricInterpretation tag. Pillow applies it only up to 8 bits.
_TIFF_SIGNED = 2  # Of the SampleFormat tag.
_EXIF_SIDEWAYS = (5, 6, 7, 8)  # The orientations that swap width and height.
# For each orientation but the upright one: whether the stored picture is mirrored, and its quarter turns after that.
_EXIF_VIEWS: dict[object, tuple[bool, int]] = {
    2: (True, 0),
    3: (False, 2),
    4: (True, 2),
    5: (True, 3),
    6: (False, 1),
    7: (True, 1),
    8: (False, 3),
}
_JPEG_REDUCTIONS = (1, 2, 4, 8)
_LARGE_SIDE = 720  # Pixels. A smaller JPEG is decoded whole within a few milliseconds.
_SRGB_GAMMA = 1 / 2.2  # As a PNG states it.
_GAMMA_TOLERANCE = 0.05  # A relative difference that nobody would see.
_ASPECT_TOLERANCE = 0.02  # Resolutions are stored rounded.
# Resizing and sharpening push a few values past black and white. These say how few, and how far.
_OUTLIER_PERCENT = 0.5
_OVERSHOOT = 0.25
_NEARLY_BLACK = 1 / 16  # As a share of white: 12 bits of data in a 16-bit file stay below it.
_SWATCH = np.array([[(40, 40, 40), (128, 128, 128), (200, 60, 60), (60, 200, 60), (60, 60, 200)]], np.uint8)


class Page(NamedTuple):
    """One picture of an image file."""

    picture: Picture
    seconds: float | None  # How long it is shown, if it is a frame of an animation.


def read_pages(path: Path, notices: Notices, quarter_turns: int = 0) -> Generator[Page, None, None]:
    """Yield the one picture of an image file, or each of its pages or frames."""
    try:
        # Given a path, Pillow would map the file, and then scramble a TIFF that is stored sideways.
        with path.open("rb") as file, Image.open(file) as image:
            for page in _pages(image):
                picture = picture_of_image(page, str(path), notices, quarter_turns)
                yield Page(picture, page.info.get("duration", 0) / 1000 or None)
    except UnidentifiedImageError:
        problem = "it is no image, or is damaged, or is of a kind that Pillow cannot read"
        raise InputError(f"cannot read the image {path}: {problem}") from None
    except Exception as error:  # Pillow's parsers raise nearly anything on a damaged file.
        raise InputError(f"cannot read the image {path}: {getattr(error, 'strerror', None) or error}") from None


def open_large_jpeg(path: Path, notices: Notices) -> Picture | None:
    """Return a picture that is decoded only when it is needed, or None if the file is anything but a large JPEG."""
    with contextlib.suppress(Exception), path.open("rb") as file:  # `read_pages` says what is wrong.
        if path.is_file() and (image := Image.open(file)).format in ("JPEG", "MPO") and min(image.size) >= _LARGE_SIDE:
            file.seek(0)
            return _LargeJpeg(file.read(), str(path), notices)
    return None


class _LargeJpeg(Picture):
    """A JPEG that is decoded at a half, a quarter or an eighth of its size where a model needs no more."""

    def __init__(self, data: bytes, name: str, notices: Notices) -> None:
        image = Image.open(io.BytesIO(data))
        orientation = image.getexif().get(ExifTags.Base.Orientation)
        aspect = _pixel_aspect(image) ** (-1 if orientation in _EXIF_SIDEWAYS else 1)
        super().__init__(*image.size, View(aspect, *_EXIF_VIEWS.get(orientation, (False, 0))))
        self._data = data
        self._name = name
        self._notices = notices

    def ready_samples(self) -> None:
        return None

    def samples(self) -> Samples:
        return array_samples(self._stored_rgb(), "rgb24")

    def reduced_samples(self, to_stored: Affine) -> tuple[Samples, Affine]:
        step = min(math.hypot(to_stored.a, to_stored.d), math.hypot(to_stored.b, to_stored.e))
        rgb, factor = self._decode(max(factor for factor in _JPEG_REDUCTIONS if factor <= max(step, 1)))
        return array_samples(rgb, "rgb24"), to_stored.then(Affine.scaling(1 / factor, 1 / factor))

    def _stored_rgb(self) -> Array:
        return self._decode(1)[0]

    def _decode(self, factor: int) -> tuple[Array, float]:
        """Return the pixels, and the factor by which Pillow has really reduced them."""
        try:
            image = Image.open(io.BytesIO(self._data))
            width = image.width
            drafted = image.draft(image.mode, (width // factor, image.height // factor))
            rgb = np.asarray(_in_srgb(image, dict(image.info), self._name, self._notices))
        except Exception as error:  # Pillow's parsers raise nearly anything on a damaged file.
            raise InputError(f"cannot read the image {self._name}: {error}") from None
        return rgb, width / drafted[1][2] if drafted else 1


def _pages(image: Image.Image) -> Iterator[Image.Image]:
    """Yield the pictures that a viewer shows: no thumbnail, mask or stand-in for an animation, unless it is alone."""
    if image.format not in _FORMATS_WITH_PAGES:
        yield image
        return
    has_shown_any = False
    for page in ImageSequence.Iterator(image):
        is_stand_in = page.tell() == 0 and page.info.get("default_image")
        if not (is_stand_in or _is_thumbnail(page)):
            has_shown_any = True
            yield page
    if not has_shown_any:
        image.seek(0)
        yield image


def picture_of_image(image: Image.Image, name: str, notices: Notices, quarter_turns: int = 0) -> Picture:
    """Apply the image's orientation, depth, colour profile, transparency and pixel shape."""
    pixel_aspect = _pixel_aspect(image)
    is_sixteen_bit_grey = image.mode.startswith("I;16") or (image.mode == "I" and image.format in ("PNG", "PPM"))
    stated_bits = _tiff_tag(image, ExifTags.Base.BitsPerSample, (16,))[0]
    # Pillow cuts 16-bit colour to 8 bits as it reads it.
    is_sixteen_bit_color = image.mode.startswith("RGB") and ";16" in str(getattr(image, "tile", ""))
    info = dict(image.info)
    if image.format == "TIFF" and ExifTags.Base.InterColorProfile not in getattr(image, "tag_v2", {}):
        info.pop("icc_profile", None)  # It is an earlier page's.

    is_turned = image.getexif().get(ExifTags.Base.Orientation) in _EXIF_VIEWS
    upright = _with_tiff_signs(ImageOps.exif_transpose(image) if is_turned else image, image)
    if is_sixteen_bit_grey or upright.mode in ("I", "F"):
        black, white = (0, 2**stated_bits - 1) if is_sixteen_bit_grey else _guess_levels(upright, name, notices)
        if _tiff_tag(image, ExifTags.Base.PhotometricInterpretation, (1,)) == (_TIFF_ZERO_IS_WHITE,):
            black, white = white, black
        upright = _narrow(upright, black, white)
    rgb = np.asarray(_in_srgb(upright, info, name, notices))
    if (is_sixteen_bit_grey or is_sixteen_bit_color) and rgb.max() <= math.ceil(255 * _NEARLY_BLACK):
        notices.warn(f"{name} uses little of its {stated_bits} bits, so it is nearly black", "dark")
    if upright.has_transparency_data:
        rgb = flatten(np.dstack([rgb, np.asarray(upright.convert("RGBA"))[..., 3]]))
    return ArrayPicture(rgb, View(pixel_aspect, quarter_turns=quarter_turns))


def _tiff_tag(image: Image.Image, tag: int, default: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(np.ravel(getattr(image, "tag_v2", {}).get(tag, default)).tolist())


def _with_tiff_signs(pixels: Image.Image, original: Image.Image) -> Image.Image:
    """Pillow reads a TIFF's signed bytes as unsigned, and its unsigned 32-bit integers as signed."""
    if original.format != "TIFF":
        return pixels
    is_signed = _tiff_tag(original, ExifTags.Base.SampleFormat, (1,))[0] == _TIFF_SIGNED
    if pixels.mode == "L" and is_signed:
        return Image.fromarray(np.asarray(pixels) ^ 0x80)
    if pixels.mode == "I" and not is_signed:
        return Image.fromarray(np.asarray(pixels).view(np.uint32).astype(np.float32))
    return pixels


def _is_thumbnail(page: Image.Image) -> bool:
    return bool(_tiff_tag(page, ExifTags.Base.NewSubfileType, (0,))[0] & _TIFF_THUMBNAIL_OR_MASK)


def _pixel_aspect(image: Image.Image) -> float:
    """Return the width over the height of the upright image's pixels, which in a fax or a scan may not be 1."""
    stated = (image.info[key] for key in ("jfif_density", "aspect", "dpi", "resolution") if key in image.info)
    across, down = map(float, next(stated, (1, 1)))
    if not (across > 0 and down > 0):
        return 1.0
    # These are resolutions, except where JPEG and PNG give them no unit: FFmpeg then writes a pixel's own sides.
    is_sides = image.info.get("jfif_unit") == 0 or "aspect" in image.info
    aspect = across / down if is_sides else down / across
    if abs(aspect - 1) < _ASPECT_TOLERANCE or not 1 / MOST_PIXEL_ASPECT <= aspect <= MOST_PIXEL_ASPECT:
        return 1.0
    return 1 / aspect if image.getexif().get(ExifTags.Base.Orientation) in _EXIF_SIDEWAYS else aspect


def _guess_levels(image: Image.Image, name: str, notices: Notices) -> tuple[float, float]:
    """Return the values of black and white, which a file of 32-bit integers or floats does not state."""
    values = np.asarray(image)
    values = values[np.isfinite(values)]
    if not values.size:
        raise InputError("none of its values is a number")
    low, high = np.percentile(values, [_OUTLIER_PERCENT, 100 - _OUTLIER_PERCENT]).tolist()
    for white in (1, 255, 65535):
        fits = -_OVERSHOOT * white <= low <= white and high <= (1 + _OVERSHOOT) * white
        is_black = white == 1 and low == high == 0
        if fits and (is_black or high > _NEARLY_BLACK * white):
            return 0, white
    high = max(high, low + 1e-6)
    notices.warn(
        f"{name} does not say what its values mean; {low:g} is taken for black and {high:g} for white", "levels"
    )
    return low, high


def _narrow(image: Image.Image, black: float, white: float) -> Image.Image:
    """Scale a grey image of more than 8 bits down to 8. Pillow's own conversion would clip it instead."""
    values = np.asarray(image)
    shares = (np.nan_to_num(values.astype(np.float64), nan=black) - black) / (white - black)
    grey: Array = (shares.clip(0, 1) * 255).round().astype(np.uint8)
    if "transparency" in image.info:  # One value stands for the background.
        grey = np.dstack([grey, np.where(values == image.info["transparency"], 0, 255).astype(np.uint8)])
    return Image.fromarray(grey)


def _in_srgb(image: Image.Image, info: dict[str | tuple[int, int], object], name: str, notices: Notices) -> Image.Image:
    """Return the colours in mode RGB, converted from the file's profile or gamma if it has one."""
    if image.mode in ("P", "PA"):
        image = image.convert("RGBA")  # Pillow warns if a palette's transparency is dropped on the way to RGB.
    if isinstance(profile := info.get("icc_profile"), bytes) and profile and image.mode != "LAB":
        try:
            return _apply_profile(image, ImageCms.ImageCmsProfile(io.BytesIO(profile)))
        except (ImageCms.PyCMSError, OSError):
            notices.warn(f"{name} has a colour profile that cannot be applied, so it is read as sRGB", "profile")
    gamma = _SRGB_GAMMA if "srgb" in info else info.get("gamma")
    if isinstance(gamma, float) and gamma > 0 and abs(gamma / _SRGB_GAMMA - 1) > _GAMMA_TOLERANCE:
        return image.convert("RGB").point(lambda level: round(255 * (level / 255) ** (_SRGB_GAMMA / gamma)))
    return image if image.mode == "RGB" else image.convert("RGB")


def _apply_profile(image: Image.Image, profile: ImageCms.ImageCmsProfile) -> Image.Image:
    colors = image if image.mode == "CMYK" else image.convert(Image.getmodebase(image.mode))
    transform = ImageCms.buildTransform(profile, ImageCms.createProfile("sRGB"), colors.mode, "RGB")
    # Most profiles are sRGB under one name or another, and a few colours tell that sooner than a whole photo would.
    if colors.mode == "RGB" and np.abs(np.asarray(transform.apply(Image.fromarray(_SWATCH)), int) - _SWATCH).max() <= 1:
        return colors
    return transform.apply(colors)
