"""Recipes for the nodes of a `RandomGraph`. One need not know what is valid, since ONNX Runtime rejects the rest."""

import numpy as np
from onnx import helper

FLOATS = ("float32",)
NUMBERS = ("float32",) * 4 + ("int64", "int32", "int8", "uint8", "int16")
WIDE_NUMBERS = ("float32", "float32", "int64", "int32")
BYTES = ("int8", "uint8")
NOT_SCALAR = range(1, 5)
RECIPES = []


def recipe(weight=1):
    """Register a function that adds a node or a few. `weight` is how often it is tried."""

    def register(function):
        RECIPES.extend([function] * weight)
        return function

    return register


def sometimes(g, *choices):
    """Choose a value for an attribute, or None to leave it at its default."""
    return g.rng.choice(choices) if g.chance(0.6) else None


def some_axes(g, rank):
    axes = g.rng.sample(range(rank), g.rng.randint(1, rank))
    return [axis - rank if g.opset >= 11 and g.chance() else axis for axis in axes]


def add_with_setting(g, op, x, name, values, input_from, **others):
    """Add a node whose list of integers was an attribute until the opset `input_from`."""
    if g.opset < input_from:
        return g.add(op, x, **{name: values}, **others)
    return g.add(op, x, *([] if values is None else [values]), **others)


# Elementwise operators.


@recipe(2)
def smooth_function(g):
    plain = ["Sigmoid", "Tanh", "Erf", "Softplus", "Softsign", "Mish", "HardSwish", "Sin", "Cos"]
    g.add(g.rng.choice(plain), g.pick(FLOATS), rounding="any")


@recipe()
def steep_function(g):
    op = g.rng.choice(["Exp", "Log", "Sqrt", "Reciprocal", "Sinh", "Cosh", "Tan"])
    g.add(op, g.pick(FLOATS, exact=True), rounding="any")


@recipe()
def activation(g):
    op = g.rng.choice(["LeakyRelu", "Elu", "Selu", "Celu", "HardSigmoid", "Gelu"])
    if op == "Gelu":
        g.add(op, g.pick(FLOATS), rounding="any", approximate=sometimes(g, "tanh", "none"))
    else:
        g.add(op, g.pick(FLOATS), rounding="any", alpha=sometimes(g, 0.1, 1.5))


@recipe()
def exact_function(g):
    g.add(g.rng.choice(["Abs", "Neg", "Relu", "Identity"]), g.pick(NUMBERS))


@recipe(2)
def step_function(g):
    op = g.rng.choice(["Floor", "Ceil", "Round", "Sign", "ThresholdedRelu", "Shrink"])
    attributes = {"ThresholdedRelu": {"alpha": 0.5}, "Shrink": {"lambd": 1.25, "bias": sometimes(g, 0.5)}}
    g.add(op, g.pick(NUMBERS, exact=True), **attributes.get(op, {}))


@recipe(3)
def arithmetic(g):
    x = g.pick(NUMBERS)
    operands = g.rng.sample([x, g.beside(x)], 2)
    op = g.rng.choice(["Add", "Sub", "Mul", "Max", "Min", "Sum", "Mean"])
    if op in ("Max", "Min", "Sum", "Mean") and g.chance():
        operands.append(g.beside(x))
    # A product may be fused with the next sum, and ONNX Runtime's Mean multiplies by a reciprocal.
    g.add(op, *operands, rounding={"Mul": "sums", "Sum": "sums", "Mean": "any"}.get(op, "none"))


@recipe(2)
def division(g):
    op = g.rng.choice(["Div", "Div", "Mod"])
    x = g.pick(NUMBERS, exact=op == "Mod")
    divisors = g.beside(x, low=1, high=50).array
    if x.dtype.kind != "u" and g.chance(0.3):
        divisors = -divisors - 1
    g.add(op, x, g.operand(divisors), fmod=sometimes(g, 0, 1) if op == "Mod" else None)


