"""LiteRT, whose answers are the right ones, and the tolerances for matching them."""

import numpy as np


def litert(model, reference=True):
    """A function that runs `model` (bytes) in LiteRT: on its reference kernels, or else as users run it."""
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    kernels = OpResolverType.BUILTIN_REF if reference else OpResolverType.AUTO
    interpreter = Interpreter(model_content=model, experimental_op_resolver_type=kernels, num_threads=1)
    interpreter.allocate_tensors()

    def run(arrays):
        for detail, array in zip(interpreter.get_input_details(), arrays, strict=True):
            interpreter.set_tensor(detail["index"], array)
        interpreter.invoke()
        return [interpreter.get_tensor(detail["index"]) for detail in interpreter.get_output_details()]

    return run


def assert_close(got, want, steps=0, relative=1e-5):
    """Floats match to `relative` of the tensor's scale, 8-bit and 16-bit integers to `steps`, the rest exactly."""
    assert [(x.shape, x.dtype) for x in got] == [(x.shape, x.dtype) for x in want]
    for ours, theirs in zip(got, want, strict=True):
        if theirs.dtype.kind in "fc":
            scale = np.abs(theirs[np.isfinite(theirs)]).max(initial=0)
            np.testing.assert_allclose(ours, theirs, rtol=0, atol=relative * scale)
        elif theirs.dtype.kind in "iu" and theirs.dtype.itemsize <= 2:
            np.testing.assert_allclose(ours.astype(np.int32), theirs.astype(np.int32), rtol=0, atol=steps)
        else:
            np.testing.assert_array_equal(ours, theirs)
