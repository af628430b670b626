"""Compiling a model ahead of time, for CPUs that need not be this machine's."""

from collections.abc import Callable, Sequence

from edgerun.backends import check_backend_name
from edgerun.backends.cpu_acc.runtime.loaded_driver import driver_code
from edgerun.cache import Cache, Entries, fingerprint, key_of
from edgerun.codegen.targets import Target
from edgerun.errors import ConfigError, ModelError
from edgerun.network.assignment import open_backends
from edgerun.network.bundle import Bundle, options_to_store
from edgerun.network.model_file import ModelFile
from edgerun.network.outline import keep_outline
from edgerun.network.planner import Planner
from edgerun.tasks.processing import usual_task_network
from edgerun.vision.pictures.pixels import FORMATS
from edgerun.vision.warp.loading import warp_code
from edgerun.vision.warp.preprocess import layout_of

# A bundle does not look for a GPU unless it is told to, since that would leave its code unused.
_DEFAULT_BACKENDS = ("CpuAcc", "CpuRef")
# What video decoders, USB cameras, image files and programs give. The warp for any other is compiled when it is met.
_USUAL_PIXEL_FORMATS = ("yuv420p", "yuv422p", "yuv444p", "nv12", "yuyv422", "rgb24", "bgr24", "gray")


class _RecordingCache(Cache):
    """Keeps every entry that is asked for, and builds none twice."""

    def __init__(self, folder: str | bool) -> None:
        super().__init__(folder)
        self.entries: Entries = {}

    def remember(self, recipe: bytes, build: Callable[[], bytes], refresh: bool = False) -> memoryview:
        if (key := key_of(recipe)) not in self.entries or refresh:
            self.entries[key] = super().remember(recipe, build, refresh)
        return self.entries[key]


def compile_bundle(model: ModelFile, targets: Sequence[Target]) -> Bundle:
    """Compile all that a load, or a task with the default `output`, on each of these CPUs would ask the cache for."""
    model = model.with_options(backends=model.options.backends or _DEFAULT_BACKENDS)
    cache = _RecordingCache(model.options.cache)
    for_tasks = _as_tasks_run_it(model)
    for target in targets:
        _compile_stages(model, target, cache)
        driver_code(target.machine, cache)
        if for_tasks is not None:
            _compile_stages(for_tasks, target, cache, with_incremental=not for_tasks.graph.state)
            layout = layout_of(for_tasks.interface.inputs[0])
            for name in _USUAL_PIXEL_FORMATS:
                warp_code(FORMATS[name], layout, target, cache)
    return Bundle(
        model=memoryview(model.data),
        model_hash=model.data_hash,
        options=options_to_store(model.options),
        compiler=fingerprint(),
        targets=[target.name for target in targets],
        entries=cache.entries,
        integer_layers=list(model.integer_layers),
    )


def _compile_stages(model: ModelFile, target: Target, cache: Cache, with_incremental: bool = False) -> None:
    for name in model.options.backends or ():
        check_backend_name(name, model.options.backend_path)
    if "CpuAcc" not in (model.options.backends or ()):
        raise ConfigError("a bundle holds code for CpuAcc, which `backends` does not list")
    planner = Planner(model, cache, open_backends(model.options, cache, target))
    stages = planner.stages()
    for backend, graph in stages:
        if backend == "CpuAcc":
            planner.program(graph)
            if with_incremental:
                planner.incremental_program(graph)
    keep_outline(model, stages, cache, target)


def _as_tasks_run_it(model: ModelFile) -> ModelFile | None:
    try:
        return usual_task_network(model)
    except (ConfigError, ModelError):  # The input is no picture, or the metadata that a task needs is damaged.
        return None
