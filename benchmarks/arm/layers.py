"""Each layer's modelled cycles on an Arm core, beside the cycles that its multiplications alone would take.

    python -m benchmarks.arm.layers MODEL [--core cortex-a72] [--option fp16] [--picture FILE] [--listing LAYER]

The limit is that of a direct convolution, so a layer that uses Winograd's algorithm may pass it.

This is a model and no measurement: it knows the core's pipeline, and nothing of its caches or branches. It needs gcc,
Debian's qemu-user and llvm-19, and `make .qemu/ready`. The model must compile to one stage.
"""

import argparse
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from PIL import Image

from benchmarks.arm import replay
from benchmarks.latency import read
from edgerun.backends.cpu_acc.compiler import place_layers
from edgerun.backends.cpu_acc.settings import Settings
from edgerun.bundling import compile_bundle
from edgerun.codegen.targets import TARGETS
from edgerun.codegen.values import BF16
from edgerun.graph import FLOAT16, FLOAT32
from edgerun.lowering.layers import Conv, Depthwise
from edgerun.network.bundle import encode_bundle
from edgerun.network.model_file import ModelFile, open_model
from edgerun.options import ModelOptions, from_keywords
from edgerun.tasks.processing import usual_task_network


class Core(NamedTuple):
    emulated_as: str
    pipeline: str  # llvm-mca's nearest model.
    # Multiply-adds in a cycle, by that model, with the best instruction that the core has.
    float_products: int
    half_products: int
    byte_products: int


CORES = {
    "cortex-a72": Core("cortex-a72", "cortex-a72", 4, 4, 8),
    "cortex-a76": Core("cortex-a76", "neoverse-n1", 8, 16, 32),
    "cortex-a720": Core("max,sve=off,sme=off", "neoverse-n2", 8, 16, 64),
}


def limit(layer, core: Core) -> float:
    """Return the cycles of a layer's multiply-adds at the core's best rate, or 0 for a layer that is no filter."""
    if not isinstance(layer, Conv | Depthwise):
        return 0
    products = layer.output.type.size * layer.weights.size / layer.output.shape[-1]
    rates = {FLOAT32: core.float_products, FLOAT16: core.half_products, BF16: core.byte_products / 2}
    return products / rates.get(layer.x.dtype, core.byte_products)


def input_for(bundle: Path, picture: str | None) -> Path | None:
    """Save the picture as an array, since the guest can decode none."""
    if picture is None:
        return None
    np.save(bundle.with_suffix(".npy"), np.asarray(Image.open(picture).convert("RGB")))
    return bundle.with_suffix(".npy")


def argument_parser(description: str, cores: Iterable[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("--core", choices=cores, default="cortex-a76")
    parser.add_argument("--option", action="append", choices=["fp16", "bf16", "fast_math"], default=[])
    parser.add_argument("--input-shape", type=lambda text: tuple(map(int, text.split(","))), metavar="1,384,640,3")
    parser.add_argument("--picture", help="run the model as a task does, on this picture")
    parser.add_argument("--top", type=int, default=20, help="how many rows to show, the largest loss first")
    return parser


def open_and_trace(arguments: argparse.Namespace) -> tuple[ModelFile, list[np.ndarray]]:
    """Return the model as it is run, and the instruction words that each of its layers executes."""
    options = dict.fromkeys(arguments.option, True)
    if arguments.input_shape:
        options["input_shapes"] = [arguments.input_shape]
    model = open_model(read(arguments.model), from_keywords(ModelOptions, options))
    with TemporaryDirectory() as folder:
        bundle = Path(folder, "model.edge")
        bundle.write_bytes(encode_bundle(compile_bundle(model, [TARGETS[arguments.core]])))
        executed = replay.trace(bundle, CORES[arguments.core].emulated_as, input_for(bundle, arguments.picture))
    return usual_task_network(model) if arguments.picture else model, list(executed.values())


def main() -> None:
    parser = argument_parser(__doc__, CORES)
    parser.add_argument("--listing", type=int, metavar="LAYER", help="print some instructions of this layer instead")
    arguments = parser.parse_args()
    core = CORES[arguments.core]
    network, executed = open_and_trace(arguments)
    layers = place_layers(network.graph, Settings.of(network.options, TARGETS[arguments.core])).layers
    if arguments.listing is not None:
        words = executed[arguments.listing]
        middle = words[len(words) // 2 :][: replay.WINDOW]
        print("\n".join(map(replay.disassemble(middle).get, middle.tolist())))
        return

    cycles = replay.cycles(executed, core.pipeline)
    limits = [limit(layer, core) for layer in layers]

    def show(label: str, numbers: list[int]) -> None:
        spent = sum(cycles[i] for i in numbers)
        least = sum(limits[i] for i in numbers)
        instructions = sum(len(executed[i]) for i in numbers)
        print(f"{spent / 1e3:9.0f} {least / 1e3:9.0f} {least / spent:6.0%} {instructions / spent:5.2f}  {label}")

    print("  kcycles     limit  share   IPC  layer")
    for i in sorted(range(len(layers)), key=lambda i: limits[i] - cycles[i])[: arguments.top]:
        show(f"{i:3} {layers[i].description}", [i])
    for kind in dict.fromkeys(map(type, layers)):
        show(f"all of kind {kind.__name__}", [i for i, layer in enumerate(layers) if type(layer) is kind])
    show("the whole model", list(range(len(layers))))


if __name__ == "__main__":
    main()
