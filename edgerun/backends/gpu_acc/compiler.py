"""From a graph to an executable on one device: lower, fuse, place, generate, tune and build."""

import hashlib
from collections.abc import Mapping, Sequence
from functools import partial

from edgerun.backends.gpu_acc import pocl
from edgerun.backends.gpu_acc.device import OpenClDevice, open_device
from edgerun.backends.gpu_acc.devices import ListedDevice
from edgerun.backends.gpu_acc.executable import Executable
from edgerun.backends.gpu_acc.kernel import Traits, generate
from edgerun.backends.gpu_acc.mlgo import Mlgo
from edgerun.backends.gpu_acc.opencl_c import DOT_EXTENSION, MAX_WIDTH
from edgerun.backends.gpu_acc.prepare import split_reductions
from edgerun.backends.gpu_acc.programs import Builder
from edgerun.backends.gpu_acc.steps import Generator, LayerSource
from edgerun.backends.gpu_acc.tuner import tile_key, tune
from edgerun.backends.gpu_acc.tuning_file import TuningFile
from edgerun.cache import Cache
from edgerun.graph import FLOAT32, INT64, Graph, Node, Tensor
from edgerun.lowering.fusion import fold_pads, fuse
from edgerun.lowering.layers import Compute, Layer, Windowed
from edgerun.lowering.lower import lower
from edgerun.lowering.storage import Storage
from edgerun.ops import Operator
from edgerun.options import ModelOptions

_GPU_VECTOR_FLOATS = 4  # 128 bits.


def _float_images(graph: Graph[Operator], storage: Storage) -> set[Tensor]:
    """Return the temporaries that half precision may hold: what a float network's convolutions and pools use.

    Softmax, attention and norms need the range of float32, and a quantised operator's floats stand for exact integers.
    """
    quantised_operators = {node.index for node in graph.nodes if _is_quantised(node)}
    written = set()
    images = set()
    must_be_exact = set(storage.outputs)
    for layer in storage.layers:
        output = storage.region(layer.output).owner
        written.add(output)
        if quantised_operators.intersection(layer.origin):
            must_be_exact.add(output)
        elif isinstance(layer, Windowed):
            images |= {output, storage.region(layer.x).owner}
    candidates = (images & written) - must_be_exact
    return {x for x in candidates if x.dtype == FLOAT32 and x.rank == 4}


def _is_quantised(node: Node[Operator]) -> bool:
    return any(x is not None and x.type.quant is not None for x in (*node.inputs, *node.outputs))


def _traits(device: OpenClDevice, fp16: bool) -> Traits:
    if device.found.is_gpu:
        width = _GPU_VECTOR_FLOATS
    else:
        width = min(max(device.handle.native_vector_width_float, _GPU_VECTOR_FLOATS), MAX_WIDTH)
    if device.handle.platform.name == pocl.PLATFORM:
        width = min(width, pocl.widest_safe_vector(device.handle.version))
    has_half = "cl_khr_fp16" in device.extensions
    return Traits(
        width,
        device.found.is_gpu,
        half_storage=fp16,
        half_arithmetic=fp16 and has_half,
        packs_narrow_types=device.found.is_gpu and device.handle.preferred_vector_width_char >= MAX_WIDTH,
        dots_bytes=device.found.is_gpu and DOT_EXTENSION in device.extensions,
        rounds_division=device.rounds_division,
    )


class Compiler:
    """Compiles subgraphs for one device, with one model's options."""

    def __init__(
        self, found: ListedDevice, options: ModelOptions, cache: Cache, tunings: TuningFile, mlgo: Mlgo | None
    ) -> None:
        self._device = open_device(found)
        self._options = options
        self._cache = cache
        self._tunings = tunings
        self._mlgo = mlgo
        self._traits = _traits(self._device, options.fp16)
        self._builder = Builder(self._device, options.fast_math, self._traits)
        self.identity = f"{self._builder.identity} {self._traits}"

    def why_unsupported(self, layers: Sequence[Layer]) -> str | None:
        """Return None if the device can run these layers of one operator, and else the reason that it cannot."""
        for layer in layers:
            if not isinstance(layer, Compute):
                continue
            if type(layer) not in generate.registry:
                return "it has no kernel"
            dtypes = {node.dtype for node in layer.value.walk()} | {x.dtype for x in layer.operands}
            if INT64 in dtypes and not self._device.has_long:
                return "the device has no 64-bit integers"
        return None

    def compile(self, graph: Graph[Operator]) -> Executable:
        storage = Storage(fuse(split_reductions(fold_pads(lower(graph)))))
        halved = _float_images(graph, storage) if self._traits.half_storage else set()
        generator = Generator(self._traits, storage, halved)
        untuned = [self._untuned_step(generator, layer) for layer in storage.layers]
        keys = [self._tuning_key(step) for step in untuned]
        if self._options.gpu_tuning_level:
            self._tune_missing(generator, dict(zip(keys, untuned, strict=True)))
        steps = [self._tuned_step(generator, step, key) for key, step in zip(keys, untuned, strict=True)]
        return self._link(storage, steps, self._cache)

    def _untuned_step(self, generator: Generator, layer: Compute) -> LayerSource:
        """Generate a layer's kernel with the tile that the MLGO file chooses, or else with its default."""
        step = generator.step(layer)
        if self._mlgo is None or step.launch.product is None:
            return step
        tile = self._mlgo.tile(self._device.found.name, self._mlgo_data_type(layer), step.launch.product)
        return step if tile is None else generator.step(layer, tile)

    def _mlgo_data_type(self, layer: Compute) -> str:
        if layer.operands[0].dtype != FLOAT32:
            return "qasymm8"
        return "f16" if self._traits.half_storage else "f32"

    def _tuning_key(self, step: LayerSource) -> str:
        """Return a kernel's ID in the tuning file. It depends on the device, driver, build options and source."""
        digest = hashlib.sha256((self.identity + step.body).encode()).hexdigest()
        return f"edgerun_{type(step.layer).__name__.lower()}_{digest[:16]}"

    def _tune_missing(self, generator: Generator, steps: Mapping[str, LayerSource]) -> None:
        """Tune the kernels whose keys the tuning file lacks, and add them to it."""
        missing = {key: step for key, step in steps.items() if key not in self._tunings.entries}
        if missing:
            link = partial(self._link, generator.storage)
            tune(missing, generator, link, self._options.gpu_tuning_level, self._tunings)

    def _tuned_step(self, generator: Generator, untuned: LayerSource, key: str) -> LayerSource:
        """Generate a kernel again with the tile and the work-group size that the tuning file has for it, if any."""
        entries = self._tunings.entries
        if key not in entries:
            return untuned
        tile = entries.get(tile_key(key), untuned.kernel.tile)
        return generator.step(untuned.layer, tile, group=entries[key])

    def _link(self, storage: Storage, steps: Sequence[LayerSource], cache: Cache | None = None) -> Executable:
        program, kernel_names = self._builder.build(steps, cache)
        return Executable(self._device, storage, steps, program, kernel_names, self._precision_notes())

    def _precision_notes(self) -> list[str]:
        notes = []
        if self._options.fast_math:
            notes.append("the driver may reorder and approximate float arithmetic")
        if self._traits.half_arithmetic:
            notes.append("images and weights are stored, and convolutions computed, in float16")
        elif self._traits.half_storage:
            notes.append("images and weights are stored in float16; the device computes in float32")
        return notes
