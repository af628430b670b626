"""Frigate's protocol, as its detector plug-in `zmq_ipc.py` speaks it.

A request starts with a frame of JSON. It asks whether a model is here, or its second frame holds a model, or a tensor
to detect in. The last kind does not name its model, so each client is given the one that it last asked for.
"""

import math
from collections import OrderedDict
from dataclasses import dataclass
from typing import Annotated, Literal

import msgspec
import numpy as np
import trio
from msgspec import Meta

from edgerun.compat.frigate.detections import TABLE_SHAPE
from edgerun.compat.frigate.models import Models, Upload
from edgerun.compat.frigate.router import Request, Router
from edgerun.errors import EdgerunError, InputError
from edgerun.graph import Array
from edgerun.notices import log

LOAD_SECONDS = 20  # Frigate waits 30 s, and never asks again after a refusal. So by now a model counts as loaded.
MOST_REQUESTS = 256  # At once.
_MOST_CLIENTS = 1024  # That are remembered. Frigate comes back as a new one after each timeout.
_MOST_HEADER_BYTES = 4096
_SECONDS_BETWEEN_COMPLAINTS = 10
_DELAYS = (0.5, 16)  # Seconds: the first and the longest.


class _Header(msgspec.Struct):
    """The JSON at the start of a request."""

    model_request: bool = False
    model_data: bool = False
    model_name: Annotated[str, Meta(max_length=255)] = ""
    shape: Annotated[tuple[Annotated[int, Meta(ge=1, le=1 << 16)], ...], Meta(max_length=8)] = ()
    dtype: Literal["uint8", "int8", "float16", "float32"] = "uint8"
    model_type: str = "ssd"


@dataclass
class _Client:
    """What is remembered of one of Frigate's detectors."""

    model: Upload | None = None
    delay: float = _DELAYS[0]
    has_sent_over_one: bool = False  # Its floats are then of 0 to 255, even in a frame that is all but black.


class Server:
    """Answers Frigate's requests."""

    def __init__(self, router: Router, models: Models) -> None:
        self._router = router
        self._models = models
        self._clients: OrderedDict[bytes, _Client] = OrderedDict()
        self._unanswered = 0
        self._last_complaint = -math.inf

    async def run(self, nursery: trio.Nursery) -> None:
        while True:
            request = await self._router.receive()
            if self._unanswered >= MOST_REQUESTS:
                self._router.reply(request, self._refusal("there are too many requests at once"))
            else:
                self._unanswered += 1
                nursery.start_soon(self._answer, request)

    async def _answer(self, request: Request) -> None:
        try:
            header = _read_header(request.frames)
            client = self._client(request.envelope[0])
            if header.model_request or header.model_data:
                reply = [msgspec.json.encode(await self._provide_model(client, header, request.frames[1:]))]
            else:
                reply = [(await self._detect(client, header, request.frames[1:])).tobytes()]
        except EdgerunError as error:
            reply = self._refusal(str(error))
        except Exception as error:  # Whatever one client's model brings about, the others must go on.
            reply = self._refusal(f"a request has failed: {error!r}")
        self._unanswered -= 1
        self._router.reply(request, reply)

    def _client(self, identity: bytes) -> _Client:
        client = self._clients.setdefault(identity, _Client())
        self._clients.move_to_end(identity)
        if len(self._clients) > _MOST_CLIENTS:
            self._clients.popitem(last=False)
        return client

    async def _provide_model(self, client: _Client, header: _Header, data: list[bytes]) -> dict[str, object]:
        deadline = trio.current_time() + LOAD_SECONDS
        state = "model_saved" if header.model_data else "model_available"
        answer: dict[str, object] = {state: False, "model_loaded": False, "model_name": header.model_name}
        try:
            if header.model_data:
                model: Upload | None = await self._models.add(header.model_name, b"".join(data))
            else:
                model = self._models.named(header.model_name)
        except EdgerunError as error:
            log.error("%r is refused: %s", header.model_name, error)
            return answer | {"error": str(error)}
        if model is None:
            return answer
        client.model = model
        with trio.move_on_at(deadline):
            await model.is_settled.wait()
        model.used = trio.current_time()
        if not model.is_settled.is_set():
            log.warning("%r is still being compiled, and finds nothing until that is done", model.name)
        return answer | {state: True} | ({"error": model.problem} if model.problem else {"model_loaded": True})

    async def _detect(self, client: _Client, header: _Header, data: list[bytes]) -> Array:
        size = math.prod(header.shape) * np.dtype(header.dtype).itemsize
        if not header.shape or list(map(len, data)) != [size]:
            raise InputError(f"a request for {header.dtype}{list(header.shape)} needs one more frame, of {size} bytes")
        model = client.model
        if model is None or model.problem is not None:
            # As after a restart here. Only a timeout makes Frigate send its model again, and its patience is unknown.
            await trio.sleep(client.delay)
            client.delay = min(2 * client.delay, _DELAYS[1])
            if model is None:
                raise InputError("this client's model has not been sent yet")
            raise InputError(f"{model.name!r} is not loaded: {model.problem}")
        tensor = np.frombuffer(data[0], header.dtype).reshape(header.shape)
        is_float = tensor.dtype.kind == "f"
        if is_float and not client.has_sent_over_one:
            client.has_sent_over_one = bool(tensor.max() > 1)
        white = 1 if is_float and not client.has_sent_over_one else 255
        return await model.detect(tensor, white, header.model_type)

    def _refusal(self, problem: str) -> list[bytes]:
        """Frigate reads this as nothing found, so the problem is logged here, though not for every frame."""
        if trio.current_time() - self._last_complaint > _SECONDS_BETWEEN_COMPLAINTS:
            self._last_complaint = trio.current_time()
            log.error("%s", problem)
        header = {"shape": TABLE_SHAPE, "dtype": "float32", "error": problem}
        return [msgspec.json.encode(header), np.zeros(TABLE_SHAPE, np.float32).tobytes()]


def _read_header(frames: list[bytes]) -> _Header:
    if not frames or len(frames[0]) > _MOST_HEADER_BYTES:
        raise InputError(f"a request starts with a frame of JSON, of at most {_MOST_HEADER_BYTES} bytes")
    try:
        return msgspec.json.decode(frames[0], type=_Header)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"a request's header cannot be read: {error}") from None
