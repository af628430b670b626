"""A placeholder for an operator that edgerun cannot run, so that a backend which can run it may take it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from edgerun.errors import ModelError
from edgerun.graph import Array, Tensor, TensorType
from edgerun.ops.base import Operator


@dataclass(frozen=True)
class StandIn(Operator):
    """A stand-in's outputs have the types that the file declares."""

    name: str  # type: ignore[misc]
    reason: str  # Why edgerun cannot run it.
    custom_options: bytes
    stored: Any = field(repr=False, compare=False)  # Its records in the file, for the writer to put back.

    multiple_outputs = True

    def reference(self, outs: Sequence[TensorType], *inputs: Tensor | None) -> list[Array]:
        raise ModelError(f"{self.name} has no reference kernel: {self.reason}")
