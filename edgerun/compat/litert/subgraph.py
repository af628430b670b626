"""One subgraph as LiteRT's interpreter shows it: tensors by index, and shapes that wait for `allocate`."""

import weakref
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from edgerun.compat.armnn.observed import Observed
from edgerun.compat.armnn.settings import Settings
from edgerun.errors import EdgerunError
from edgerun.formats.tflite.details import read_tensor_table
from edgerun.graph import FLOAT32, INT32, Array, Shape
from edgerun.network.content import unpack
from edgerun.network.model_file import open_model


class Subgraph:
    """Raises what LiteRT does, in its words where scripts may look for them."""

    def __init__(self, data: bytes, index: int, settings: Settings) -> None:
        self._data = data
        self._index = index
        self._settings = settings
        self._table = table = read_tensor_table(unpack(data)[0], index)
        self.inputs = table.inputs
        self.outputs = table.outputs
        self.shapes: list[Shape] = [x.shape for x in table.tensors]
        self.loaded: Observed | None = None
        self._earlier: Observed | None = None  # From a resize until the next `allocate`.
        self._constants = {i: x.data for i, x in enumerate(table.tensors) if x.data is not None}
        self._arrays = dict(self._constants)
        # A resolved tensor is known only by its name, so one that shares it cannot be told apart.
        uses = Counter(x.name for x in table.tensors)
        self._indices = {x.name: i for i, x in enumerate(table.tensors) if uses[x.name] == 1 and i not in table.inputs}

    def details(self, index: int) -> dict[str, Any]:
        x = self._table.tensors[index]
        signature = self._table.signatures[index]
        quant = x.type.quant
        shape = np.array(self.shapes[index], INT32)
        return {
            "name": x.name,
            "index": index,
            "shape": shape,
            "shape_signature": (signature if len(signature) else shape).copy(),
            "dtype": x.dtype.type if x.dtype.kind != "V" else np.object_,
            "quantization": (quant.scale, quant.zero_point) if quant and not quant.per_channel else (0.0, 0),
            "quantization_parameters": {
                "scales": np.array(quant.scales if quant else (), FLOAT32),
                "zero_points": np.array(quant.zero_points if quant else (), INT32),
                "quantized_dimension": quant.axis if quant else 0,
                "block_size": 0,
            },
            "sparsity_parameters": {},
        }

    def resize(self, index: int, size: Any, strict: bool = False) -> None:
        array = np.array(size, INT32)
        if array.ndim != 1:
            raise ValueError(f"Shape should be 1D instead of {array.ndim}.")
        if index not in self.inputs:
            raise RuntimeError(f"Tensor {index} cannot be resized, since it is not an input.")
        shape = tuple(array.tolist())
        signature = self.details(index)["shape_signature"].tolist()
        if strict and (
            len(shape) != len(signature) or any(a not in (b, -1) for a, b in zip(signature, shape, strict=True))
        ):
            raise RuntimeError(
                f"Attempting to resize tensor {index} from {signature} to {list(shape)}. "
                "ResizeInputTensorStrict only allows mutating unknown dimensions identified by -1."
            )
        if shape != self.shapes[index]:
            self.shapes[index] = shape
            self._earlier = self.loaded or self._earlier
            self.loaded = None
            self._settings = replace(self._settings, infer_output_shape=True)  # The caller expects other outputs.

    def allocate(self) -> None:
        if self.loaded is not None:
            return
        try:
            options = self._settings.options(subgraph=self._index, input_shapes=[self.shapes[i] for i in self.inputs])
            model_file = open_model(self._data, options)
            self.loaded = loaded = Observed(model_file, self._settings)
        except EdgerunError as error:
            raise RuntimeError(str(error)) from error
        if self._earlier is not None:  # As in LiteRT, resource variables outlast a resize and variable tensors do not.
            loaded.inherit_state(self._earlier, but={x.name for x in self._table.tensors if x.variable})
            self._earlier = None
        if loaded.profiler is not None:  # Arm NN prints its profile when the network is unloaded.
            weakref.finalize(loaded, lambda profiler: print(profiler.report()), loaded.profiler)
        for x in (x for node in model_file.graph.nodes for x in node.outputs if x.name in self._indices):
            self.shapes[self._indices[x.name]] = x.shape
        known = (x for node in model_file.graph.nodes for x in node.inputs if x and x.name in self._indices)
        self._arrays = {self._indices[x.name]: x.data for x in known if x.data is not None} | self._constants
        for i, spec in zip(
            (*self.inputs, *self.outputs), (*model_file.interface.inputs, *model_file.interface.outputs), strict=True
        ):
            self.shapes[i] = spec.shape
            self._arrays[i] = np.zeros(spec.shape, spec.dtype)

    def array(self, index: int) -> Array:
        if index not in self._arrays:
            self._check_index(index)
            raise ValueError(
                "Tensor data is null. Run allocate_tensors() first; "
                "an intermediate tensor also needs experimental_preserve_all_tensors and a call of invoke()"
            )
        return self._arrays[index]

    def set(self, index: int, value: Any) -> None:
        self._check_index(index)
        x = self._table.tensors[index]
        shape = self.shapes[index]
        given = np.asarray(value)
        if given.dtype != x.dtype:
            got = given.dtype.name.upper()
            wanted = x.dtype.name.upper()
            problem = f"Got value of type {got} but expected type {wanted} for input {index}, name: {x.name} "
        elif given.ndim != len(shape):
            problem = f"Dimension mismatch. Got {given.ndim} but expected {len(shape)} for input {index}."
        elif given.shape != shape:
            axis = next(i for i, n in enumerate(shape) if n != given.shape[i])
            sizes = f"Got {given.shape[axis]} but expected {shape[axis]}"
            problem = f"Dimension mismatch. {sizes} for dimension {axis} of input {index}."
        elif index not in self.inputs:
            problem = f"Tensor {index} is not an input."
        elif self.loaded is None:
            problem = "Tensor is unallocated. Try calling allocate_tensors() first"
        else:
            return np.copyto(self._arrays[index], given)
        raise ValueError(f"Cannot set tensor: {problem}")

    def invoke(self) -> None:
        if self.loaded is None:
            raise RuntimeError("Invoke called on model that is not ready.")
        try:
            results = self.loaded.run_observed([self._arrays[i] for i in self.inputs])
        except EdgerunError as error:
            raise RuntimeError(str(error)) from error
        for _, x, array in self.loaded.intermediates:
            if x.name in self._indices:
                self._arrays[self._indices[x.name]] = array
        self._arrays.update(zip(self.outputs, results, strict=True))

    def _check_index(self, index: int) -> None:
        if not 0 <= index < len(self.shapes):
            raise ValueError(f"Invalid tensor index {index} exceeds max tensor index {len(self.shapes)}")