@recipe()
def power(g):
    x = g.pick(WIDE_NUMBERS, exact=True)
    highest = {"float32": 3, "int32": 5, "int64": 9}[x.dtype.name]
    g.require(np.abs(x.array).max() <= 50)  # ONNX Runtime rounds a power past 2 ** 53.
    exponents = g.beside(x, "int64", 0, highest).array.astype(g.rng.choice(WIDE_NUMBERS))
    g.add("Pow", x, g.operand(exponents), rounding="any" if x.dtype.kind == "f" else "none")


@recipe(2)
def comparison(g):
    x = g.pick(exact=True)
    g.add(g.rng.choice(["Equal", "Less", "Greater", "LessOrEqual", "GreaterOrEqual"]), x, g.beside(x))


@recipe()
def logic(g):
    x = g.pick(["bool"])
    op = g.rng.choice(["And", "Or", "Xor", "Not"])
    g.add(op, x, *([] if op == "Not" else [g.beside(x)]))


@recipe()
def where(g):
    x = g.pick()
    g.add("Where", g.beside(x, "bool"), *g.rng.sample([x, g.beside(x)], 2))


@recipe(2)
def cast(g):
    x = g.pick(exact=True)
    dtype = np.dtype(g.rng.choice([*NUMBERS, "bool"]))
    if x.dtype.kind == "f" and dtype.kind in "iu":  # The result for a float that is out of range is undefined.
        g.require(np.iinfo(dtype).min <= x.array.min() and x.array.max() <= np.iinfo(dtype).max)
    g.add("Cast", x, to=helper.np_dtype_to_tensor_dtype(dtype))


@recipe()
def clip(g):
    x = g.pick(NUMBERS)
    if g.opset < 11:
        g.add("Clip", x, min=sometimes(g, 0.0, -1.5), max=sometimes(g, 6.0, 0.5))
    else:
        g.add("Clip", x, *(g.operand(g.array((), x.dtype)) if g.chance(0.7) else None for _ in range(2)))


@recipe()
def prelu(g):
    x = g.pick(FLOATS)
    g.add("PRelu", x, g.beside(x), rounding="sums")


# Operators that move values.


@recipe(2)
def reshape(g):
    x = g.pick(ranks=NOT_SCALAR)
    match g.rng.randrange(4):
        case 0:
            shape = g.rng.sample(x.shape, x.rank)
            shape[g.rng.randrange(x.rank)] = g.rng.choice([0, -1])
            g.add("Reshape", x, shape)
        case 1:
            g.add("Flatten", x, axis=sometimes(g, g.axis(x.rank), x.rank))
        case 2:
            add_with_setting(g, "Unsqueeze", x, "axes", [g.axis(x.rank + 1)], input_from=13)
        case 3:
            add_with_setting(g, "Squeeze", x, "axes", sometimes(g, [g.axis(x.rank)]), input_from=13)


@recipe(2)
def transpose(g):
    x = g.pick(ranks=range(2, 6))
    g.add("Transpose", x, perm=sometimes(g, g.rng.sample(range(x.rank), x.rank)))


@recipe()
def concatenate(g):
    x = g.pick(ranks=NOT_SCALAR)
    axis = g.axis(x.rank)
    shape = list(x.shape)
    shape[axis] = g.rng.randint(1, 5)
    pieces = [x, x, g.operand(g.array(shape, x.dtype))]
    g.add("Concat", *g.rng.sample(pieces, g.rng.randint(2, 3)), axis=axis)


@recipe()
def split(g):
    x = g.pick(ranks=NOT_SCALAR)
    axis = g.axis(x.rank)
    if g.opset >= 18 and g.chance():
        count = g.rng.randint(2, 3)
        g.add("Split", x, axis=axis, num_outputs=count, outputs=count)
    else:
        first = g.rng.randint(1, x.shape[axis])
        lengths = sometimes(g, [first, x.shape[axis] - first])
        add_with_setting(g, "Split", x, "split", lengths, input_from=13, axis=axis, outputs=2)


