"""What Arm NN's command line and its delegate can both ask for."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from edgerun.backends import default_backends
from edgerun.backends.litert.runtime import is_installed
from edgerun.errors import ConfigError
from edgerun.options import ModelOptions, from_keywords


@dataclass(frozen=True)
class Settings:
    model: dict[str, Any] = field(default_factory=dict)  # Model options, as keywords.
    fallback: bool = False  # Whether what the listed backends decline goes to CpuRef and then to LiteRT.
    save_cached_network: bool = False
    infer_output_shape: bool = False
    allow_expanded_dims: bool = False
    keep_intermediates: bool = False
    print_intermediates: bool = False
    profile: bool = False
    dot_file: str | None = None

    def __post_init__(self) -> None:
        path = self.model.get("cached_network")
        if self.save_cached_network and path is None:
            raise ConfigError("save-cached-network needs a cached-network-filepath to save to")
        if not self.save_cached_network and path is not None and not Path(path).is_file():
            raise ConfigError(f"cached-network-filepath: there is no file {path}; add save-cached-network to make it")

    def options(self, **more: Any) -> ModelOptions:
        keywords = self.model | more
        if self.fallback:
            listed = keywords.get("backends") or default_backends()
            keywords["backends"] = [*listed, "CpuRef", *["LiteRt"] * is_installed()]
        return from_keywords(ModelOptions, keywords)
