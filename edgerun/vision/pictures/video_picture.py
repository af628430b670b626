"""A frame from FFmpeg, read with all that it says about how to show it."""

import math
import struct
import threading
from collections.abc import Iterator
from functools import cache

import av
from av.sidedata.sidedata import SideDataContainer
from av.sidedata.sidedata import Type as SideData
from av.video.reformatter import VideoReformatter

from edgerun.graph import Array
from edgerun.vision.pictures.picture import Picture, View, array_samples, flatten
from edgerun.vision.pictures.pixels import FORMATS, SHORTEST_ROW_BYTES, Plane, Samples, known_colorspace
from edgerun.vision.pictures.tone_mapping import LOGARITHMIC_CURVES, needs_tone_mapping, tone_map

# By FFmpeg's number, the colour matrices that neither the warp nor FFmpeg's converter applies.
_EXOTIC_MATRICES = {8: "YCgCo", 11: "YDzDx", 14: "ICtCp", 15: "Dolby Vision's IPT", 16: "YCgCo", 17: "YCgCo"}
_LEAST_TILT_DEGREES = 1  # A display matrix is stored with rounding.
_STEREO_KIND_OF_FLAT_VIDEO = 0
# Before version 19, reading side data that has a name crashes PyAV. The PNG decoder gives such, and never gives YUV.
_FREES_SIDE_DATA_TWICE = int(av.__version__.split(".")[0]) < 19


class VideoPicture(Picture):
    """The warp reads most frames where the decoder left them. The others are converted once, when first needed."""

    def __init__(self, frame: av.VideoFrame, view: View, opaque: bool = False) -> None:
        """With `opaque`, an alpha channel is taken for padding, which it is in a camera's frames."""
        super().__init__(frame.width, frame.height, view)
        self._frame = frame
        self._has_alpha = not opaque and _may_be_transparent(frame.format.name)
        self._is_tone_mapped = needs_tone_mapping(frame.color_trc, frame.color_primaries)
        self._samples = None if self._has_alpha or self._is_tone_mapped else _samples_in_place(frame)
        self._converted: Array | None = None
        self._converting_stored = threading.Lock()

    def ready_samples(self) -> Samples | None:
        return self._samples

    def samples(self) -> Samples:
        if self._samples is None:
            self._samples = array_samples(self._stored_rgb(), "rgb24")
        return self._samples

    def _stored_rgb(self) -> Array:
        with self._converting_stored:
            if self._converted is None:
                self._converted = self._convert()
            return self._converted

    def _convert(self) -> Array:
        frame = self._frame
        # A reformatter of our own, since the frame's would keep its tables for as long as the frame lives.
        converted = VideoReformatter().reformat(
            frame,
            format="rgba" if self._has_alpha else "rgb24",
            src_colorspace=known_colorspace(frame.colorspace),
            src_color_range=frame.color_range,
            threads=1,
        )
        rgb = flatten(converted.to_ndarray()) if self._has_alpha else converted.to_ndarray()
        return tone_map(rgb, frame.color_trc, frame.color_primaries) if self._is_tone_mapped else rgb


@cache
def _may_be_transparent(format_name: str) -> bool:
    pixels = av.VideoFormat(format_name)
    return pixels.has_palette or len(pixels.components) in (2, 4)


def _samples_in_place(frame: av.VideoFrame) -> Samples | None:
    if (format_name := frame.format.name) not in FORMATS:
        return None
    planes = tuple(Plane(plane.buffer_ptr, plane.line_size, plane.buffer_size) for plane in frame.planes)
    if any(plane.pitch < SHORTEST_ROW_BYTES for plane in planes):  # A picture stored bottom up has a negative pitch.
        return None
    return Samples(format_name, frame.width, frame.height, planes, frame, frame.colorspace, frame.color_range)


def view_of(frame: av.VideoFrame, pixel_aspect: float = 1.0) -> View:
    """Read the frame's display matrix, which phones use to turn and mirror what they recorded."""
    mirrored, degrees = _orientation(frame, _side_data(frame))
    return View(pixel_aspect, mirrored, round(degrees / 90) % 4)


def differences_from_a_player(frame: av.VideoFrame) -> Iterator[str]:
    """Name what a player would do with this frame that is not done here."""
    side_data = _side_data(frame)
    _, degrees = _orientation(frame, side_data)
    if abs(math.remainder(degrees, 90)) > _LEAST_TILT_DEGREES:
        yield f"is to be shown turned by {degrees:.0f} degrees, but is turned to the nearest right angle"
    if frame.interlaced_frame:
        yield "is interlaced, and is not deinterlaced: what moves will have combed edges"
    if frame.colorspace in _EXOTIC_MATRICES:
        yield f"has its colours in {_EXOTIC_MATRICES[frame.colorspace]}, which is read as BT.601: they will be wrong"
    if frame.color_trc in LOGARITHMIC_CURVES:
        yield "has a cinema or logarithmic transfer curve, which is not converted: it will look flat"
    if (profile := side_data.get(SideData.ICC_PROFILE)) and not _names_srgb(profile):
        yield "has a colour profile, which is not applied to video"
    if SideData.SPHERICAL in side_data:
        yield "is 360-degree video, and is read as the flat projection that it stores"
    stereo = side_data.get(SideData.STEREO3D)
    if stereo is not None and struct.unpack_from("i", stereo)[0] != _STEREO_KIND_OF_FLAT_VIDEO:
        yield "is stereoscopic, and is read with the views of both eyes"


def _names_srgb(profile: bytes) -> bool:
    return b"sRGB" in profile or "sRGB".encode("utf-16-be") in profile


def _side_data(frame: av.VideoFrame) -> dict[SideData, bytes]:
    if _FREES_SIDE_DATA_TWICE and not frame.format.name.startswith(("yuv", "nv", "p0")):
        return {}
    # `frame.side_data` would tie the frame in a reference cycle, and its memory would wait for the collector.
    entries = SideDataContainer(frame)  # type: ignore[call-arg, abstract, unused-ignore]
    wanted = (SideData.DISPLAYMATRIX, SideData.SPHERICAL, SideData.STEREO3D, SideData.ICC_PROFILE)
    return {kind: bytes(entry) for kind in wanted if (entry := entries.get(kind)) is not None}


def _orientation(frame: av.VideoFrame, side_data: dict[SideData, bytes]) -> tuple[bool, float]:
    """Return whether the picture is mirrored from left to right, and by how many degrees it is then turned."""
    if SideData.DISPLAYMATRIX not in side_data:
        return False, -frame.rotation
    # The matrix takes (x, y) to (a x + c y, b x + d y).
    a, b, _, c, d = struct.unpack_from("5i", side_data[SideData.DISPLAYMATRIX])
    mirrored = a * d - b * c < 0
    return mirrored, math.degrees(math.atan2(-b, -a) if mirrored else math.atan2(b, a))
