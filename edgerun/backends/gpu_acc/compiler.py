"""From a graph to an executable on one device: lower, fuse, place, generate, tune and build."""

import hashlib
from collections.abc import Sequence
from functools import partial

from edgerun.backends.gpu_acc.device import open_device
from edgerun.backends.gpu_acc.devices import Found
from edgerun.backends.gpu_acc.executable import Executable
from edgerun.backends.gpu_acc.kernel import Traits, generate
from edgerun.backends.gpu_acc.mlgo import Mlgo
from edgerun.backends.gpu_acc.prepare import split_reductions
from edgerun.backends.gpu_acc.programs import Builder
from edgerun.backends.gpu_acc.steps import Generator, Step
from edgerun.backends.gpu_acc.tuner import tile_key, tune
from edgerun.backends.gpu_acc.tuning_file import TuningFile
from edgerun.cache import Cache
from edgerun.graph import FLOAT32, INT64, Graph, Tensor
from edgerun.lowering.fusion import fold_pads, fuse
from edgerun.lowering.layers import Compute, Layer, Windowed
from edgerun.lowering.lower import lower
from edgerun.lowering.storage import Storage
from edgerun.ops import Operator
from edgerun.options import ModelOptions


def _float_images(graph: Graph[Operator], storage: Storage) -> set[Tensor]:
    """What a float network's convolutions and pools read and write, which is all that half precision may hold.

    Softmax, attention and norms need the range, and a quantised operator's floats stand for exact integers.
    """
    quantised = {node.index for node in graph.nodes if any(x and x.type.quant for x in (*node.inputs, *node.outputs))}
    written, exact, images = set(), set(storage.outputs), set()
    for layer in storage.layers:
        written.add(owner := storage.region(layer.output).owner)
        if quantised.intersection(layer.origin):
            exact.add(owner)
        elif isinstance(layer, Windowed):
            images |= {owner, storage.region(layer.x).owner}
    return {x for x in images & written - exact if x.dtype == FLOAT32 and x.rank == 4}


class Compiler:
    def __init__(
        self, found: Found, options: ModelOptions, cache: Cache, tunings: TuningFile, mlgo: Mlgo | None
    ) -> None:
        self._device, self._options, self._cache, self._tunings, self._mlgo = (
            open_device(found),
            options,
            cache,
            tunings,
            mlgo,
        )
        width = 4 if found.is_gpu else min(max(found.handle.native_vector_width_float, 4), 16)
        self._traits = Traits(
            width, found.is_gpu, options.fp16, options.fp16 and "cl_khr_fp16" in self._device.extensions
        )
        self._builder = Builder(self._device, options.fast_math, self._traits.half_arithmetic)
        self.identity = f"{self._builder.identity} {self._traits}"

    def why_unsupported(self, layers: Sequence[Layer]) -> str | None:
        for layer in (layer for layer in layers if isinstance(layer, Compute)):
            if type(layer) not in generate.registry:
                return "it has no kernel"
            dtypes = {node.dtype for node in layer.value.walk()} | {x.dtype for x in layer.operands}
            if INT64 in dtypes and not self._device.has_long:
                return "the device has no 64-bit integers"
        return None

    def compile(self, graph: Graph[Operator]) -> Executable:
        storage = Storage(fuse(split_reductions(fold_pads(lower(graph)))))
        generator = Generator(self._traits, storage, _float_images(graph, storage) if self._traits.half_storage else ())
        defaults = [self._default(generator, layer) for layer in storage.layers]
        keys, entries = [self._key(step) for step in defaults], self._tunings.entries
        untuned = {key: step for key, step in zip(keys, defaults, strict=True) if key not in entries}
        if untuned and self._options.gpu_tuning_level:
            tune(untuned, generator, partial(self._link, storage), self._options.gpu_tuning_level, self._tunings)
            entries = self._tunings.entries
        steps = [
            generator.step(step.layer, entries.get(tile_key(key), step.kernel.tile), entries[key])
            if key in entries
            else step
            for key, step in zip(keys, defaults, strict=True)
        ]
        return self._link(storage, steps, self._cache)

    def _default(self, generator: Generator, layer: Compute) -> Step:
        step = generator.step(layer)
        if self._mlgo is None or step.launch.product is None:
            return step
        data_type = "qasymm8" if layer.operands[0].dtype != FLOAT32 else "f16" if self._traits.half_storage else "f32"
        tile = self._mlgo.tile(self._device.found.name, data_type, step.launch.product)
        return step if tile is None else generator.step(layer, tile)

    def _key(self, step: Step) -> str:
        """A tuning holds only for the device, driver, build options and source that it was found with."""
        digest = hashlib.sha256((self.identity + step.body).encode()).hexdigest()
        return f"edgerun_{type(step.layer).__name__.lower()}_{digest[:16]}"

    def _link(self, storage: Storage, steps: Sequence[Step], cache: Cache | None = None) -> Executable:
        return Executable(self._device, storage, steps, *self._builder.build(steps, cache), self._notes())

    def _notes(self) -> list[str]:
        notes = ["the driver may reorder and approximate float arithmetic"] * self._options.fast_math
        if self._traits.half_arithmetic:
            return [*notes, "images and weights are stored, and convolutions computed, in float16"]
        return (
            notes
            + ["images and weights are stored in float16; the device computes in float32"] * self._traits.half_storage
        )
