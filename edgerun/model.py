"""The synchronous interface: `load` a model and `run` it on the calling thread."""

import os
import threading
import weakref
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from edgerun.backends import Buffer
from edgerun.errors import BackendError, ConfigError, InputError
from edgerun.graph import Shape
from edgerun.network.camera_state import CameraState
from edgerun.network.content import Content, ModelLike, blaming, read_content, with_shapes
from edgerun.network.interface import MOST_SHAPES, Inputs, Interface, Outputs, TensorSpec
from edgerun.network.outline import keep_outline, load_outlined
from edgerun.network.plan import Plan
from edgerun.network.stage import Stage
from edgerun.options import ModelOptions, from_keywords

if TYPE_CHECKING:
    from edgerun.network.model_file import ModelFile


def load(model: ModelLike, **options: Any) -> "Model":
    """Read, check and compile a `.tflite` or `.onnx` file, or a `.edge` bundle, given as a path or as its bytes."""
    return _load(read_content(model, from_keywords(ModelOptions, options), options))


def _load(content: Content) -> "Model":
    loaded = None
    if content.options.placement == "preference":
        with blaming(content.name):
            loaded = load_outlined(content, content.open_cache())
    if loaded is None:
        from edgerun.network.model_file import parse  # A start from an outline does without the parser.

        file = parse(content, may_stay_open=True)
        loaded = file.interface, plan_without_engine(file), file.open_shapes
    interface, plan, open_shapes = loaded
    return Model(
        content.name, interface, plan, other_shapes=_OtherShapes(content, open_shapes) if open_shapes else None
    )


class _OtherShapes:
    """Loads a model with open dimensions for each further shape that it is given."""

    def __init__(self, content: Content, open_shapes: list[Shape]) -> None:
        self.open_shapes = open_shapes
        self.model_for = lru_cache(MOST_SHAPES)(lambda shapes: _load(with_shapes(content, shapes)))


def plan_without_engine(file: "ModelFile") -> Plan:
    from edgerun.network.default_device import plan_by_preference
    from edgerun.network.planner import Planner

    if (placement := file.options.placement) != "preference":
        raise ConfigError(f"placement {placement!r} needs an engine: load the model through open_engine()")
    planner = Planner(file)
    plan = plan_by_preference(planner)
    keep_outline(file, [(stage.backend, stage.graph) for stage in plan.stages], planner.cache)
    return plan


class Model:
    """A compiled model, made by `load`. Any number of threads may run it at once."""

    inputs: tuple[TensorSpec, ...]
    """The inputs, in the file's order."""
    outputs: tuple[TensorSpec, ...]
    """The outputs, in the file's order."""
    plan: tuple[Stage, ...]
    """Which backend runs which operators."""

    def __init__(
        self,
        name: str,
        interface: Interface,
        plan: Plan,
        camera: CameraState | None = None,
        other_shapes: _OtherShapes | None = None,
    ) -> None:
        """With `camera`, its runs are taken for the frames of one camera, and have only their changes computed."""
        self.inputs = interface.inputs
        self.outputs = interface.outputs
        self.plan = tuple(stage.description for stage in plan.stages)
        self._name = name
        self._interface = interface
        self._plan = plan
        self._state = plan.graph.state
        self._camera = camera
        self._other_shapes = other_shapes
        self._state_lock = threading.Lock()
        if self._state or camera:
            _stateful.add(self)

    def run(self, inputs: Inputs) -> Outputs:
        """Run on one array, a list in input order or a dict by name. The results are the caller's to keep."""
        try:
            arrays = self._interface.accept(inputs)
        except InputError:
            others = self._other_shapes
            if others is None or (shapes := self._interface.other_shapes(inputs, others.open_shapes)) is None:
                raise
            return others.model_for(shapes).run(inputs)
        try:
            if not self._state and self._camera is None:
                return self._interface.name(self._plan.run(arrays))
            with self._state_lock:
                results = self._plan.run(arrays + self._state, self._camera)
                self._state = tuple(results[len(results) - len(self._state) :])
            return self._interface.name(results)
        except MemoryError:
            raise BackendError(f"{self._name}: there is not enough memory to run it") from None

    def input_buffer(self, key: int | str = 0) -> Buffer:
        """Return memory to fill and pass as that input. A GPU that shares the CPU's memory reads it without a copy."""
        return self._plan.allocate(self._plan.graph.inputs[self._interface.position_for_buffer(key)])

    def reset(self) -> None:
        """Put a stateful model back in its initial state."""
        with self._state_lock:
            self._state = self._plan.graph.state
            if self._camera is not None:
                self._camera.forget()

    def session(self) -> "Model":
        """Return a handle that shares this model's code and weights, and has a fresh state of its own."""
        return Model(self._name, self._interface, self._plan, self._camera and CameraState(), self._other_shapes)


_stateful: weakref.WeakSet[Model] = weakref.WeakSet()


def _unlock_states() -> None:
    """A thread that was running a model is not in the child, where the state stays as it was before that run."""
    for model in _stateful:
        model._state_lock = threading.Lock()


os.register_at_fork(after_in_child=_unlock_states)
