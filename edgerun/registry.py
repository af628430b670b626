"""Kinds of decoder, source, step and sink. Each kind is a module of its package, and is found there by itself."""

import importlib
import operator
import pkgutil
from collections.abc import Callable
from functools import reduce
from typing import Any, Generic, TypeVar

from edgerun.options import Options

T = TypeVar("T")
Factory = TypeVar("Factory", bound=Callable[..., Any])


def import_modules_of(package: str) -> None:
    """Import every module of the package, so that each registers what it defines."""
    for module in pkgutil.iter_modules(importlib.import_module(package).__path__):
        importlib.import_module(f"{package}.{module.name}")


class Registry(Generic[T]):
    """Maps each struct of settings to the class that is built from it."""

    def __init__(self, package: str) -> None:
        self._package = package
        self._factories: dict[type[Options], Callable[..., T]] = {}

    def add(self, config: type[Options]) -> Callable[[Factory], Factory]:
        """Register what to build from this struct, whose tag is the `type` key in YAML."""

        def register(factory: Factory) -> Factory:
            self._factories[config] = factory
            return factory

        return register

    def union(self) -> Any:
        """Return the type that any of the registered structs fits."""
        import_modules_of(self._package)
        return reduce(operator.or_, self._factories)

    def configs(self) -> dict[str, Any]:
        """Return the registered structs by their tags."""
        import_modules_of(self._package)
        return {str(config.__struct_config__.tag): config for config in self._factories}

    def build(self, config: Options, *arguments: Any) -> T:
        return self._factories[type(config)](config, *arguments)
