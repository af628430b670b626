"""One script on LiteRT and on the stand-in."""

import numpy as np
import pytest
from ai_edge_litert import interpreter as litert

from edgerun import compat
from edgerun.formats.tflite import write_module
from edgerun.graph import Module, Signature
from edgerun.ops.arithmetic import Add
from edgerun.ops.base import Activation
from edgerun.ops.control_flow import CallOnce
from edgerun.ops.recurrent import UnidirectionalSequenceLstm
from edgerun.ops.reduction import Sum
from edgerun.ops.unary import Abs, Neg
from tests.support import layers
from tests.support.builder import Builder
from tests.support.foreign import ReverseSequence, around, build_delegate
from tests.support.lstm import lstm
from tests.support.oracle import assert_close
from tests.support.subgraphs import Subgraph, initializer


def on_both(script):
    return script(compat), script(litert)


def classifier(dtype="int8"):
    b = Builder()
    return b.build(layers.dense(b, layers.conv(b, b.input((1, 6, 6, 3), dtype), 8, size=3), 5)), b.feed[0]


def test_a_script_for_the_arm_nn_delegate_runs_after_changing_its_import(assets, program, tmp_path):
    library = tmp_path / "libarmnnDelegate.so"
    build_delegate(program("cc"), library)
    image = np.random.default_rng(0).random((1, 128, 128, 3), np.float32)

    def script(tflite):
        delegate = tflite.load_delegate(library=str(library), options={"backends": "CpuAcc", "number-of-threads": 2})
        path = assets / "mediapipe/modules/face_detection/face_detection_short_range.tflite"
        interpreter = tflite.Interpreter(model_path=str(path), experimental_delegates=[delegate])
        details = [found for found in interpreter.get_tensor_details() if found["name"]]  # Not LiteRT's scratch.
        interpreter.allocate_tensors()
        inputs, outputs = interpreter.get_input_details(), interpreter.get_output_details()
        interpreter.set_tensor(inputs[0]["index"], image)
        interpreter.invoke()
        return [details, inputs, outputs], [interpreter.get_tensor(output["index"]) for output in outputs]

    (details, results), (their_details, their_results) = on_both(script)
    assert repr(details) == repr(their_details)
    assert_close(results, their_results)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "float32"])
def test_details_views_and_resizing(dtype):
    model, x = classifier(dtype)

    def script(tflite):
        interpreter = tflite.Interpreter(model_content=model, num_threads=2)
        details = [interpreter.get_tensor_details()]
        source, result = (
            found[0]["index"] for found in (interpreter.get_input_details(), interpreter.get_output_details())
        )
        results = []
        for batch in (1, 3):
            interpreter.resize_tensor_input(source, [batch, 6, 6, 3])
            details.append(interpreter.get_input_details())
            interpreter.allocate_tensors()
            details.append(interpreter.get_output_details())
            view, output = interpreter.tensor(source), interpreter.tensor(result)
            view()[:] = x
            interpreter.invoke()
            results += [output().copy(), interpreter.get_tensor(source), interpreter.get_tensor(1)]
        return details, results

    (details, results), (their_details, their_results) = on_both(script)
    assert repr(details) == repr(their_details)
    assert_close(results, their_results, steps=1)


MISTAKES = {
    "dtype": lambda i, x: i.set_tensor(0, x.astype(np.float64)),
    "rank": lambda i, x: i.set_tensor(0, x[0]),
    "size": lambda i, x: i.set_tensor(0, x[:, :3]),
    "index": lambda i, x: i.get_tensor(99),
    "negative index": lambda i, x: i.set_tensor(-1, x),
    "unallocated": lambda i, x: i.set_tensor(0, x),
    "unready": lambda i, x: i.invoke(),
    "resized": lambda i, x: (i.allocate_tensors(), i.resize_tensor_input(0, [2, 6, 6, 3]), i.invoke()),
    "nested size": lambda i, x: i.resize_tensor_input(0, [[1]]),
    "signature": lambda i, x: i.get_signature_runner("nothing"),
    "no model": lambda i, x: type(i)(),
    "two models": lambda i, x: type(i)("a", b"b"),
    "threads": lambda i, x: type(i)(model_content=b"b", num_threads=0),
}
IN_OTHER_WORDS = {
    "null": lambda i, x: i.get_tensor(0),
    "strict": lambda i, x: i.resize_tensor_input(0, [2, 6, 6, 3], strict=True),
    "misfit": lambda i, x: (i.resize_tensor_input(0, [1, 6, 6, 2]), i.allocate_tensors()),
    "no signature": lambda i, x: i.get_signature_runner(),
    "no file": lambda i, x: type(i)("no such file"),
    "no flatbuffer": lambda i, x: type(i)(model_content=b"<html>nothing</html>"),
}


@pytest.mark.parametrize("name", MISTAKES | IN_OTHER_WORDS)
def test_mistakes_raise_what_litert_raises(name):
    model, x = classifier()

    def script(tflite):
        with pytest.raises((ValueError, RuntimeError)) as caught:
            (MISTAKES | IN_OTHER_WORDS)[name](tflite.Interpreter(model_content=model), x)
        return caught.type, name in MISTAKES and str(caught.value)

    ours, theirs = on_both(script)
    assert ours == theirs


