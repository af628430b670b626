"""Kinds of step, sink and decoder, each defined in a module of its own package and found there."""

import importlib
import operator
import pkgutil
from collections.abc import Callable
from functools import reduce
from typing import Any, Generic, TypeVar

from edgerun.options import Options

T = TypeVar("T")
Factory = TypeVar("Factory", bound=Callable[..., Any])


class Registry(Generic[T]):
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
        """The type of any of the registered structs."""
        for module in pkgutil.iter_modules(importlib.import_module(self._package).__path__):
            importlib.import_module(f"{self._package}.{module.name}")
        return reduce(operator.or_, self._factories)

    def build(self, config: Options, *arguments: Any) -> T:
        return self._factories[type(config)](config, *arguments)
