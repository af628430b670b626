"""Each family of operators alone, small and large, beside ONNX Runtime. One thread, and the worst first.

    python -m benchmarks.operators [NAME...]

A lone operator must convert between the file's layout and edgerun's, which in a network is done once for many.
"""

import argparse
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

import edgerun
from benchmarks.latency import take_turns, through_onnx_runtime
from edgerun.graph import Array

SCALES = {"small": 1, "large": 4}  # By which the sides of an image, or the lengths of a sequence, are multiplied.
HASTE = 10  # Its rounds are this many times shorter than a model's.
OPSET = 23
random = np.random.default_rng(0)


class Weights(NamedTuple):
    """An input that is a constant."""

    array: Array


def floats(*shape: int) -> Array:
    return random.uniform(0.1, 1, shape).astype(np.float32)


def weights(*shape: int) -> Weights:
    return Weights(floats(*shape) - 0.5)


def numbers(*values: int) -> Weights:
    return Weights(np.array(values, np.int64))


def integers(*shape: int, dtype: type = np.uint8) -> Array:
    return random.integers(0, 100, shape).astype(dtype)


def node(name: str, *inputs: Array | Weights | None, outputs: int = 1, **attributes: Any) -> tuple[bytes, list[Array]]:
    """Return a model of one node, and its inputs."""
    names = ["" if x is None else f"x{i}" for i, x in enumerate(inputs)]
    given = {name: x for name, x in zip(names, inputs, strict=True) if isinstance(x, np.ndarray)}
    constants = [
        numpy_helper.from_array(x.array, n) for n, x in zip(names, inputs, strict=True) if isinstance(x, Weights)
    ]
    infos = [
        helper.make_tensor_value_info(n, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape) for n, x in given.items()
    ]
    results = [f"y{i}" for i in range(outputs)]
    nodes = [helper.make_node(name, names, results, **attributes)]
    graph = helper.make_graph(nodes, name, infos, [helper.make_empty_tensor_value_info(y) for y in results], constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=10)
    return onnx.shape_inference.infer_shapes(model).SerializeToString(), list(given.values())


