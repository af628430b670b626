"""From a graph to an `IncrementalProgram`: assign roles, make passes, generate, schedule, and lay out the state."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext

import numpy as np

from edgerun.backends.cpu_acc.compiler import Place, assemble, compile_kernels, place_layers
from edgerun.backends.cpu_acc.incremental.passes import Action, Passes, Unit
from edgerun.backends.cpu_acc.incremental.phases import schedule_passes
from edgerun.backends.cpu_acc.incremental.roles import Writer, assign_roles
from edgerun.backends.cpu_acc.kernels.parts.change_layers import Mark, Update
from edgerun.backends.cpu_acc.kernels.parts.kernel import Kernel, generate
from edgerun.backends.cpu_acc.kernels.parts.masks import Mask
from edgerun.backends.cpu_acc.runtime.program import (
    ALIGNMENT,
    FIRST_BUFFER,
    IncrementalProgram,
    KeptImage,
    RefreshUnit,
    StateArray,
    StateLayout,
)
from edgerun.backends.cpu_acc.schedule.steps import LayerCode, step_of
from edgerun.backends.cpu_acc.settings import Settings
from edgerun.codegen.function import Function
from edgerun.graph import Array, Graph, Tensor
from edgerun.integers import round_up
from edgerun.lowering.layers import Conv, Filter
from edgerun.lowering.storage import Region, Storage
from edgerun.ops import Operator
from edgerun.passes.float_layers import with_float_weights


def compile_incremental(graph: Graph[Operator], settings: Settings) -> IncrementalProgram:
    # A dynamic-range layer scales its input by the largest value in it, so any change would reach every pixel.
    storage = place_layers(with_float_weights(graph), settings, is_incremental=True)
    writers = assign_roles(storage)
    passes = Passes(storage, writers)
    all_passes = [one for unit in passes.units for one in unit.passes]
    actions = [action for one in all_passes for action in one]
    kernels = compile_kernels(_generate(actions, storage, passes.ringed, settings), len(actions), settings)

    steps = iter(kernels.steps)
    with_steps = [[(action, next(steps)) for action in one] for one in all_passes]
    core = settings.target.core
    phases = {n: list(schedule_passes(with_steps, passes.ringed, core, n)) for n in settings.thread_counts}

    updates = [pair for unit in passes.units for pair in unit.updates]
    mask_cycles = _mask_cycles(pair for one in with_steps for pair in one)
    state = _State()
    refreshes = state.add_table([unit.refresh for unit in passes.units])
    limits = state.add_table([update.limits for update, _ in updates])
    input_changes = updates[0][0].changed
    counted = list(dict.fromkeys((input_changes, *mask_cycles)))
    masks = state.add_words(counted)
    shares = [_shares_per_bit(counted, weights) for weights in (mask_cycles, {input_changes: 1})]
    for x in passes.kept:
        state.add([x])

    places = {x: Place(FIRST_BUFFER + i, 0) for i, x in enumerate(passes.inputs.values())}
    places |= {x: Place(FIRST_BUFFER + len(passes.inputs), offset) for x, offset in state.offsets.items()}
    depths = _depths(writers)
    layout = StateLayout(
        size=state.size,
        cycles=sum(mask_cycles.values()),
        outputs=[state.array(Region.whole(x)) for x in storage.outputs],
        images=[
            KeptImage(state.array(storage.region(update.output)), depths[writer], writer.owner is storage.inputs[0])
            for update, writer in updates
        ],
        units=list(_refresh_units(passes.units, iter(kernels.steps))),
        refreshes=refreshes,
        limits=limits,
        masks=masks,
        shares_per_bit=np.stack(shares).tobytes(),
    )
    return IncrementalProgram(assemble(kernels, len(passes.inputs) + 1, places, phases), layout)


def _generate(
    actions: Sequence[Action], storage: Storage, ringed: set[Tensor], settings: Settings
) -> Iterator[tuple[LayerCode, Function]]:
    for layer, wanted, condition in actions:
        kernel = Kernel(settings.target, storage, ringed, settings.weight_format, wanted)
        is_set = None if condition is None else ~kernel.operand(condition.tensor).pointer.load().equals(0)
        with nullcontext() if is_set is None else kernel.function.when(is_set):
            work = generate(layer, kernel)
        yield step_of(layer, kernel, work, storage), kernel.function


def _own_cycles(step: LayerCode) -> float:
    """Estimate what a plain run spends on the step. A sparse head computes too little to count."""
    layer = step.layer
    if isinstance(layer, Mark | Update) or (isinstance(layer, Conv) and layer.mask is not None):
        return 0
    return step.work.cycles


def _mask_cycles(actions: Iterable[tuple[Action, LayerCode]]) -> dict[Mask, float]:
    """Return the cycles of the layers that each mask governs."""
    cycles: defaultdict[Mask, float] = defaultdict(float)
    for action, step in actions:
        mask = action.condition if action.wanted is None else action.wanted.mask
        if mask is not None:
            cycles[mask] += _own_cycles(step)
    return cycles


def _shares_per_bit(masks: Sequence[Mask], weights: Mapping[Mask, float]) -> Array:
    """Return, for each word of the masks, the share of all the weights that one of its pixels stands for."""
    total = max(sum(weights.values()), 1)
    shares = [weights.get(mask, 0) / total / (mask.rows * mask.columns) for mask in masks]
    return np.repeat(np.array(shares, np.float32), [mask.tensor.type.size for mask in masks])


def _refresh_units(units: Sequence[Unit], steps: Iterator[LayerCode]) -> Iterator[RefreshUnit]:
    for unit in units:
        cycles = sum(next(steps).work.cycles for one in unit.passes for _ in one)
        yield RefreshUnit(unit.rows, cycles)


def _depths(writers: Sequence[Writer]) -> dict[Writer, int]:
    """Return the fewest filters that lie between each writer and an output."""
    depths: dict[Writer, int] = {}
    for writer in reversed(writers):
        depths[writer] = min((depths[one] + isinstance(one.layer, Filter) for one in writer.readers), default=0)
    return depths


class _State:
    """Where each tensor lies in a camera's state."""

    def __init__(self) -> None:
        self.offsets: dict[Tensor, int] = {}
        self.size = 0

    def add(self, tensors: Iterable[Tensor]) -> int:
        """Place the tensors end to end, and return the offset of the first."""
        start = self.size = round_up(self.size, ALIGNMENT)
        for x in tensors:
            self.offsets[x] = self.size
            self.size += x.type.nbytes
        return start

    def add_table(self, rows: Sequence[Tensor]) -> StateArray:
        """Place tensors of one type as the rows of an array."""
        table = np.empty((len(rows), *rows[0].shape), rows[0].dtype)
        return StateArray(table.shape, table.dtype.name, self.add(rows), table.strides)

    def add_words(self, masks: Sequence[Mask]) -> StateArray:
        """Place masks as one array of words."""
        words = np.empty(sum(mask.tensor.type.size for mask in masks), np.uint64)
        return StateArray(words.shape, words.dtype.name, self.add(mask.tensor for mask in masks), words.strides)

    def array(self, region: Region) -> StateArray:
        dtype = region.owner.dtype
        geometry = region.geometry
        strides = tuple(stride * dtype.itemsize for stride in geometry.strides)
        return StateArray(
            geometry.shape, dtype.name, self.offsets[region.owner] + geometry.offset * dtype.itemsize, strides
        )