def test_signature_runners():
    first, second = Builder(), Builder()
    graphs = (
        first.graph(first.op(Abs(), first.input((2,)))),
        second.graph([second.op(Add(), second.input((2,)), y := second.input((2,))), second.op(Neg(), y)]),
    )
    signatures = Signature("abs", 0, {"x": 0}, {"y": 0}), Signature("add", 1, {"b": 0, "a": 1}, {"sum": 0, "neg": 1})
    model, x = write_module(Module(graphs, signatures)), np.arange(-2.5, 2, dtype=np.float32)

    def script(tflite):
        interpreter = tflite.Interpreter(model_content=model)
        add, absolute = interpreter.get_signature_runner("add"), interpreter.get_signature_runner("abs")
        found = [interpreter.get_signature_list(), add(a=x, b=x * 2), absolute(x=x), add(a=x[:1], b=x[:1])]
        for arguments in ({"a": x}, {"a": x, "c": x}):
            with pytest.raises(ValueError, match="Invalid") as caught:
                add(**arguments)
            found.append(str(caught.value))
        return repr([found, absolute.get_input_details(), absolute.get_output_details()])

    ours, theirs = on_both(script)
    assert ours == theirs


def test_signatures_that_share_a_variable_are_refused():
    graphs = []
    for _ in range(2):
        b = Subgraph()
        b.unchecked(CallOnce(2))
        x, handle = b.input((1,)), b.handle("total")
        b.assign(handle, total := b.op(Add(), x, b.read(handle, x.type)))
        graphs.append(b.graph(total))
    signatures = tuple(Signature(key, i, {"x": 0}, {"y": 0}) for i, key in enumerate("ab"))
    model = write_module(Module((*graphs, initializer(total=np.zeros(1, np.float32))), signatures))
    interpreter, one = compat.Interpreter(model_content=model), np.ones(1, np.float32)
    assert [interpreter.get_signature_runner("a")(x=one)["y"].item() for _ in range(2)] == [1, 2]
    with pytest.raises(RuntimeError, match="share a variable"):
        interpreter.get_signature_runner("b")(x=one)


def test_a_resource_variable_outlasts_a_change_of_shape():
    b = Subgraph()
    b.unchecked(CallOnce(1))
    x, handle = b.input((1, 4)), b.handle("total")
    chunk = b.op(Sum(), x, b.constant([1]))
    b.assign(handle, total := b.op(Add(), chunk, b.read(handle, chunk.type)))
    graphs = b.graph(total), initializer(total=np.zeros(1, np.float32))
    model = write_module(Module(graphs, (Signature("stream", 0, {"x": 0}, {"y": 0}),)))

    def script(tflite):
        run = tflite.Interpreter(model_content=model).get_signature_runner()
        return [run(x=np.ones((1, n), np.float32))["y"].item() for n in (4, 4, 3, 3, 4)]

    assert on_both(script) == ([4, 8, 11, 14, 18],) * 2


def test_state_lasts_until_it_is_reset():
    b = Builder()
    model = b.build(lstm(b, UnidirectionalSequenceLstm(Activation.TANH), b.input((1, 2, 5)), 4, "float32"))

    def script(tflite):
        interpreter, results = tflite.Interpreter(model_content=model), []
        interpreter.allocate_tensors()
        for reset in (False, True, False):
            interpreter.set_tensor(0, b.feed[0])
            interpreter.invoke()
            results.append(interpreter.get_tensor(interpreter.get_output_details()[0]["index"]))
            if reset:
                interpreter.reset_all_variables()
        return results

    ours, theirs = on_both(script)
    assert_close(ours, theirs)
    assert (ours[0] == ours[2]).all()
    assert (ours[0] != ours[1]).any()


def test_the_reference_resolver_and_preserved_tensors_give_every_bit():
    model, x = classifier()

    def script(tflite):
        interpreter = tflite.Interpreter(
            model_content=model,
            experimental_op_resolver_type=tflite.OpResolverType.BUILTIN_REF,
            experimental_preserve_all_tensors=True,
        )
        details = interpreter.get_tensor_details()
        interpreter.allocate_tensors()
        interpreter.set_tensor(0, x)
        interpreter.invoke()
        return [interpreter.get_tensor(detail["index"]) for detail in details]

    assert_close(*on_both(script))


def test_another_vendors_delegate_goes_to_litert(program, tmp_path):
    library = tmp_path / "libnpu.so"
    notes, (model, feed) = build_delegate(program("cc"), library), around(ReverseSequence(2, 0), [3, 5])

    def script(tflite):
        with pytest.raises(OSError, match="No such file"):
            compat.load_delegate(tmp_path / "libedgetpu.so.1")
        delegates = [tflite.load_delegate(str(library), {"device": "usb"})]
        interpreter = tflite.Interpreter(model_content=model, experimental_delegates=delegates)
        interpreter.allocate_tensors()
        interpreter.set_tensor(0, feed[0])
        interpreter.invoke()
        return [interpreter.get_tensor(interpreter.get_output_details()[0]["index"])]

    assert_close(*on_both(script))
    assert notes.read_text() == "device=usb\nprepared=yes\n" * 2