@recipe(2)
def slice_of(g):
    x = g.pick(ranks=NOT_SCALAR)
    axes = some_axes(g, x.rank)[:2]
    starts = [g.rng.randint(-x.shape[axis] - 2, x.shape[axis] + 2) for axis in axes]
    ends = [g.rng.choice([g.rng.randint(-9, 9), 1000, -1000, -(2**63)]) for _ in axes]
    if g.opset < 10:
        g.add("Slice", x, starts=starts, ends=ends, axes=axes)
    else:
        g.add("Slice", x, starts, ends, axes, [g.rng.choice([1, 1, 2, 3, -1, -2]) for _ in axes])


@recipe()
def repeat(g):
    x = g.pick(ranks=range(4))
    if g.chance():
        g.add("Tile", x, [g.rng.randint(1, 3) for _ in x.shape])
    else:
        g.add("Expand", x, [2] * g.chance() + [g.rng.choice([1, 3 if n == 1 else n]) for n in x.shape])


@recipe(2)
def pad(g):
    x = g.pick(ranks=NOT_SCALAR)
    mode = sometimes(g, "constant", "edge", "reflect", *["wrap"] * (g.opset >= 19))
    pads = g.rng.choices([0, 0, 0, 1, 2, 3, -1], k=2 * x.rank)
    g.require(all(n + min(pads[i], 0) + min(pads[i + x.rank], 0) > 0 for i, n in enumerate(x.shape)))
    if g.opset < 11:
        g.add("Pad", x, pads=pads, mode=mode, value=sometimes(g, 1.5))
    else:
        g.add("Pad", x, pads, g.operand(g.array((), x.dtype)) if g.chance() else None, mode=mode)


@recipe()
def blocks(g):
    op = g.rng.choice(["DepthToSpace", "SpaceToDepth"])
    mode = sometimes(g, "DCR", "CRD") if op == "DepthToSpace" else None
    g.add(op, g.pick(ranks=[4]), blocksize=g.rng.randint(2, 3), mode=mode)


@recipe()
def triangle(g):
    g.add("Trilu", g.pick(ranks=range(2, 5)), g.constant(g.rng.randint(-3, 3)), upper=sometimes(g, 0, 1))


def indices_for(g, length, shape):
    return g.operand(g.array(shape, g.rng.choice(["int64", "int32"]), -length if g.opset >= 11 else 0, length - 1))


@recipe(2)
def gather(g):
    x = g.pick(ranks=NOT_SCALAR)
    axis = g.axis(x.rank)
    match g.rng.randrange(3):
        case 0:
            shape = g.rng.choices([1, 2, 3], k=g.rng.randrange(3))
            g.add("Gather", x, indices_for(g, x.shape[axis], shape), axis=axis)
        case 1:
            shape = [g.rng.randint(1, length) for length in x.shape]
            g.add("GatherElements", x, indices_for(g, x.shape[axis], shape), axis=axis)
        case 2:
            batch = g.rng.randrange(x.rank)
            lengths = x.shape[batch : g.rng.randint(batch + 1, x.rank)]
            indices = indices_for(g, min(lengths), (*x.shape[:batch], 3, len(lengths)))
            g.add("GatherND", x, indices, batch_dims=batch or None)


@recipe()
def scatter(g):
    x = g.pick(ranks=NOT_SCALAR)
    rows = np.array(g.rng.sample(range(x.shape[0]), g.rng.randint(1, x.shape[0])))  # None is written twice.
    updates = g.operand(g.array((len(rows), *x.shape[1:]), x.dtype))
    reduction = sometimes(g, "none", "add")
    if g.chance():
        g.add("ScatterND", x, g.operand(rows[:, None]), updates, reduction=reduction)
    else:
        indices = np.broadcast_to(rows.reshape(-1, *[1] * (x.rank - 1)), updates.shape).copy()
        g.add("ScatterElements", x, g.operand(indices), updates, reduction=reduction)


