"""Small ONNX models, written in ONNX's own text syntax, and ONNX Runtime as their oracle."""

import numpy as np
import onnx
import onnxruntime


def parse(graph, opset=17, functions="", **constants):
    """Return the model of this graph. A constant is an array, or the shape of a random one."""
    rng = np.random.default_rng(0)
    model = onnx.parser.parse_model(
        f'<ir_version: 9, opset_import: ["": {opset}, "local": 1, "com.microsoft": 1]> {graph} {functions}'
    )
    for name, value in constants.items():
        if isinstance(value, tuple):
            value = rng.normal(0, 1 / np.sqrt(np.prod(value[1:]) if value[1:] else 9), value).astype(np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), name))
    return model


def save(model, path, **properties):
    onnx.helper.set_model_props(model, {key: str(value) for key, value in properties.items()})
    onnx.save(model, path)
    return path


def oracle(data, feed, quiet=False):
    """Run on ONNX Runtime's unoptimised graph. With `quiet`, it does not log the errors that it raises."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4 if quiet else 3
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(data, options).run(None, feed)


def random_feed(model, seed=0):
    rng = np.random.default_rng(seed)
    return {spec.name: rng.uniform(0, 1, np.abs(spec.shape).astype(int)).astype(spec.dtype) for spec in model.inputs}


def convolutional():
    """A residual block with a depthwise layer and an excitation, as in MobileNetV3, and a classifier."""
    graph = """net (float[1, 3, 24, 20] x) => (float[1, 10] scores) {
        c1 = Conv <strides = [2, 2], pads = [1, 1, 1, 1]> (x, w1, b1)
        a1 = Relu(c1)
        c2 = Conv <group = 16, pads = [1, 1, 1, 1]> (a1, w2, b1)
        mean = GlobalAveragePool(c2)
        c3 = Conv(mean, w3, b1)
        gate = Sigmoid(c3)
        gated = Mul(c2, gate)
        sum = Add(gated, a1)
        both = Concat <axis = 1> (sum, a1)
        small = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (both)
        c4 = Conv(small, w4)
        pooled = GlobalAveragePool(c4)
        flat = Flatten(pooled)
        scores = Gemm <transB = 1> (flat, w5, b5)
    }"""
    weights = {"w1": (16, 3, 3, 3), "w2": (16, 1, 3, 3), "w3": (16, 16, 1, 1), "w4": (24, 32, 1, 1), "w5": (10, 24)}
    return parse(graph, **weights, b1=(16,), b5=(10,))


def attention():
    """It computes its shapes at run time, as PyTorch's exports do."""
    graph = """net (float[batch, 6, 16] x) => (float[batch, 6, 16] y) {
        normal = LayerNormalization(x, gain, bias)
        shape = Shape <end = 2> (x)
        split = Concat <axis = 0> (shape, heads)
        projected = MatMul(normal, w)
        by_head = Reshape(projected, split)
        q = Transpose <perm = [0, 2, 1, 3]> (by_head)
        k = Transpose <perm = [0, 2, 3, 1]> (by_head)
        logits = MatMul(q, k)
        weights = Softmax(logits)
        mixed = MatMul(weights, q)
        back = Transpose <perm = [0, 2, 1, 3]> (mixed)
        whole = Shape(x)
        joined = Reshape(back, whole)
        bent = Erf(joined)
        y = Add(x, bent)
    }"""
    return parse(graph, gain=(16,), bias=(16,), w=(16, 16), heads=np.array([2, -1]))


def recurrent():
    graph = """net (float[5, 1, 8] x, float[2, 1, 6] h) => (float[5, 1, 1, 4] y, float[2, 1, 6] state) {
        steps, state = LSTM <hidden_size = 6, direction = "bidirectional"> (x, w, r, b, , h, h)
        flat = Reshape(steps, shape)
        y = GRU <hidden_size = 4, linear_before_reset = 1> (flat, w2, r2)
    }"""
    weights = {"w": (2, 24, 8), "r": (2, 24, 6), "b": (2, 48), "w2": (1, 12, 12), "r2": (1, 12, 4)}
    return parse(graph, **weights, shape=np.array([5, 1, 12]))


def branching():
    graph = """net (float[4] x) => (float[4] y) {
        first = Gather(x, zero)
        is_large = Greater(first, half)
        y = If(is_large) <
            then_branch = yes () => (float[4] a) { a = local.Scaled <by: float = 3.0> (x) },
            else_branch = no () => (float[4] b) { b = Neg(x) }
        >
    }"""
    function = """<domain: "local", opset_import: ["": 17]> Scaled <by> (v) => (w) {
        factor = Constant <value_float: float = @by> ()
        w = Mul(v, factor)
    }"""
    return parse(graph, functions=function, zero=np.array(0), half=np.float32(0.5))


def suppressing():
    """It keeps the boxes above a score, suppresses them, and pads what is left to a fixed length."""
    graph = """net (float[40, 4] boxes, float[40] scores) => (float[6, 4] kept, float[3] best) {
        passes = Greater(scores, least)
        found = NonZero(passes)
        rows = Transpose(found)
        some_boxes = GatherND(boxes, rows)
        some_scores = GatherND(scores, rows)
        batch_boxes = Unsqueeze(some_boxes, zero)
        batch_scores = Unsqueeze(some_scores, first_two)
        triples = NonMaxSuppression(batch_boxes, batch_scores, many, overlap)
        indices = Gather <axis = 1> (triples, two)
        few = Slice(indices, zero, six)
        picked = Gather(some_boxes, few)
        count = Shape <end = 1> (picked)
        missing = Sub(six, count)
        widths = Concat <axis = 0> (zero, zero, missing, zero)
        kept = Pad(picked, widths)
        best, places = TopK(scores, three)
    }"""
    numbers = {"zero": [0], "first_two": [0, 1], "many": [1000], "two": 2, "three": [3], "six": [6]}
    return parse(graph, least=np.float32(0.87), overlap=np.float32([0.1]), **numbers)


NETWORKS = {make.__name__: make for make in (convolutional, attention, recurrent, branching, suppressing)}