def cases(n: int) -> Iterator[tuple[str, Callable[[], tuple[bytes, list[Array]]]]]:
    side, length = 20 * n, 64 * n
    image, rows = floats(1, 64, side, side), floats(length, 384)
    signal, video = floats(1, 1, 4000 * n), floats(1, 16, 8, side // 2, side // 2)
    heads = floats(1, 6, length, 64)
    zero = Weights(np.array(3, np.uint8))
    one, two = [1] * 4, [2, 2]
    table: dict[str, Callable[[], tuple[bytes, list[Array]]]] = {
        "Conv 3x3": lambda: node("Conv", image, weights(64, 64, 3, 3), pads=one),
        "Conv 1x1": lambda: node("Conv", image, weights(64, 64, 1, 1)),
        "Conv depthwise": lambda: node("Conv", image, weights(64, 1, 3, 3), pads=one, group=64),
        "Conv grouped": lambda: node("Conv", image, weights(64, 16, 3, 3), pads=one, group=4),
        "Conv 1-D": lambda: node("Conv", floats(1, 64, 8 * length), weights(64, 64, 5), pads=two),
        "Conv 1-D, long": lambda: node("Conv", signal, weights(64, 1, 400), strides=[160]),
        "Conv 1-D, long, in 2-D": lambda: node("Conv", signal[None], weights(32, 1, 1, 251), pads=[0, 125, 0, 125]),
        "Conv 1-D, long, depthwise": lambda: node("Conv", floats(1, 64, 4 * length), weights(64, 1, 161), group=64),
        "Conv 3-D": lambda: node("Conv", video, weights(32, 16, 3, 3, 3), pads=[1] * 6),
        "Conv 3-D, depthwise": lambda: node("Conv", video, weights(16, 1, 3, 3, 3), pads=[1] * 6, group=16),
        "Conv, run-time weights": lambda: node("Conv", image, floats(32, 64, 3, 3), pads=one),
        "Conv depthwise, run-time weights": lambda: node("Conv", image, floats(64, 1, 5, 5), group=64),
        "ConvTranspose": lambda: node("ConvTranspose", image, weights(64, 32, 4, 4), strides=two, pads=one),
        "ConvTranspose depthwise": lambda: node(
            "ConvTranspose", image, weights(64, 1, 4, 4), strides=two, pads=one, group=64
        ),
        "ConvInteger": lambda: node(
            "ConvInteger", integers(*image.shape), Weights(integers(64, 64, 3, 3)), zero, pads=one
        ),
        "MatMul": lambda: node("MatMul", rows, weights(384, 384)),
        "MatMul, run-time": lambda: node("MatMul", heads, floats(1, 6, 64, length)),
        "MatMulInteger": lambda: node(
            "MatMulInteger", integers(length, 384), Weights(integers(384, 384, dtype=np.int8)), zero
        ),
        "DynamicQuantizeLinear": lambda: node("DynamicQuantizeLinear", rows, outputs=3),
        "Attention": lambda: node("Attention", heads, heads, heads),
        "LSTM": lambda: node(
            "LSTM", floats(10 * n, 1, 128), weights(1, 512, 128), weights(1, 512, 128), hidden_size=128
        ),
        "GRU": lambda: node("GRU", floats(10 * n, 1, 128), weights(1, 384, 128), weights(1, 384, 128), hidden_size=128),
        "MaxPool": lambda: node("MaxPool", image, kernel_shape=[3, 3], strides=two, pads=one),
        "MaxPool 2x2": lambda: node("MaxPool", image, kernel_shape=two, strides=two),
        "AveragePool": lambda: node("AveragePool", image, kernel_shape=[3, 3], pads=one),
        "MaxPool 3-D": lambda: node("MaxPool", video, kernel_shape=[2] * 3, strides=[2] * 3),
        "GlobalAveragePool": lambda: node("GlobalAveragePool", image),
        "Resize nearest": lambda: node("Resize", image, None, Weights(np.float32([1, 1, 2, 2]))),
        "Resize linear": lambda: node("Resize", image, None, Weights(np.float32([1, 1, 2, 2])), mode="linear"),
        "GridSample": lambda: node("GridSample", floats(8, 16, side, side), floats(8, 75 * n, 4, 2)),
        "Softmax": lambda: node("Softmax", rows),
        "LayerNormalization": lambda: node("LayerNormalization", rows, weights(384), weights(384)),
        "InstanceNormalization": lambda: node("InstanceNormalization", image, weights(64), weights(64)),
        "LRN": lambda: node("LRN", image, size=5),
        "Add": lambda: node("Add", image, image),
        "Sigmoid": lambda: node("Sigmoid", image),
        "Gelu": lambda: node("Gelu", image),
        "Log": lambda: node("Log", image),
        "Pow": lambda: node("Pow", image, Weights(np.array(0.3, np.float32))),
        "Cast from float16": lambda: node("Cast", image.astype(np.float16), to=onnx.TensorProto.FLOAT),
        "CumSum": lambda: node("CumSum", rows, Weights(np.array(1))),
        "CumSum of columns": lambda: node("CumSum", rows, Weights(np.array(0))),
        "ReduceMean": lambda: node("ReduceMean", image, numbers(1)),
        "ArgMax": lambda: node("ArgMax", rows, axis=1),
        "TopK": lambda: node("TopK", floats(1, 2000 * n), numbers(100), outputs=2),
        "Gather": lambda: node("Gather", rows, integers(length, dtype=np.int64) % length),
        "GatherElements": lambda: node("GatherElements", rows, integers(length, 96, dtype=np.int64), axis=1),
        "ScatterND": lambda: node("ScatterND", rows, np.arange(length // 2)[:, None], rows[: length // 2]),
        "Transpose": lambda: node("Transpose", image, perm=[0, 2, 3, 1]),
        "Concat": lambda: node("Concat", image, image, axis=1),
        "Pad": lambda: node("Pad", image, numbers(0, 0, 2, 2, 0, 0, 2, 2), mode="reflect"),
        "DepthToSpace": lambda: node("DepthToSpace", image, blocksize=2, mode="CRD"),
        "NonMaxSuppression": lambda: node(
            "NonMaxSuppression",
            floats(1, 250 * n, 4),
            floats(1, 80, 250 * n) ** 9,
            numbers(100),
            *[Weights(np.float32([x])) for x in (0.5, 0.98)],
        ),
    }
    yield from table.items()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", help="parts of the names of the cases to run")
    wanted = parser.parse_args().names or [""]
    rows = []
    for size, scale in SCALES.items():
        for name, build in cases(scale):
            if not any(part in name for part in wanted):
                continue
            model, inputs = build()
            ours = edgerun.load(model, threads=1, backends=["CpuAcc", "CpuRef"])
            theirs = through_onnx_runtime(model, threads=1)
            for got, want in zip(ours.run(inputs), theirs(inputs), strict=True):
                np.testing.assert_allclose(got, want, atol=1e-3 * np.abs(want).max(), err_msg=name)
            our_time, their_time = take_turns({"ours": ours.run, "theirs": theirs}, inputs, HASTE).values()
            backends = "" if {stage.backend for stage in ours.plan} == {"CpuAcc"} else ", partly on CpuRef"
            rows.append((their_time / our_time, f"{name}, {size}{backends}", our_time, their_time))
    print("| Operator | edgerun, ms | ONNX Runtime, ms | Times as fast |")
    for gain, name, our_time, their_time in sorted(rows):
        print(f"| {name} | {our_time:.3f} | {their_time:.3f} | {gain:.2f} |")


if __name__ == "__main__":
    main()
