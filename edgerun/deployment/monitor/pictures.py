"""The routes that show a camera's latest frame."""

import base64
from collections.abc import Callable, Sequence
from functools import partial
from weakref import WeakKeyDictionary

import trio
from starlette.requests import Request
from starlette.responses import Response

from edgerun.errors import InputError
from edgerun.pipeline.frame import Item, as_jpeg
from edgerun.pipeline.pipeline import Pipeline
from edgerun.vision.records import Record, encode

_LARGEST_PICTURE = (960, 960)
_SIZES = {"small": (480, 480), "large": (1920, 1920)}  # That the page may ask for.


class Pictures:
    """Draws the latest frames on demand.

    However many look, they get one thread, and each frame is drawn once in each way.
    """

    def __init__(self, pipelines: Sequence[Pipeline]) -> None:
        self._pipelines = pipelines
        self._drawing = trio.Lock()
        self._drawn: WeakKeyDictionary[Item, dict[str, bytes]] = WeakKeyDictionary()

    async def annotated(self, request: Request) -> Response:
        """Give the frame with its record drawn on, by its pipeline's position."""
        index = request.path_params["index"]
        if index >= len(self._pipelines) or (item := self._pipelines[index].scene.item) is None:
            return Response(status_code=404)
        return await self._respond(item, "annotated", partial(item.jpeg, _LARGEST_PICTURE), "image/jpeg")

    async def with_overlay(self, request: Request) -> Response:
        """Give the plain frame together with what the page is to draw over it, by its pipeline's name."""
        name = request.query_params.get("camera")
        scene = next((pipeline.scene for pipeline in self._pipelines if pipeline.name == name), None)
        if scene is None or (item := scene.item) is None:
            return Response(status_code=404)
        overlay = {"objects": scene.objects_to_draw, "results": scene.results, "zones": item.zones, "lines": item.lines}
        size = _SIZES.get(request.query_params.get("size", ""), _LARGEST_PICTURE)
        return await self._respond(item, str(size), partial(_framed, item, overlay, size), "application/json")

    async def _respond(self, item: Item, way: str, draw: Callable[[], bytes], media_type: str) -> Response:
        try:
            return Response(await self._once(item, way, draw), media_type=media_type)
        except InputError:  # A large JPEG may be decoded here for the first time, and turn out to be damaged.
            return Response(status_code=404)

    async def _once(self, item: Item, way: str, draw: Callable[[], bytes]) -> bytes:
        async with self._drawing:
            drawn = self._drawn.setdefault(item, {})
            if way not in drawn:
                drawn[way] = await trio.to_thread.run_sync(draw)
            return drawn[way]


def _framed(item: Item, overlay: Record, size: tuple[int, int]) -> bytes:
    from edgerun.vision.drawing.annotation import draw  # It needs Pillow, which is an extra.

    jpeg = as_jpeg(draw(item.frame.picture, {}, item.details.masks), size)
    return encode(
        {"width": item.frame.width, "height": item.frame.height, "jpeg": base64.b64encode(jpeg).decode(), **overlay}
    )
