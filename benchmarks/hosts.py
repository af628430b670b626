"""edgerun inside other programs, beside `Model.run` and LiteRT's own kernels. It needs a C compiler.

python -m benchmarks.hosts [--threads N] [--gpu] [--frigate TYPE] MODEL...

Times are medians in milliseconds, from NumPy in to NumPy out. Frigate's is a whole request, with decoding.
"""

import argparse
import ctypes
import json
import statistics
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import zmq
from ai_edge_litert.interpreter import Interpreter, load_delegate

import edgerun
from benchmarks.latency import Run, take_turns, through_interpreter
from edgerun.network.samples import sample_inputs
from tests.support.command import command


def edgerun_command(*arguments: object) -> None:
    subprocess.run(command(*arguments), check=True, stdout=subprocess.DEVNULL)


def through_delegate(path: Path, library: Path, backend: str, threads: int) -> Run:
    delegate = load_delegate(str(library), {"backends": f"{backend},CpuAcc", "number-of-threads": threads})
    return through_interpreter(Interpreter(str(path), experimental_delegates=[delegate]))


def through_c(path: Path, model: edgerun.Model, folder: Path) -> Run:
    library = folder / f"{path.stem}.so"
    edgerun_command("compile", path, "-o", folder / "model.o")
    subprocess.run(["cc", "-shared", folder / "model.o", "-o", library], check=True)
    arena_bytes = int((folder / "model.h").read_text().split("ARENA_BYTES")[1].split()[0])
    memory = np.zeros(arena_bytes + 64, np.uint8)
    arena = memory[-memory.ctypes.data % 64 :]
    outputs = [np.empty(spec.shape, spec.dtype) for spec in model.outputs]
    run = ctypes.CDLL(str(library)).model_run
    return lambda arrays: run(*(ctypes.c_void_p(array.ctypes.data) for array in (arena, *arrays, *outputs)))


def through_frigate(path: Path, model_type: str, threads: int, folder: Path, stack: ExitStack) -> Run:
    endpoint = f"ipc://{folder}/{path.stem}"
    serve = command("--log-level", "warning", "serve", "--frigate", endpoint, "--threads", threads)
    server = stack.enter_context(subprocess.Popen(serve, stdout=subprocess.DEVNULL))
    stack.callback(server.terminate)
    client = stack.enter_context(zmq.Context.instance().socket(zmq.REQ))
    client.connect(endpoint)

    def ask(header: dict[str, object], data: bytes) -> bytes:
        client.send_multipart([json.dumps(header).encode(), data])
        [reply] = client.recv_multipart()  # A refusal has two frames.
        return reply

    ask({"model_data": True, "model_name": path.name}, path.read_bytes())
    return lambda arrays: ask(
        {"shape": arrays[0].shape, "dtype": arrays[0].dtype.name, "model_type": model_type}, arrays[0].tobytes()
    )


def measure(path: Path, args: argparse.Namespace, folder: Path) -> dict[str, float]:
    backend = "GpuAcc" if args.gpu else "CpuAcc"
    model = edgerun.load(path, backends=[backend, "CpuAcc"], threads=args.threads)
    inputs = sample_inputs(model._plan.graph)[: len(model.inputs)]
    through_delegate(path, folder / "delegate.so", backend, args.threads)  # Fills the cache.
    start = time.perf_counter()
    delegate = through_delegate(path, folder / "delegate.so", backend, args.threads)
    warm_start = 1e3 * (time.perf_counter() - start)
    if not all(map(np.array_equal, delegate(inputs), model.run(inputs))):
        print(f"{path.stem}: the delegate's answers are not Model.run's")

    runs = {"Model.run": model.run, "delegate": delegate}
    runs["LiteRT"] = through_interpreter(Interpreter(str(path), num_threads=args.threads))
    if args.threads == 1 and not args.gpu:
        runs["C"] = through_c(path, model, folder)
    with ExitStack() as stack:
        if args.frigate:
            runs["Frigate"] = through_frigate(path, args.frigate, args.threads, folder, stack)
        return take_turns(runs, inputs) | {"delegate's start": warm_start}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--gpu", action="store_true")
    parser.add_argument("--frigate", choices=["ssd", "yolox", "yologeneric"])
    args = parser.parse_args()
    gains = []
    with tempfile.TemporaryDirectory() as folder:
        edgerun_command("delegate", "-o", Path(folder, "delegate.so"))
        for path in args.models:
            times = measure(path, args, Path(folder))
            gains.append(times["LiteRT"] / times["delegate"])
            listed = "  ".join(f"{name} {milliseconds:.3f}" for name, milliseconds in times.items())
            print(f"{path.stem:42} {listed}  ({times['delegate'] / times['Model.run']:.2f} of Model.run)", flush=True)
    print(f"with the delegate, LiteRT is {statistics.geometric_mean(gains):.2f} times as fast, as a geometric mean")


if __name__ == "__main__":
    main()
