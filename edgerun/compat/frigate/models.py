"""The models that Frigate has uploaded. They are kept in memory, and a name is only ever a key."""

import hashlib

import trio

from edgerun.compat.frigate.detections import Finder, InputFitter, as_table, finder_for, require_decoder
from edgerun.engine.asynchronous import Engine
from edgerun.errors import EdgerunError, ModelError
from edgerun.graph import Array
from edgerun.network.bundle import is_bundle
from edgerun.network.model_file import ModelFile, open_model
from edgerun.notices import log
from edgerun.options import ModelOptions
from edgerun.scheduler.network import Network
from edgerun.tasks.processing import model_facts

MOST_MODEL_BYTES = 256 << 20
MOST_MODELS = 4  # Past this, the one that was used longest ago is unloaded.
# Frigate asks for a model by its name alone. After this long without a use, the file may have changed.
NAME_TRUSTED_SECONDS = 10


class Upload:
    """A model that Frigate has sent."""

    def __init__(self, name: str, file: ModelFile) -> None:
        self.name = name
        self.used = trio.current_time()
        self.is_settled = trio.Event()  # Compiling has ended, well or not.
        self.problem: str | None = None
        self._file = file
        self._facts = model_facts(file, name)
        require_decoder(self._facts)
        self._fitter = InputFitter(file.interface.inputs[0], file.metadata)
        self._finders: dict[str, Finder] = {}
        self._network: Network | None = None
        self._lifetime = trio.CancelScope()

    async def keep_loaded(self, engine: Engine) -> None:
        with self._lifetime:
            try:
                self._network = await engine.load(self._file, name=self._file.data_hash.hex())
                log.info("%r is ready", self.name)
            except EdgerunError as error:
                self.problem = str(error)
                log.error("%r cannot be loaded: %s", self.name, error)
                return
            finally:
                self.is_settled.set()
            await trio.sleep_forever()
        if self._network is not None:
            await self._network.aclose()

    def unload(self) -> None:
        self.problem = "it has made way for other models"
        self._lifetime.cancel()

    async def detect(self, tensor: Array, white: float, model_type: str) -> Array:
        """Return Frigate's table, which is empty while the model is being compiled."""
        self.used = trio.current_time()
        if model_type not in self._finders:
            self._finders[model_type] = finder_for(model_type, self._facts)
        given = self._fitter.fit(tensor, white)
        found = None if self._network is None else self._finders[model_type](await self._network.infer(given))
        return as_table(found, self._facts.size)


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
                upload = Upload(name, await trio.to_thread.run_sync(open_model, data, self._options))
                self._nursery.start_soon(upload.keep_loaded, self._engine)
            upload.name = name
            upload.used = trio.current_time()
            self._by_content[content] = upload
        if len(self._by_content) > MOST_MODELS:
            self._by_content.pop(min(self._by_content, key=lambda key: self._by_content[key].used)).unload()
        return upload

    def _latest_first(self) -> list[Upload]:
        return [one for one in reversed(self._by_content.values()) if one.problem is None]