@recipe()
def one_hot(g):
    indices = g.pick(["int64"], range(3))
    g.require(g.opset >= 11)  # Before it, the meaning of a negative index is not stated.
    values = g.constant(g.array([2], g.rng.choice(WIDE_NUMBERS)))
    g.add("OneHot", indices, g.constant(g.rng.randint(1, 40)), values, axis=sometimes(g, g.axis(indices.rank + 1)))


# Operators that combine values.


@recipe(3)
def reduction(g):
    kind = g.rng.choice(["Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "SumSquare", "LogSum", "LogSumExp"])
    dtypes = {"Max": NUMBERS, "Min": NUMBERS, "LogSum": FLOATS, "LogSumExp": FLOATS}.get(kind, WIDE_NUMBERS)
    x = g.pick(dtypes, NOT_SCALAR, exact=kind in ("Prod", "LogSum"))
    g.require(kind != "LogSum" or x.is_coarse)
    if kind == "Prod":  # Whether a partial product overflows before it meets a zero depends on the order.
        g.require(np.log2(np.maximum(np.abs(x.array), 1.0)).sum() < 100)
    if x.dtype.kind != "f":  # ONNX Runtime's integer reductions saturate or round where edgerun's wrap round.
        g.require(np.abs(x.array).max() <= 500 and (kind != "Prod" or x.array.size <= 3))
    rounding = {"Max": "none", "Min": "none", "Sum": "sums", "L1": "sums", "Mean": "sums"}.get(kind, "any")
    axes = sometimes(g, some_axes(g, x.rank))
    input_from = 13 if kind == "Sum" else 18
    add_with_setting(g, f"Reduce{kind}", x, "axes", axes, input_from, rounding=rounding, keepdims=sometimes(g, 0, 1))


@recipe(2)
def ranking(g):
    x = g.pick(NUMBERS, NOT_SCALAR, exact=True)
    axis = g.axis(x.rank)
    op = g.rng.choice(["ArgMax", "ArgMin", "TopK", "Hardmax"])
    if op == "TopK":
        g.add(op, x, [g.rng.randint(1, x.shape[axis])], axis=axis, largest=sometimes(g, 0, 1), outputs=2)
    elif op == "Hardmax":
        g.add(op, x, axis=axis)
    else:
        g.add(op, x, axis=axis, keepdims=sometimes(g, 0, 1), select_last_index=sometimes(g, 0, 1))


@recipe()
def running_sum(g):
    x = g.pick(WIDE_NUMBERS, NOT_SCALAR)
    axis = g.constant(g.axis(x.rank))
    g.add("CumSum", x, axis, rounding="sums", exclusive=sometimes(g, 0, 1), reverse=sometimes(g, 0, 1))


@recipe()
def softmax(g):
    x = g.pick(FLOATS, NOT_SCALAR)
    g.add(g.rng.choice(["Softmax", "LogSoftmax"]), x, rounding="any", axis=sometimes(g, g.axis(x.rank)))


@recipe(2)
def normalization(g):
    x = g.pick(FLOATS, range(2, 5), exact=True)
    axis = g.axis(x.rank)

    def per_channel(count):
        return [g.constant(g.array(x.shape[1:2], low=1, high=2)) for _ in range(count)]

    match g.rng.randrange(5):
        case 0:
            g.add("BatchNormalization", x, *per_channel(4), rounding="any", epsilon=sometimes(g, 0.1))
        case 1:
            g.add("InstanceNormalization", x, *per_channel(2), rounding="any", epsilon=0.1)
        case 2:
            op = g.rng.choice(["LayerNormalization", "RMSNormalization"])
            g.require(g.opset >= 17 and x.is_coarse)
            g.add(op, x, g.operand(g.array(x.shape[axis:])), rounding="any", axis=axis, epsilon=0.1)
        case 3:
            g.add("LpNormalization", x, rounding="any", axis=axis, p=sometimes(g, 1, 2))
        case 4:
            g.add("LRN", x, rounding="any", size=g.rng.choice([1, 3, 5]), alpha=sometimes(g, 0.1))


@recipe(2)
def product(g):
    x = g.pick(FLOATS, NOT_SCALAR)
    columns = g.rng.randint(1, 18)
    if x.rank == 2 and g.chance(0.7):
        turns_x, turns_y = g.rng.choices([0, 1], k=2)
        shape = (x.shape[1 - turns_x], columns)
        y = g.operand(g.array(shape[::-1] if turns_y else shape, low=-1, high=1))
        addend = g.operand(g.array(g.rng.choice([(), (columns,), (1, columns), (x.shape[turns_x], 1)])))
        factors = {"alpha": sometimes(g, 0.5), "beta": sometimes(g, 0.0, 2.0)}
        g.add("Gemm", x, y, addend, rounding="sums", transA=turns_x, transB=turns_y, **factors)
    else:
        depth = x.shape[-1]
        shape = g.rng.choice([(depth,), (depth, columns), (2, 1, depth, columns), (*x.shape[:-2], depth, columns)])
        g.add("MatMul", x, g.operand(g.array(shape, low=-1, high=1)), rounding="sums")


def window(g, x):
    """Choose the attributes that convolutions and pools share."""
    axes = x.rank - 2
    taps = g.rng.choices([1, 2, 3, 3, 4], k=axes)
    auto_pad = g.rng.choice([None, None, None, "VALID", "SAME_UPPER", "SAME_LOWER"])
    return {
        "kernel_shape": taps,
        "strides": sometimes(g, g.rng.choices([1, 2, 2, 3, 4], k=axes)),
        "dilations": g.rng.choices([1, 2], k=axes) if g.chance(0.25) else None,
        "auto_pad": auto_pad,
        "pads": None if auto_pad else sometimes(g, [g.rng.randrange(n) for n in taps * 2]),
    }


def window_fits(x, kernel_shape, strides, dilations, auto_pad, pads):
    """ONNX Runtime pools even with a window that is longer than the padded input, which is not valid."""
    spans = (np.array(kernel_shape) - 1) * (dilations or 1) + 1
    padding = np.reshape(pads, (2, -1)).sum(axis=0) if pads else 0
    return auto_pad in ("SAME_UPPER", "SAME_LOWER") or (spans <= np.array(x.shape[2:]) + padding).all()


@recipe(3)
def convolution(g):
    x = g.pick(FLOATS, (3, 4, 4, 4, 5))
    attributes = window(g, x)
    channels = x.shape[1]
    groups = g.rng.choice([1, *(n for n in range(1, channels + 1) if channels % n == 0)])
    outputs = groups * g.rng.randint(1, 3)
    op = g.rng.choice(["Conv", "Conv", "ConvTranspose"])
    if op == "Conv":
        shape = (outputs, channels // groups)
    else:
        shape = (channels, outputs // groups)
        strides = attributes["strides"] or [1] * (x.rank - 2)
        attributes["output_padding"] = sometimes(g, [g.rng.randrange(stride) for stride in strides])
        if g.chance(0.2):
            attributes["output_shape"] = [n * stride for n, stride in zip(x.shape[2:], strides, strict=True)]
    weights = g.operand(g.array((*shape, *attributes["kernel_shape"]), low=-1, high=1))
    bias = g.operand(g.array([outputs])) if g.chance() else None
    g.add(op, x, weights, bias, rounding="any", group=groups, **attributes)


@recipe(3)
def pool(g):
    op = g.rng.choice(["MaxPool", "AveragePool"])
    x = g.pick(FLOATS * 4 + BYTES, (3, 4, 4, 4, 5))
    rounding = "none" if op == "MaxPool" else "sums"
    if g.chance(0.15):
        g.add(f"Global{op}", x, rounding=rounding)
    else:
        counts_padding = sometimes(g, 0, 1) if op == "AveragePool" else None
        attributes = window(g, x)
        g.require(window_fits(x, **attributes))
        g.add(op, x, rounding=rounding, ceil_mode=sometimes(g, 0, 1), count_include_pad=counts_padding, **attributes)


@recipe(3)
def resize(g):
    mode = g.rng.choice(["nearest", "nearest", "linear", "cubic"])
    x = g.pick(NUMBERS if mode == "nearest" else FLOATS, (2, 3, 4, 4, 4))
    factors = g.rng.choices([1, 2, 3, 0.5, 1.5, 1 / 3, 2 / 3, 0.2, 0.6, 0.7, 1.2, 10 / 3], k=2)
    scales = g.constant([1] * (x.rank - 2) + factors, np.float32)
    rounding = "none" if mode == "nearest" else "any"
    if g.opset < 11:
        g.add("Resize" if g.opset == 10 else "Upsample", x, scales, rounding=rounding, mode=mode)
        return
    transforms = ["asymmetric", "align_corners", "pytorch_half_pixel", "half_pixel"]
    transforms += ["tf_half_pixel_for_nn"] * (g.opset < 13 and mode == "nearest")
    transforms += ["half_pixel_symmetric"] * (g.opset >= 19)
    attributes = {"mode": mode, "coordinate_transformation_mode": sometimes(g, *transforms)}
    if mode == "nearest":
        attributes["nearest_mode"] = sometimes(g, "floor", "ceil", "round_prefer_floor", "round_prefer_ceil")
    if mode == "cubic":
        attributes |= {"cubic_coeff_a": sometimes(g, -0.5), "exclude_outside": sometimes(g, 0, 1)}
    nothing = g.constant([], np.float32)
    if g.chance():
        g.add("Resize", x, nothing, scales, rounding=rounding, **attributes)
        return
    sizes = [g.rng.randint(1, 20), g.rng.randint(1, 20)]
    if g.opset >= 18 and g.chance():
        attributes["axes"] = [x.rank - 2, x.rank - 1]
        attributes["keep_aspect_ratio_policy"] = sometimes(g, "not_larger", "not_smaller")
    else:
        sizes = [*x.shape[:-2], *sizes]
    g.add("Resize", x, nothing, nothing if g.opset < 13 else None, sizes, rounding=rounding, **attributes)


# Quantised values.


def quantization(g, x, dtype):
    """Choose a scale and a zero point, for the whole tensor or along an axis. Return them with that axis."""
    axis = g.axis(x.rank) if x.rank and g.opset >= 13 and g.chance(0.4) else None
    shape = () if axis is None else (x.shape[axis],)
    scales = np.reshape(g.rng.choices([0.1, 0.3, 0.5, 1 / 6], k=int(np.prod(shape))), shape)
    return g.constant(scales, np.float32), g.constant(g.array(shape, dtype)), axis


@recipe()
def quantize(g):
    x = g.pick(FLOATS, exact=True)
    scale, zero_point, axis = quantization(g, x, g.rng.choice(BYTES))
    g.add("QuantizeLinear", x, scale, zero_point, axis=axis)


@recipe()
def dequantize(g):
    x = g.pick(BYTES)
    scale, zero_point, axis = quantization(g, x, x.dtype)
    g.add("DequantizeLinear", x, scale, zero_point if g.chance(0.8) else None, rounding="any", axis=axis)


@recipe()
def integer_product(g):
    x = g.pick(["uint8"], range(2, 5))
    weights = g.operand(g.array((x.shape[-1], g.rng.randint(1, 9)), "uint8"))
    g.add("MatMulInteger", x, weights, g.constant(g.array((), "uint8")), g.constant(g.array((), "uint8")))
