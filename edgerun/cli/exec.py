"""edgerun exec"""

import logging
import re
from collections.abc import Callable
from typing import Any

import click

from edgerun.compat.armnn.execution import Execution
from edgerun.compat.armnn.flags import Flags
from edgerun.options import ModelOptions


def _words(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(word.strip() for value in values for word in value.split(",") if word.strip())


def _shapes(context: click.Context, parameter: click.Parameter, text: str | None) -> tuple[tuple[int, ...], ...]:
    if text is not None and not re.fullmatch(r"\s*[0-9]{1,9}\s*([,:]\s*[0-9]{1,9}\s*)*", text):
        raise click.BadParameter("put , between dimensions and : between tensors, as in 1,224,224,3:1,4")
    return tuple(tuple(map(int, shape.split(","))) for shape in text.split(":")) if text else ()


_LIST: dict[str, Any] = {"multiple": True, "callback": _words, "metavar": "A,B"}
_SWITCH: dict[str, Any] = {"is_flag": True}
_FILE: dict[str, Any] = {"metavar": "PATH"}

# A last word without dashes is the model option that the flag sets.
_FLAGS: tuple[tuple[str, dict[str, Any], str], ...] = (
    ("-c --compute backends", _LIST, "Backends in order of preference."),
    ("-m --model-path", {**_FILE, "required": True}, "The model."),
    ("-f --model-format", {"default": "tflite-binary"}, "tflite-binary or onnx-binary."),
    ("-i --input-name", _LIST, "The inputs, in the order of the other lists."),
    ("-o --output-name", _LIST, "The outputs, in the order of the other lists."),
    ("-d --input-tensor-data", _LIST, "A text or .npy file for each input; further sets are used in rotation."),
    ("-s --input-tensor-shape", {"callback": _shapes, "metavar": "1,8,8,3:1,4"}, "The inputs' shapes."),
    ("-y --input-type", _LIST, "float, int, qasymm8 or qasymms8; checked against the model."),
    ("-z --output-type", _LIST, "Likewise."),
    ("-q --quantize-input", _SWITCH, "The input files hold real numbers."),
    ("-l --dequantize-output", _SWITCH, "Print and write real numbers."),
    ("-w --write-outputs-to-file", _LIST, "A text or .npy file for each output; further sets are used in rotation."),
    ("-N --do-not-print-output", _SWITCH, "Print the outputs' names only."),
    ("-I --iterations", {"type": click.IntRange(1)}, "How many inferences; by default one for each set of inputs."),
    ("-r --threshold-time", {"type": click.FloatRange(0), "default": 0}, "Fail if one takes more milliseconds."),
    ("-P --thread-pool-size", {"type": click.IntRange(0, 64), "default": 0}, "Use the engine, with so many workers."),
    ("-n --concurrent", _SWITCH, "Use the engine."),
    ("-x --subgraph-number subgraph", {"type": click.IntRange(0)}, "The subgraph to run."),
    ("--infer-output-shape", _SWITCH, "Do not warn of outputs whose shapes differ from the declared ones."),
    ("--allow-expanded-dims", _SWITCH, "Shapes that differ only in dimensions of 1 count as equal."),
    ("--parse-unsupported", _SWITCH, "Keep unknown operators as stand-ins, to draw them or give them to a plug-in."),
    ("-p --print-intermediate-layers", _SWITCH, "Print every operator's output."),
    ("-F --print-intermediate-layers-to-file", _SWITCH, "Save every operator's output in a temporary folder."),
    ("-v --visualize-optimized-model", _SWITCH, "Write the graph as a .dot file beside the model."),
    ("-b --dynamic-backends-path backend_path", _FILE, "A folder of backend plug-ins."),
    ("-D --armnn-tflite-delegate", _SWITCH, "The same as -T delegate."),
    (
        "-T --tflite-executor",
        {"type": click.Choice(["parser", "delegate", "tflite"])},
        "LiteRT runs none, the rest or all.",
    ),
    ("-A --compare-with-tflite", _SWITCH, "Print the error against LiteRT."),
    ("-B --compare-output-with-backend", _LIST, "Print the error against other backends."),
    ("-C --compare-output", _LIST, "Print the error against files that -w wrote."),
    ("--number-of-threads threads", {"type": click.IntRange(0, 64)}, "CpuAcc's threads; 0 chooses."),
    ("--enable-fast-math fast_math", _SWITCH, "Allow faster float algorithms that round differently."),
    ("--fp16-turbo-mode fp16", _SWITCH, "Use half precision where the backend can."),
    ("--bf16-turbo-mode bf16", _SWITCH, "Keep float weights as bfloat16 where the backend can."),
    ("--save-cached-network", _SWITCH, "Make the file of compiled code."),
    ("--cached-network-filepath cached_network", _FILE, "The file of compiled code."),
    ("--tuning-level gpu_tuning_level", {"type": click.IntRange(0, 3)}, "0 uses the tuning file; 1 to 3 add to it."),
    ("--tuning-path gpu_tuning_file", _FILE, "The GPU tuning file."),
    ("--MLGOTuningFilePath gpu_mlgo_file", _FILE, "Trees that choose the GPU's matrix-multiply tiles."),
    ("-R --reuse-buffers", _SWITCH, "Put the inputs in the same importable buffers each time."),
    ("--import-inputs-if-aligned", _SWITCH, "The same as -R."),
    ("-e --event-based-profiling", _SWITCH, "Print the profiler's JSON."),
    ("-a --enable-external-profiling", _SWITCH, "Write counters to the capture file, as a Perfetto trace."),
    ("--timeline-profiling", _SWITCH, "Add a timeline to it."),
    ("-g --file-only-external-profiling", _SWITCH, "Capture to a file, which is the only way here."),
    ("-j --outgoing-capture-file", _FILE, "The capture file."),
    ("-k --incoming-capture-file", _FILE, "Refused: edgerun takes no requests from Streamline."),
    (
        "-u --counter-capture-period",
        {"type": click.IntRange(1, 10**9)},
        "Microseconds between samples; 1000 by default.",
    ),
    ("--file-format", {}, "Of the capture; only json."),
)


def _with_flags(function: Callable[..., None]) -> Callable[..., None]:
    for names, kind, description in reversed(_FLAGS):
        function = click.option(*names.split(), help=description, **kind)(function)
    return function


@click.command("exec")
@_with_flags
def command(**values: Any) -> None:
    """Run one model, with the flags of Arm NN's ExecuteNetwork."""
    log = logging.getLogger("edgerun")
    log.setLevel(log.level or logging.INFO)
    options = {name: values.pop(name) for name in ModelOptions.__struct_fields__ if name in values}
    Execution(Flags(model={name: value for name, value in options.items() if value}, **values)).run()
