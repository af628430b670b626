"""What ExecuteNetwork does: load a model, run it some times, and print, write and compare the outputs."""

import logging
import re
import tempfile
import time
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import numpy as np

from edgerun.backends.litert import runtime
from edgerun.compat.armnn.binding import Binding
from edgerun.compat.armnn.capture import Capture
from edgerun.compat.armnn.flags import Flags
from edgerun.compat.armnn.observed import Observed, review
from edgerun.compat.armnn.tensor_files import console_line, write_tensor
from edgerun.cores import available_cores
from edgerun.errors import ConfigError, DeadlineExceeded
from edgerun.graph import Array
from edgerun.model import load
from edgerun.network.content import blaming, read_file, unpack
from edgerun.network.model_file import open_model, read_declarations

log = logging.getLogger("edgerun")

_DEFAULT_PERIOD = 1000  # Microseconds between samples of the counters.
_BATCH = 256  # Inferences whose outputs may wait to be printed.
Run = Callable[[Sequence[Array]], Sequence[Array]]
Timed = tuple[Sequence[Array], float]  # An inference's outputs and its seconds.


class Execution:
    """Everything that can be wrong with the files and flags is found here, before anything is written."""

    def __init__(self, flags: Flags) -> None:
        self._flags = flags
        self._settings = flags.settings()
        with blaming(flags.model_path):
            self._binding = Binding(flags, read_declarations(unpack(read_file(Path(flags.model_path)))[0]))
        self._options = self._settings.options(input_shapes=self._binding.input_shapes())
        self._model_file = open_model(flags.model_path, self._options)
        self._inputs = self._binding.read_inputs(self._model_file.interface)
        self._expected = self._binding.read_expected(self._model_file.interface)
        self._count = flags.iterations or len(self._inputs)
        if self._count < len(self._inputs):
            log.warning("%d sets of inputs were given, but only %d iterations", len(self._inputs), self._count)
        self._peers = self._open_peers()
        self._capture: Capture | None = None

    def run(self) -> None:
        flags = self._flags
        slowest = 0.0
        with ExitStack() as stack:
            if flags.outgoing_capture_file is not None:
                period = (flags.counter_capture_period or _DEFAULT_PERIOD) / 1e6
                self._capture = Capture(flags.outgoing_capture_file, period, flags.timeline_profiling)
                stack.callback(self._capture.close)
            in_litert = flags.tflite_executor == "tflite"
            inferences = self._in_litert if in_litert else self._in_engine if flags.uses_engine else self._directly
            for iteration, (results, seconds) in enumerate(stack.enter_context(closing(inferences()))):
                self._report(iteration, results)
                log.info("Inference time: %.2f ms", 1e3 * seconds)
                slowest = max(slowest, 1e3 * seconds)
        if 0 < flags.threshold_time < slowest:
            raise DeadlineExceeded(
                f"an inference took {slowest:.2f} ms, past the threshold of {flags.threshold_time:g} ms"
            )

    def _feed(self, iteration: int) -> list[Array]:
        return self._inputs[iteration % len(self._inputs)]

    def _timed(self, run: Run, iteration: int) -> Timed:
        start = time.perf_counter()
        results = run(self._feed(iteration))
        seconds = time.perf_counter() - start
        if self._capture is not None:
            self._capture.inference(start, seconds)
        return results, seconds

    def _in_litert(self) -> Generator[Timed, None, None]:
        yield from map(partial(self._timed, self._litert()), range(self._count))

    def _in_engine(self) -> Generator[Timed, None, None]:
        from edgerun.engine.threaded import start_engine  # Only now is trio needed.

        review(self._model_file, self._settings)
        size = self._flags.thread_pool_size or available_cores()
        with start_engine(workers={"CpuAcc": size, "CpuRef": size}) as engine:
            network = engine.load(self._model_file)
            # Requests that share a state must keep their order.
            callers = 1 if self._model_file.graph.state else size
            log.info("%d workers run up to %d inferences at once", size, callers)
            infer = partial(self._timed, lambda inputs: network.submit(inputs).result())
            with ThreadPoolExecutor(callers) as pool:
                for first in range(0, self._count, _BATCH):
                    yield from pool.map(infer, range(first, min(first + _BATCH, self._count)))

    def _directly(self) -> Generator[Timed, None, None]:
        flags = self._flags
        loaded = Observed(self._model_file, self._settings)
        in_place = flags.reuse_buffers or flags.import_inputs_if_aligned
        buffers = [loaded.input_buffer(i) for i in range(len(loaded.inputs))] if in_place else []
        folder = (
            tempfile.mkdtemp(prefix="ArmNNIntermediateLayerOutputs-")
            if flags.print_intermediate_layers_to_file
            else None
        )
        for iteration in range(self._count):
            for buffer, array in zip(buffers, self._feed(iteration), strict=False):
                buffer.array[...] = array
            start = time.perf_counter()
            results = loaded.run_observed(buffers or self._feed(iteration))
            if self._capture is not None:
                self._capture.inference(start, loaded.seconds, loaded.profiler.latest() if loaded.profiler else ())
            for number, (_, x, array) in enumerate(loaded.intermediates if folder else ()):
                name = re.sub(r"[^A-Za-z0-9]+", "_", x.name)[-80:]
                write_tensor(f"{folder}/{iteration}_{number:04}_{name}.npy", x.name, array)
            yield results, loaded.seconds
        if folder is not None:
            log.info("The intermediate tensors are in %s", folder)
        if flags.event_based_profiling and loaded.profiler is not None:
            print(loaded.profiler.report())

    def _litert(self) -> Run:
        if self._model_file.subgraph:
            raise ConfigError("-x: LiteRT can be asked only for subgraph 0")
        shapes = [spec.shape for spec in self._model_file.interface.inputs]
        with blaming(self._model_file.name):
            return partial(
                runtime.run, runtime.open_interpreter(self._model_file.data, self._options.threads or 1, (), shapes)
            )

    def _open_peers(self) -> dict[str, Run]:
        peers = {"LiteRT": self._litert()} if self._flags.compare_with_tflite else {}
        if backends := self._flags.compare_output_with_backend:
            shared = {
                name: getattr(self._options, name)
                for name in ("input_shapes", "subgraph", "backend_path", "parse_unsupported")
            }
            peers[",".join(backends)] = load(self._flags.model_path, backends=backends, **shared).run
        return peers

    def _report(self, iteration: int, results: Sequence[Array]) -> None:
        binding = self._binding
        interface = self._model_file.interface
        names = [interface.outputs[i].name for i in binding.outputs]
        arrays = binding.present(interface, results)
        for name, array in zip(names, arrays, strict=True):
            print(f"{name}: " if self._flags.do_not_print_output else console_line(name, array))
        if binding.output_files:
            for path, name, array in zip(
                binding.output_files[iteration % len(binding.output_files)], names, arrays, strict=True
            ):
                write_tensor(path, name, array)
        others = {peer: binding.present(interface, run(self._feed(iteration))) for peer, run in self._peers.items()}
        if self._expected:
            others["the files"] = self._expected[iteration % len(self._expected)]
        for peer, theirs in others.items():
            for name, a, b in zip(names, arrays, theirs, strict=True):
                errors = np.abs(a.astype(np.complex128) - b) if a.size else np.zeros(1)
                print(f"Error of {name} against {peer}: RMS {np.sqrt(np.mean(errors**2)):g}, largest {errors.max():g}")
