"""A detector from picture to objects, beside other runtimes on the network alone. One thread each.

    python -m benchmarks.detectors CLIP FILE... --tasks MODEL...

Each FILE runs on LiteRT or ONNX Runtime, and on OpenVINO if that is installed. Each MODEL, which may be a bundle, runs
as an edgerun task on frames of CLIP. The peers are spared the preparing of the picture and the decoding.
"""

import argparse
import importlib.util
import itertools
from pathlib import Path

import av
from ai_edge_litert.interpreter import Interpreter

import edgerun
from benchmarks.latency import take_turns, through_interpreter, through_onnx_runtime, through_openvino
from edgerun.formats import format_of
from edgerun.network.samples import sample_inputs

FRAMES = 20
FRAME_STEP = 5


def peers_of(path: Path) -> dict:
    data = path.read_bytes()
    inputs = sample_inputs(edgerun.load(data, backends=["CpuRef"])._plan.graph)
    if format_of(data).runs_in_litert:
        runs = {"LiteRT": through_interpreter(Interpreter(model_content=data, num_threads=1))}
    else:
        runs = {"ONNX Runtime": through_onnx_runtime(data, threads=1)}
    if importlib.util.find_spec("openvino") is not None:
        try:
            runs["OpenVINO"] = through_openvino(data, inputs, threads=1)
        except RuntimeError:
            print(f"OpenVINO cannot load {path.name}")
    return {f"{peer} on {path.name}": lambda _, run=run: run(inputs) for peer, run in runs.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clip")
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--tasks", nargs="+", type=Path, required=True)
    arguments = parser.parse_args()
    with av.open(arguments.clip) as clip:
        frames = itertools.islice(clip.decode(video=0), 0, FRAMES * FRAME_STEP, FRAME_STEP)
        pictures = itertools.cycle([frame.to_ndarray(format="rgb24") for frame in frames])
    runs = {name: run for path in arguments.files for name, run in peers_of(path).items()}
    for path in arguments.tasks:
        task = edgerun.load_task(path, threads=1, backends=["CpuAcc"])
        runs[f"edgerun on {path.name}"] = lambda _, task=task: task(next(pictures))
    for name, milliseconds in take_turns(runs, ()).items():
        print(f"{milliseconds:8.1f} ms  {name}")


if __name__ == "__main__":
    main()
