"""The monitor's routes."""

import time
from collections.abc import Callable, Sequence
from importlib.resources import files

import trio
from starlette.applications import Starlette
from starlette.datastructures import MutableHeaders
from starlette.middleware import Middleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from edgerun.deployment.history.recorder import Recorder
from edgerun.deployment.monitor.access import OPEN_PATH, HostCheck, PasswordCheck
from edgerun.deployment.monitor.config import MonitorConfig
from edgerun.deployment.monitor.history_routes import HistoryRoutes
from edgerun.deployment.monitor.metrics import CONTENT_TYPE, metrics_text
from edgerun.deployment.monitor.pictures import Pictures
from edgerun.deployment.monitor.report import StatusReport
from edgerun.deployment.status import DeploymentStatus
from edgerun.pipeline.pipeline import Pipeline

_MEDIA_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:",
    "X-Content-Type-Options": "nosniff",
}
_COMPRESSED = ("/status", "/events")  # The page asks for these often, and on a slow link they crowd out its pictures.
_WATCHED_SECONDS = 1.0  # An open page asks for the status several times within this.


class Monitor:
    """The ASGI application."""

    def __init__(
        self,
        config: MonitorConfig,
        status: Callable[[], DeploymentStatus],
        pipelines: Sequence[Pipeline],
        recorder: Recorder,
    ) -> None:
        self._status = status
        self._report = StatusReport(pipelines, recorder)
        self._page_asked = -_WATCHED_SECONDS
        self._files = {file.name: file.read_bytes() for file in files(__package__).joinpath("page").iterdir()}
        pictures = Pictures(pipelines)
        history = HistoryRoutes(recorder.database)
        routes = {
            "/": self._file,
            "/page/{name}": self._file,
            "/status": self._describe,
            "/metrics": self._metrics,
            OPEN_PATH: self._health,
            "/picture/{index:int}": pictures.annotated,
            "/frame": pictures.with_overlay,
            "/events": history.rows,
            "/events/hours": history.hours,
            "/{table}/{id:int}/thumbnail": history.thumbnail,
            "/{table}/{id:int}/clip": history.clip,
            "/{table}/{id:int}/playback": history.playback,
            "/{table}/{id:int}/excerpt": history.excerpt,
        }
        gzip = [Middleware(GZipMiddleware, compresslevel=1)]
        self._app: ASGIApp = Starlette(
            routes=[
                Route(path, call, middleware=gzip if path in _COMPRESSED else None) for path, call in routes.items()
            ]
        )
        if isinstance(config.password, str):
            self._app = PasswordCheck(self._app, config.password)
        else:
            self._app = HostCheck(self._app, config.host)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await self._app(scope, receive, send_with_headers)

    async def show_the_end(self) -> None:
        """If a page is open, give it the time to learn how the pipelines ended."""
        if time.monotonic() - self._page_asked < _WATCHED_SECONDS:
            await trio.sleep(_WATCHED_SECONDS)

    async def _file(self, request: Request) -> Response:
        name = request.path_params.get("name", "index.html")
        if name not in self._files:
            return Response(status_code=404)
        return Response(self._files[name], media_type=_MEDIA_TYPES[name.rpartition(".")[2]])

    async def _describe(self, request: Request) -> Response:
        if "page" in request.query_params:
            self._page_asked = time.monotonic()
        return JSONResponse(self._report.describe(self._status()))

    async def _metrics(self, _: Request) -> Response:
        return Response(metrics_text(self._status()), media_type=CONTENT_TYPE)

    async def _health(self, _: Request) -> Response:
        status = self._status()
        return JSONResponse(
            {name: one.state for name, one in status.pipelines.items()}, 200 if status.is_healthy else 503
        )
