"""The monitor's routes."""

import io
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

import trio
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route

from edgerun.engine.asynchronous import Engine
from edgerun.pipeline.frame import Item
from edgerun.pipeline.monitor.metrics import CONTENT_TYPE, metrics_text
from edgerun.pipeline.pipeline import Pipeline
from edgerun.scheduler.statistics import percentiles
from edgerun.tasks.records import listed

_LARGEST_PICTURE = (960, 960)
_FRESH = {"Cache-Control": "no-store"}


def application(engine: Engine, pipelines: Sequence[Pipeline]) -> Starlette:
    drawing = trio.Lock()  # However many look, they get one thread, and each frame is drawn once.
    drawn: dict[int, tuple[int, bytes]] = {}  # For each pipeline, the number of a frame and its JPEG.

    async def page(_: Request) -> Response:
        return HTMLResponse(files(__package__).joinpath("page.html").read_text())

    async def status(_: Request) -> Response:
        devices = [
            {"name": name, "workers": device.workers, "busy_seconds": device.busy_seconds}
            for name, device in engine.statistics().devices.items()
        ]
        return JSONResponse({"pipelines": list(map(_describe, pipelines)), "devices": devices}, headers=_FRESH)

    async def picture(request: Request) -> Response:
        index = request.path_params["index"]
        async with drawing:
            if index >= len(pipelines) or (item := pipelines[index].latest) is None:
                return Response(status_code=404)
            number = pipelines[index].frames
            if index not in drawn or drawn[index][0] != number:
                drawn[index] = number, await trio.to_thread.run_sync(_jpeg, item)
        return Response(drawn[index][1], media_type="image/jpeg", headers=_FRESH)

    async def metrics(_: Request) -> Response:
        return Response(metrics_text(engine.statistics(), pipelines), media_type=CONTENT_TYPE)

    async def health(_: Request) -> Response:
        states = {pipeline.name: pipeline.state for pipeline in pipelines}
        healthy = set(states.values()) <= {"running", "finished"}
        return JSONResponse(states, 200 if healthy else 503, _FRESH)

    routes = {"/": page, "/status": status, "/picture/{index:int}": picture, "/metrics": metrics, "/healthz": health}
    return Starlette(routes=[Route(path, endpoint) for path, endpoint in routes.items()])


def _describe(pipeline: Pipeline) -> dict[str, Any]:
    latest = listed(pipeline.latest.record, "objects") if pipeline.latest else []
    return {
        "name": pipeline.name,
        "state": pipeline.state,
        "problem": pipeline.problem,
        "frames": pipeline.frames,
        "dropped": pipeline.reader.queue.dropped,
        "fps": pipeline.fps,
        "latency": percentiles(delivery.latency for delivery in pipeline.recent).p50,
        "labels": [str(one.get("label")) for one in latest],
    }


def _jpeg(item: Item) -> bytes:
    image = item.draw()
    out = io.BytesIO()
    image.thumbnail(_LARGEST_PICTURE)
    image.save(out, "JPEG", quality=80)
    return out.getvalue()
