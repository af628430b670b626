"""ExecuteNetwork's flags once parsed: which may go together, and what they mean in edgerun's terms."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edgerun.backends import COMPILERS, default_backends
from edgerun.compat.armnn.settings import Settings
from edgerun.errors import ConfigError
from edgerun.graph import Shape

Words = tuple[str, ...]
_FORMATS = ("tflite-binary", "onnx-binary")  # A file itself tells which of them it is.
_OTHER_FORMATS = "Arm NN's own, Caffe and TensorFlow models, and ONNX as text, have to be converted first"
_FILE_USERS = {
    "gpu_tuning_file": ("--tuning-path", ("GpuAcc",)),
    "gpu_mlgo_file": ("--MLGOTuningFilePath", ("GpuAcc",)),
    "cached_network": ("--cached-network-filepath", COMPILERS),
}


@dataclass(frozen=True, kw_only=True)
class Flags:
    """Named as the long flags are. `model` holds those that are simply model options."""

    model: dict[str, Any]
    model_path: str
    model_format: str
    input_name: Words
    output_name: Words
    input_tensor_data: Words
    input_tensor_shape: tuple[Shape, ...]
    input_type: Words
    output_type: Words
    quantize_input: bool
    dequantize_output: bool
    write_outputs_to_file: Words
    do_not_print_output: bool
    iterations: int | None
    threshold_time: float
    thread_pool_size: int
    concurrent: bool
    infer_output_shape: bool
    allow_expanded_dims: bool
    print_intermediate_layers: bool
    print_intermediate_layers_to_file: bool
    visualize_optimized_model: bool
    armnn_tflite_delegate: bool
    tflite_executor: str | None
    compare_with_tflite: bool
    compare_output_with_backend: Words
    compare_output: Words
    save_cached_network: bool
    reuse_buffers: bool
    import_inputs_if_aligned: bool
    event_based_profiling: bool
    enable_external_profiling: bool
    timeline_profiling: bool
    file_only_external_profiling: bool
    outgoing_capture_file: str | None
    incoming_capture_file: str | None
    counter_capture_period: int | None
    file_format: str | None

    def __post_init__(self) -> None:
        if self.model_format not in _FORMATS:
            raise ConfigError(f"-f {self.model_format}: only {' and '.join(_FORMATS)} can be read; {_OTHER_FORMATS}")
        if self.armnn_tflite_delegate and self.tflite_executor not in (None, "delegate"):
            raise ConfigError(f"-D asks for the delegate executor, but -T asks for {self.tflite_executor}")
        if self.model.get("gpu_tuning_level") and "gpu_tuning_file" not in self.model:
            raise ConfigError("--tuning-level needs a --tuning-path to keep what it finds")
        self._check_backends()
        self._check_capture()
        if os.path.realpath(self.model_path) in map(os.path.realpath, self._written):
            raise ConfigError(f"{self.model_path} is the model, and cannot be written to")
        direct = ["print_intermediate_layers", "print_intermediate_layers_to_file", "event_based_profiling"]
        direct += ["reuse_buffers", "import_inputs_if_aligned"]
        if self.uses_engine:
            self._refuse(direct, "works on one inference at a time, so not with -n or -P")
        if self.tflite_executor == "tflite":
            ours = [*direct, "concurrent", "thread_pool_size", "visualize_optimized_model", "timeline_profiling"]
            self._refuse(ours, "is about edgerun's own backends, which -T tflite does not use")
            if others := sorted(self.model.keys() - {"threads", "backends"}):
                raise ConfigError(f"-T tflite runs the file in LiteRT as it is, so it cannot honour {others[0]}")

    @property
    def _written(self) -> list[str]:
        return [*self.write_outputs_to_file, *filter(None, [self.outgoing_capture_file])]

    def _check_backends(self) -> None:
        """A file that no listed backend reads or writes."""
        for option, (flag, users) in _FILE_USERS.items():
            if option in self.model and set(users).isdisjoint(self.model.get("backends") or default_backends()):
                raise ConfigError(f"{flag} is for {' and '.join(users)}, which this run does not use; see -c")

    def _check_capture(self) -> None:
        self._refuse(["incoming_capture_file"], "would hold Streamline's requests, and edgerun takes none")
        if self.file_format not in (None, "json"):
            raise ConfigError(f"--file-format {self.file_format}: the capture is a Perfetto trace, so it is json")
        if not self.enable_external_profiling:
            names = ("timeline_profiling", "file_only_external_profiling", "outgoing_capture_file")
            self._refuse([*names, "counter_capture_period", "file_format"], "needs -a (--enable-external-profiling)")
        elif self.outgoing_capture_file is None:
            raise ConfigError("-a needs -j (--outgoing-capture-file): edgerun cannot connect to Streamline")

    def _refuse(self, names: list[str], reason: str) -> None:
        for name in names:
            if getattr(self, name):
                raise ConfigError(f"--{name.replace('_', '-')} {reason}")

    @property
    def uses_engine(self) -> bool:
        return self.concurrent or self.thread_pool_size > 0

    def settings(self) -> Settings:
        return Settings(
            self.model,
            fallback=self.armnn_tflite_delegate or self.tflite_executor in ("delegate", "tflite"),
            save_cached_network=self.save_cached_network,
            infer_output_shape=self.infer_output_shape,
            allow_expanded_dims=self.allow_expanded_dims,
            keep_intermediates=self.print_intermediate_layers_to_file,
            print_intermediates=self.print_intermediate_layers,
            profile=self.event_based_profiling or (self.timeline_profiling and not self.uses_engine),
            dot_file=str(Path(self.model_path).with_suffix(".dot")) if self.visualize_optimized_model else None,
        )
