"""The models that Frigate has uploaded. They are kept in memory, and a name is only ever a key."""

import hashlib
from functools import partial

import numpy as np
import trio

from edgerun.compat.frigate.detections import (
    TABLE_SHAPE,
    Finder,
    InputFitter,
    as_table,
    check_model_type,
    finder_for,
    kind_of,
    require_decoder,
    shapes_for,
)
from edgerun.engine.asynchronous import Engine
from edgerun.errors import EdgerunError, InputError, ModelError
from edgerun.graph import Array, Shape
from edgerun.network.bundle import is_bundle
from edgerun.network.content import with_shapes
from edgerun.network.model_file import ModelFile, open_model, parse
from edgerun.notices import log
from edgerun.options import ModelOptions
from edgerun.scheduler.network import Network
from edgerun.scheduler.variants import Shapes
from edgerun.tasks.processing import model_facts
from edgerun.tasks.size_inputs import with_size_given

MOST_MODEL_BYTES = 256 << 20
MOST_SIZES = 4  # Of the pictures for one model.
MOST_MODELS = 4  # Past this, the one that was used longest ago is unloaded.
# Frigate asks for a model by its name alone. After this long without a use, the file may have changed.
NAME_TRUSTED_SECONDS = 10


class _Sized:
    """A model for pictures of one size: how to give them to it, and how to read its outputs."""

    def __init__(self, name: str, file: ModelFile) -> None:
        self.file = with_size_given(file)
        self.network: Network | None = None  # Once it has been compiled.
        self._facts = model_facts(self.file, name)
        require_decoder(self._facts)
        self._kind = kind_of(self._facts)
        self._fitter = InputFitter(self.file.interface.inputs[0], self.file.metadata, self._kind)
        self._finders: dict[str, Finder] = {}

    async def detect(self, tensor: Array, white: float, model_type: str) -> Array:
        if model_type not in self._finders:
            check_model_type(model_type, self._kind)
            self._finders[model_type] = finder_for(model_type, self._facts)
        given = self._fitter.fit(tensor, white)
        found = None if self.network is None else self._finders[model_type](await self.network.infer(given))
        return as_table(found, self._facts.size)


class Upload:
    """A model that Frigate has sent. One with open dimensions is compiled for the size of the pictures that come."""

    def __init__(self, name: str, file: ModelFile) -> None:
        self.name = name
        self.used = trio.current_time()
        self.is_settled = trio.Event()  # Compiling has ended, well or not.
        self.problem: str | None = None
        self._file = file
        self._as_sent = None if file.is_open else _Sized(name, file)
        self._resized: dict[Shapes, _Sized | str | None] = {}  # None while it is being opened, or why it cannot be.
        self._wanted, self._to_load = trio.open_memory_channel[Shapes](MOST_SIZES)
        self._lifetime = trio.CancelScope()

    async def keep_loaded(self, engine: Engine) -> None:
        with self._lifetime:
            try:
                if self._as_sent is not None:
                    await self._load(engine, self._as_sent)
            except EdgerunError as error:
                self.problem = str(error)
                log.error("%r cannot be loaded: %s", self.name, error)
                return
            finally:
                self.is_settled.set()
            async for shapes in self._to_load:
                try:
                    self._resized[shapes] = sized = await trio.to_thread.run_sync(self._open_at, shapes)
                    await self._load(engine, sized)
                except EdgerunError as error:
                    self._resized[shapes] = str(error)
        for one in (self._as_sent, *self._resized.values()):
            if isinstance(one, _Sized) and one.network is not None:
                await one.network.aclose()

    def _open_at(self, shapes: Shapes) -> _Sized:
        return _Sized(self.name, parse(with_shapes(self._file, shapes)))

    async def _load(self, engine: Engine, sized: _Sized) -> None:
        sized.network = await engine.load(sized.file, name=sized.file.data_hash.hex())
        log.info("%r is ready", self.name)

    def unload(self) -> None:
        self.problem = "it has made way for other models"
        self._lifetime.cancel()

    async def detect(self, tensor: Array, white: float, model_type: str) -> Array:
        """Return Frigate's table, which is empty while the model is being compiled."""
        self.used = trio.current_time()
        sized = self._sized_for(tensor.shape)
        return np.zeros(TABLE_SHAPE, np.float32) if sized is None else await sized.detect(tensor, white, model_type)

    def _sized_for(self, sent: Shape) -> _Sized | None:
        """Return the model for Frigate's pictures, or None if that is still being opened."""
        shapes = shapes_for(sent, self._file.open_shapes or ())
        if self._as_sent is not None and shapes in (None, tuple(spec.shape for spec in self._file.interface.inputs)):
            return self._as_sent
        if shapes is None:
            raise InputError(f"Frigate sends {list(sent)}, which the model cannot take")
        if shapes not in self._resized:
            if len(self._resized) == MOST_SIZES:
                raise InputError(f"Frigate sends pictures of more than {MOST_SIZES} sizes")
            self._resized[shapes] = None
            self._wanted.send_nowait(shapes)
        if isinstance(found := self._resized[shapes], str):
            raise ModelError(f"{self.name!r} cannot take {list(sent)}: {found}")
        return found


class Models:
    """The models that are loaded, by name."""

    def __init__(self, engine: Engine, nursery: trio.Nursery, options: ModelOptions) -> None:
        self._engine = engine
        self._nursery = nursery
        self._options = options
        self._by_content: dict[bytes, Upload] = {}
        self._parsing = trio.Lock()

    def named(self, name: str) -> Upload | None:
        recent = (one for one in self._latest_first() if trio.current_time() - one.used < NAME_TRUSTED_SECONDS)
        return next((one for one in recent if one.name == name), None)

    async def add(self, name: str, data: bytes) -> Upload:
        """Check the model, and start to compile it unless it is here already."""
        if len(data) > MOST_MODEL_BYTES:
            raise ModelError(f"it is past the limit of {MOST_MODEL_BYTES >> 20} MiB")
        if is_bundle(data):
            raise ModelError(
                "a bundle holds machine code, and is not taken from a socket; give Frigate the model itself"
            )
        async with self._parsing:
            content = (await trio.to_thread.run_sync(hashlib.sha256, data)).digest()
            upload = self._by_content.pop(content, None)
            if upload is None or upload.problem is not None:
                upload = Upload(
                    name, await trio.to_thread.run_sync(partial(open_model, data, self._options, may_stay_open=True))
                )
                self._nursery.start_soon(upload.keep_loaded, self._engine)
            upload.name = name
            upload.used = trio.current_time()
            self._by_content[content] = upload
        if len(self._by_content) > MOST_MODELS:
            self._by_content.pop(min(self._by_content, key=lambda key: self._by_content[key].used)).unload()
        return upload

    def _latest_first(self) -> list[Upload]:
        return [one for one in reversed(self._by_content.values()) if one.problem is None]
