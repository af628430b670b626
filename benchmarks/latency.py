"""One request at a time, beside LiteRT or ONNX Runtime and (if it is installed) OpenVINO, NumPy in and NumPy out.

python -m benchmarks.latency [MODEL ...]: by default MediaPipe's models. A name such as yolo:int8 or resnet:float32 is
a network of that shape with random weights.
"""

import argparse
import importlib.util
import multiprocessing
import os
import statistics
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import NamedTemporaryFile

from ai_edge_litert.interpreter import Interpreter

import edgerun
from edgerun import compat
from edgerun.formats import format_of
from edgerun.graph import Array
from edgerun.network.samples import sample_inputs
from tests.support import networks

MEDIAPIPE = Path(__file__).parent.parent / "assets/mediapipe/modules"
ROUNDS, ROUND_SECONDS, PAUSE_SECONDS = 10, 0.05, 0.03
Run = Callable[[Sequence[Array]], object]


def read(name: str) -> bytes:
    shape, colon, dtype = name.partition(":")
    return getattr(networks, shape)(dtype)[0] if colon else Path(name).read_bytes()


def through_interpreter(interpreter: Interpreter) -> Run:
    interpreter.allocate_tensors()
    inputs, outputs = (
        [d["index"] for d in ds] for ds in (interpreter.get_input_details(), interpreter.get_output_details())
    )

    def run(arrays: Sequence[Array]) -> object:
        for index, array in zip(inputs, arrays, strict=False):
            interpreter.set_tensor(index, array)
        interpreter.invoke()
        return [interpreter.get_tensor(index) for index in outputs]

    return run


def through_onnx_runtime(data: bytes, threads: int) -> Run:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3  # Errors alone.
    options.add_session_config_entry("session.x64quantprecision", "1")  # Or its int8 sums saturate without VNNI.
    session = onnxruntime.InferenceSession(data, options)
    names = [spec.name for spec in session.get_inputs()]
    return lambda arrays: session.run(None, dict(zip(names, arrays, strict=True)))


def through_openvino(data: bytes, inputs: Sequence[Array], threads: int) -> Run:
    import openvino

    core = openvino.Core()
    with NamedTemporaryFile(suffix=format_of(data).suffix) as file:
        Path(file.name).write_bytes(data)
        model = core.read_model(file.name)
        model.reshape({i: list(x.shape) for i, x in enumerate(inputs)})
        hints = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32", "ENABLE_CPU_PINNING": False}
        request = core.compile_model(model, "CPU", hints).create_infer_request()
    return lambda arrays: request.infer(list(arrays), share_inputs=True).to_tuple()


def take_turns(runs: dict[str, Run], inputs: Sequence[Array], haste: float = 1) -> dict[str, float]:
    """Median milliseconds. Short rounds let a noisy machine slow every engine alike."""
    times: dict[str, list[float]] = {name: [] for name in runs}
    for _ in range(ROUNDS):
        for name, run in runs.items():
            time.sleep(PAUSE_SECONDS / haste)  # For the last engine's threads to stop spinning.
            run(inputs)
            end = time.perf_counter() + ROUND_SECONDS / haste
            while (start := time.perf_counter()) < end:
                run(inputs)
                times[name].append(time.perf_counter() - start)
    return {name: 1e3 * statistics.median(found) for name, found in times.items()}


def measure(name: str, args: argparse.Namespace, with_openvino: bool) -> dict[str, float]:
    data, options = read(name), {"threads": args.threads, "cpu_target": args.cpu_target}
    if args.input_shapes:
        options["input_shapes"] = [list(map(int, shape.split(","))) for shape in args.input_shapes.split(":")]
    model = edgerun.load(data, backends=[args.backend, "CpuAcc", "CpuRef"], **options)
    inputs = sample_inputs(model._plan.graph)[: len(model.inputs)]
    runs: dict[str, Run] = {"edgerun": model.run}
    if not format_of(data).runs_in_litert:
        runs["ONNX Runtime"] = through_onnx_runtime(data, args.threads)
    else:
        runs["LiteRT"] = through_interpreter(Interpreter(model_content=data, num_threads=args.threads))
    if with_openvino:
        runs["OpenVINO"] = through_openvino(data, inputs, args.threads)
    if args.stand_in:
        runs["stand-in"] = through_interpreter(compat.Interpreter(model_content=data, num_threads=args.threads))
    return take_turns(runs, inputs)


def measure_apart(name: str, args: argparse.Namespace) -> dict[str, float]:
    """In a process of its own, since OpenVINO crashes on some models."""

    def attempt(with_openvino: bool) -> dict[str, float]:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            return pool.submit(measure, name, args, with_openvino).result()

    try:
        return attempt(args.backend == "CpuAcc" and importlib.util.find_spec("openvino") is not None)
    except RuntimeError:
        return attempt(False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=sorted(map(str, MEDIAPIPE.rglob("*.tflite"))))
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--backend", default="CpuAcc")
    parser.add_argument("--cpu-target")
    parser.add_argument("--input-shapes", metavar="1,3,48,320:1,4", help="for a model with open dimensions")
    parser.add_argument("--stand-in", action="store_true", help="also time edgerun.compat.Interpreter")
    args = parser.parse_args()
    os.environ["POCL_MAX_PTHREAD_COUNT"] = os.environ["POCL_CPU_MAX_CU_COUNT"] = str(args.threads)
    to_usual, to_best = [], []
    for name in args.models:
        ms = measure_apart(name, args)
        ours = ms.pop("edgerun")
        usual = ms.get("LiteRT") or ms["ONNX Runtime"]
        to_usual.append(usual / ours)
        to_best.append(min(usual, ms.get("OpenVINO", usual)) / ours)
        others = "  ".join(f"{peer} {value:8.3f} ({value / ours:.2f}x)" for peer, value in ms.items())
        print(f"{Path(name).stem:42} edgerun {ours:8.3f} ms  {others}", flush=True)
    mean, best = statistics.geometric_mean(to_usual), statistics.geometric_mean(to_best)
    print(f"geometric mean: {mean:.2f}x the usual runtime (least {min(to_usual):.2f}x), {best:.2f}x the faster peer")


if __name__ == "__main__":
    main()
