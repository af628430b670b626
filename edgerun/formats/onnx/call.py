"""One ONNX node as its translator sees it, and the registry of translators."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from onnx import AttributeProto

from edgerun.formats.onnx.reading import text, to_array
from edgerun.graph import Array, Tensor
from edgerun.ops import ShapeError, Unsupported
from edgerun.ops.base import constant_ints

RUNTIME = "com.microsoft."  # The domain of what ONNX Runtime's optimiser and quantiser write.
Translator = Callable[..., Any]
TRANSLATORS: dict[str, Translator] = {}
TranslatorT = TypeVar("TranslatorT", bound=Translator)
_REQUIRED: Any = object()


def translates(*names: str) -> Callable[[TranslatorT], TranslatorT]:
    """Register `function(builder, call, *inputs)`, which returns a tensor or a sequence of them.

    An input that the node leaves out is None. The function may add outputs that the node does not ask for.
    """

    def register(function: TranslatorT) -> TranslatorT:
        TRANSLATORS.update(dict.fromkeys(names, function))
        return function

    return register


class Call:
    """Hands out a node's attributes, and notes which were asked for. One that is left unread would be misread."""

    def __init__(self, name: str, opset: int, attributes: Iterable[AttributeProto], outputs: int) -> None:
        self.name = name
        self.opset = opset
        self.outputs = outputs
        self._attributes = {text(attribute.name): attribute for attribute in attributes}
        self._unread = set(self._attributes)

    def has(self, name: str) -> bool:
        return name in self._attributes

    def with_default(self, name: str, value: float) -> "Call":
        """Give an attribute this value unless the node has one, for a translator whose own default differs."""
        self._attributes.setdefault(name, AttributeProto(name=name, type=AttributeProto.FLOAT, f=value))
        return self

    def ignore(self, *names: str) -> None:
        """Pass over attributes that have no bearing on inference."""
        self._unread.difference_update(names)

    def require_all_read(self) -> None:
        if self._unread:
            raise Unsupported(f"the attribute {min(self._unread)!r}")

    def require_default(self, name: str, default: int) -> None:
        if (value := self.integer(name, default)) != default:
            raise Unsupported(f"{name} = {value}")

    def integer(self, name: str, default: int = _REQUIRED) -> int:
        return self._read(name, AttributeProto.INT, lambda found: found.i, default)

    def real(self, name: str, default: float = _REQUIRED) -> float:
        return self._read(name, AttributeProto.FLOAT, lambda found: found.f, default)

    def word(self, name: str, default: str = _REQUIRED) -> str:
        return self._read(name, AttributeProto.STRING, lambda found: text(found.s), default)

    def words(self, name: str) -> list[str]:
        return self._read(name, AttributeProto.STRINGS, lambda found: list(map(text, found.strings)), [])

    def integers(self, name: str, default: Iterable[int] = _REQUIRED) -> list[int]:
        return list(self._read(name, AttributeProto.INTS, lambda found: found.ints, default))

    def reals(self, name: str) -> list[float]:
        return self._read(name, AttributeProto.FLOATS, lambda found: list(found.floats), [])

    def array(self, name: str, default: Array = _REQUIRED) -> Array:
        return self._read(name, AttributeProto.TENSOR, lambda found: to_array(found.t), default)

    def graph(self, name: str) -> Any:
        return self._read(name, AttributeProto.GRAPH, lambda found: found.g, _REQUIRED)

    def setting(self, name: str, given: Tensor | None) -> list[int] | None:
        """Return integers that are an attribute in older opsets and an input in newer ones, or None without either."""
        if given is not None:
            return list(constant_ints(given))
        return self.integers(name) if self.has(name) else None

    def _read(self, name: str, kind: int, value_of: Callable[[AttributeProto], Any], default: Any) -> Any:
        self._unread.discard(name)
        if name not in self._attributes:
            if default is _REQUIRED:
                raise ShapeError(f"it lacks the attribute {name!r}")
            return default
        if self._attributes[name].type != kind:
            raise ShapeError(f"its attribute {name!r} must be of the type {AttributeProto.AttributeType.Name(kind)}")
        return value_of(self._attributes[name])
