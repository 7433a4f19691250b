"""The steps that grow a graph. Each adds a node or a familiar few, and returns a value."""

import math

import numpy as np
from onnx import helper

from system.random_graphs.builder import Builder, UnfitError, require

STEPS = []
END = np.iinfo(np.int64).max
TYPES = ["float32"] * 6 + ["float64", "float16", "int64", "int32", "int8", "uint8", "bool"]


def step(weight):
    def register(function):
        STEPS.extend([function] * weight)
        return function

    return register


def grow(seed):
    """Equal seeds give equal graphs."""
    b = Builder(seed)
    wanted = b.integer(2, 14)
    results = []
    while len(results) < wanted:
        try:
            if not b.pool or b.chance(0.04):
                b.pool.append(b.input([b.size() for _ in range(b.pick(0, 1, 2, 2, 3, 3, 4, 4, 5))]))
            results.append(b.pick(*STEPS)(b))
            b.pool.append(results[-1])
        except UnfitError:
            continue
    read = {name for node in b.graph.pruned([v.name for v in results]).nodes for name in node.input}
    return b.graph.pruned([v.name for v in results if v.name not in read or b.chance(0.1)])


def floats(b, ranks=range(7)):
    return b.earlier(ranks, "f")


def some_axis(b, x):
    return b.integer(-x.rank, x.rank - 1)


def fixed_axis(b, x):
    """One that has elements."""
    return b.pick(*(i for i, size in enumerate(x.shape) if isinstance(size, int) and size > 0))


def some_axes(b, x):
    return [int(axis) for axis in b.random.permutation(x.rank)[: b.integer(1, x.rank)]]


def with_size(x, axis, size):
    shape = x.shape
    shape[axis] = size
    return shape


def broadcasting(b, x, dtype=None):
    """An operand that broadcasts against x, and may stretch x's axes of size 1."""
    shape = x.shape[b.pick(0, 0, b.integer(0, x.rank)) :]
    if b.chance(0.5):
        shape = [b.pick(1, size, b.size() if size == 1 else size) for size in shape]
    if b.open_sizes and b.chance(0.25):
        shape = [b.pick(size, b.sometimes_one(size)) for size in shape]
    return b.operand(shape, dtype or x.dtype)


def weights(b, x, *shape):
    require(all(isinstance(size, int) and size > 0 for size in shape))
    if b.chance(0.15):
        return b.input(shape, x.dtype)
    return b.constant(b.array(shape, x.dtype) / b.pick(1, 4))


@step(6)
def activation(b):
    exact = ["Relu", "Neg", "Abs", "Floor", "Ceil", "Round", "Sign", "Identity"]
    smooth = ["Sigmoid", "Tanh", "Erf", "Exp", "Gelu", "HardSwish", "HardSigmoid", "LeakyRelu"]
    operator = b.pick(*exact, *smooth, "Relu", "Softplus", "Elu", "Sin", "Cos", "Softsign", "Mish")
    return b.node(operator, b.earlier(kinds="if"), exact=operator in exact)


@step(1)
def of_positives(b):
    x = floats(b)
    positive = b.node("Add", b.node("Abs", x, exact=True), b.constant(0.5, x.dtype), exact=True)
    operator = b.pick("Sqrt", "Log", "Reciprocal", "Pow", "Div")
    exponent = b.constant(b.pick(2, 0.5, -1, 3, 1.5), x.dtype)
    operands = {"Pow": [positive, exponent], "Div": [broadcasting(b, x), positive]}
    return b.node(operator, *operands.get(operator, [positive]))


@step(9)
def arithmetic(b):
    x = b.earlier(kinds="iuf")
    other = b.constant(b.pick(0, 1, 2, 0.5), x.dtype) if b.chance(0.2) else broadcasting(b, x)
    operands = b.pick((x, other), (other, x))
    return b.node(b.pick("Add", "Add", "Sub", "Mul", "Mul", "Max", "Min"), *operands, exact=True)


@step(1)
def division_by_a_constant(b):
    x = b.earlier(kinds="iuf")
    divisor = b.constant(b.pick(1, 2, 3, 7, -3 if x.dtype.kind != "u" else 5), x.dtype)
    return b.node("Div" if x.dtype.kind == "f" else b.pick("Div", "Mod"), x, divisor)


@step(1)
def clip(b):
    x = b.earlier(kinds="iuf")
    bounds = [b.pick(None, b.constant(each, x.dtype)) for each in (0, b.pick(1, 6))]
    return b.node("Clip", x, *bounds, exact=True)


@step(2)
def decision(b):
    x = b.earlier()
    tests = ["And", "Or", "Xor"] if x.dtype == bool else ["Less", "GreaterOrEqual", "Equal"]
    condition = b.node(b.pick(*tests), x, broadcasting(b, x))
    if x.dtype == bool or b.chance(0.3):
        return condition
    return b.node("Where", condition, x, broadcasting(b, condition, x.dtype), exact=True)


@step(2)
def cast(b):
    x, dtype = b.earlier(), np.dtype(b.pick(*TYPES))
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        require(all(np.all((limits.min <= each) & (each <= limits.max)) for each in x.arrays))
    return b.node("Cast", x, to=helper.np_dtype_to_tensor_dtype(dtype), exact=True)


@step(4)
def transpose(b):
    x = b.earlier(range(2, 7))
    return b.node("Transpose", x, perm=b.random.permutation(x.rank).tolist(), exact=True)


@step(4)
def reshape(b):
    """Joins two axes or splits one. The sizes come from the operand, as exporters write them."""
    x = b.earlier(range(1, 6))
    axis = b.integer(0, x.rank - 1)
    size, after = x.shape[axis], axis + 1
    if isinstance(size, int) and b.chance(0.5):
        middle = [b.pick(*(n for n in range(1, size + 1) if size % n == 0)), -1]
    else:
        middle, after = [-1], axis + 2
    # Beside an empty axis, -1 is ambiguous.
    require(0 not in x.least_shape[:axis] + x.least_shape[after:])
    if b.chance(0.5) and all(isinstance(each, int) for each in x.shape[after:]):
        return b.node("Reshape", x, [0] * axis + middle + x.shape[after:], exact=True)
    parts = [b.node("Shape", x, end=axis), middle, b.node("Shape", x, start=after)]
    return b.node("Reshape", x, b.node("Concat", *parts, axis=0), exact=True)


@step(1)
def unit_axis(b):
    x = b.earlier(range(5))
    if 1 in x.shape and b.chance(0.6):
        return b.node("Squeeze", x, [x.shape.index(1)], exact=True)
    return b.node("Unsqueeze", x, [b.integer(-x.rank - 1, x.rank)], exact=True)


@step(1)
def repeat(b):
    x = b.earlier(range(1, 6))
    if b.chance(0.5):
        return b.node("Tile", x, [b.pick(1, 1, 2, 3) for _ in x.shape], exact=True)
    return b.node("Expand", x, [b.pick(2, 5, 8) if n == 1 else 1 for n in x.shape], exact=True)


@step(3)
def take_slice(b):
    x = b.earlier(range(1, 7))
    axis = some_axis(b, x)
    # Past the end of a shorter sample, both bounds are clamped.
    size = max(1, b.pick(x.least_shape[axis], x.arrays[0].shape[axis]))
    first, stride = b.integer(0, size - 1), b.pick(1, 1, 2, 3, -1, -2)
    if stride < 0:
        start, end = -1 - first, -END
    else:
        start, end = b.pick(first, first, -1 - first), b.pick(END, b.integer(first + 1, size), -1)
    return b.node("Slice", x, [start], [end], [axis], [stride], exact=True)


@step(3)
def concat(b):
    x = b.earlier(range(1, 7))
    axis = some_axis(b, x)
    sizes = [b.pick(x.shape[axis], b.size()) for _ in range(b.integer(1, 3))]
    parts = [b.operand(with_size(x, axis, size), x.dtype) for size in sizes]
    parts.insert(b.integer(0, len(parts)), x)
    return b.node("Concat", *parts, axis=axis, exact=True)


@step(2)
def pad(b):
    x = b.earlier(range(1, 6))
    mode = b.pick("constant", "constant", "edge", "reflect")
    require(mode == "constant" or x.is_never_empty)
    most = [min(3, size - 1) if mode == "reflect" else 3 for size in x.least_shape]
    pads = [b.pick(0, b.integer(0, limit)) for limit in most * 2]
    filling = b.pick(None, b.constant(1, x.dtype)) if mode == "constant" else None
    return b.node("Pad", x, pads, filling, mode=mode, exact=True)


def indices(b, size, shape):
    if b.chance(0.5) and all(isinstance(each, int) for each in shape):
        return b.constant(b.random.integers(-size, size, shape))
    return b.node("Mod", b.input(shape, np.int64), size)


@step(2)
def gather(b):
    x = b.earlier(range(1, 5))
    axis = fixed_axis(b, x)
    if b.chance(0.6):
        operator, shape = "Gather", [b.size() for _ in range(b.integer(0, 2))]
    else:
        operator, shape = "GatherElements", with_size(x, axis, b.size())
    return b.node(operator, x, indices(b, x.shape[axis], shape), axis=axis, exact=True)


@step(1)
def scatter(b):
    x = b.earlier(range(1, 4), "if")
    axis = fixed_axis(b, x)
    shape = with_size(x, axis, b.pick(1, 2, 5))
    operands = x, indices(b, x.shape[axis], shape), b.operand(shape, x.dtype)
    return b.node("ScatterElements", *operands, axis=axis, reduction=b.pick("add", "max"))


@step(1)
def sized_by_data(b):
    x = b.earlier(range(1, 5), "if")
    require(b.open_sizes)
    axis = some_axis(b, x)
    if b.chance(0.3):
        return b.node("NonZero", b.node("Greater", x, b.constant(0, x.dtype)))
    if b.chance(0.5):
        return b.node("Compress", x, b.input([x.shape[axis]], bool), axis=axis, exact=True)
    end = b.node("Abs", b.input([], np.int64))
    return b.node("Slice", x, [0], b.node("Unsqueeze", end, [0]), [axis], exact=True)


@step(1)
def positions(b):
    x = b.earlier(range(1, 5), "if")
    length = b.node("Gather", b.node("Shape", x), x.rank - 1)
    numbers = b.node("Range", 0, length, 1)
    to = helper.np_dtype_to_tensor_dtype(x.dtype)
    return b.node("Add", x, b.node("Cast", numbers, to=to, exact=True), exact=True)


@step(4)
def reduce(b):
    x = b.earlier(range(1, 7), "if")
    exact = ["Sum", "Max", "Min", "L1"]
    kind = b.pick(*exact, *(["Mean", "Mean", "L2", "LogSumExp"] if x.dtype.kind == "f" else []))
    axes = b.pick([-1], some_axes(b, x))
    require(kind in ("Sum", "L1", "L2") or all(x.least_shape[axis] > 0 for axis in axes))
    return b.node(f"Reduce{kind}", x, axes, keepdims=b.pick(0, 1, 1), exact=kind in exact)


@step(1)
def along_an_axis(b):
    x = b.earlier(range(1, 5), "if")
    axis = some_axis(b, x)
    if b.chance(0.5):
        return b.node("CumSum", x, axis, exclusive=b.pick(0, 1), reverse=b.pick(0, 1), exact=True)
    require(x.least_shape[axis] > 0)
    return b.node(b.pick("ArgMax", "ArgMin"), x, axis=axis, select_last_index=b.pick(0, 1))


@step(2)
def softmax(b):
    x = floats(b, range(1, 6))
    axis = b.pick(-1, some_axis(b, x))
    if b.chance(0.7):
        return b.node(b.pick("Softmax", "Softmax", "LogSoftmax"), x, axis=axis)
    powers = b.node("Exp", b.node("Sub", x, b.node("ReduceMax", x, [axis], exact=True), exact=True))
    return b.node("Div", powers, b.node("ReduceSum", powers, [axis]))


@step(2)
def normalize(b):
    x = floats(b, range(2, 5))
    kind = b.pick("Layer", "Layer", "Batch", "Instance")
    # ONNX Runtime can crash on an empty instance.
    require(kind != "Instance" or x.is_never_empty)
    size = x.shape[-1 if kind == "Layer" else 1]
    operands = [x, weights(b, x, size), weights(b, x, size)]
    if kind == "Batch":
        operands += [weights(b, x, size), b.constant(np.abs(b.array([size], x.dtype)) + 1)]
    return b.node(f"{kind}Normalization", *operands, epsilon=b.pick(1e-5, 0.1))


def dense(b, x, columns):
    product = b.node("MatMul", x, weights(b, x, x.shape[-1], columns), exact=True)
    return b.node("Add", product, weights(b, x, columns), exact=True) if b.chance(0.5) else product


@step(6)
def matmul(b):
    x = b.earlier(range(1, 5), "if")
    if x.dtype.kind == "f" and b.chance(0.5):
        return dense(b, x, b.pick(b.size(), 48, 100))
    batch = [b.pick(size, size, 1) for size in x.shape[b.pick(0, 0, 1) : -2]]
    if x.rank > 1 and b.chance(0.3):
        left = b.operand([*batch, b.size(), x.shape[-2]], x.dtype)
        return b.node("MatMul", left, x, exact=True)
    return b.node("MatMul", x, b.operand([*batch, x.shape[-1], b.size()], x.dtype), exact=True)


@step(1)
def attention(b):
    x = floats(b, [3])
    heads, width = b.pick(1, 2, 3), b.pick(2, 5, 8, 16)

    def project(order):
        split = b.node("Reshape", dense(b, x, heads * width), [0, 0, heads, width], exact=True)
        return b.node("Transpose", split, perm=order, exact=True)

    scores = b.node("MatMul", project([0, 2, 1, 3]), project([0, 2, 3, 1]))
    spread = max(float(np.abs(each).max(initial=0)) for each in scores.arrays)
    scores = b.node("Mul", scores, b.constant(3 / (1 + spread), x.dtype))
    if b.chance(0.5):
        scores = b.node("Add", scores, broadcasting(b, scores))
    return b.node("MatMul", b.node("Softmax", scores, axis=-1), project([0, 2, 1, 3]))


def image(b):
    """The latest value if it is one, or else a new one with channels enough for every template."""
    if b.pool[-1].rank == 4 and b.chance(0.8):
        return floats(b, [4])
    sides = [b.pick(b.size(), 6, 12, 14) for _ in range(b.pick(1, 2, 2, 2, 2))]
    return b.input([b.pick(1, 1, 2, *b.open_sizes), b.pick(1, 3, 8, 12, 16, 32, 40), *sides])


def window(b, x):
    """Fits the image at its least size, and is never wholly in the padding."""
    require(0 not in x.least_shape[1:])
    sides = x.least_shape[2:]
    kernel = b.pick([1] * len(sides), [3] * len(sides), [b.integer(1, 5) for _ in sides])
    pads = b.pick([k // 2 for k in kernel * 2], [b.integer(0, k - 1) for k in kernel * 2])
    require(all(n + sum(pads[i :: len(sides)]) >= kernel[i] for i, n in enumerate(sides)))
    strides = b.pick([1] * len(sides), [b.pick(1, 2, 2, 3) for _ in sides])
    return {"kernel_shape": kernel, "pads": pads, "strides": strides}


@step(6)
def convolution(b):
    x = image(b)
    channels, attributes = x.shape[1], window(b, x)
    require(isinstance(channels, int))
    group = b.pick(1, 1, 1, channels, math.gcd(channels, 4))
    filters = b.pick(1, 1, 2) if group == channels > 1 else b.pick(1, 3, 8, 16, 20, 32)
    bias = b.pick(None, weights(b, x, group * filters))
    if b.chance(0.85):
        taps = weights(b, x, group * filters, channels // group, *attributes["kernel_shape"])
        return b.node("Conv", x, taps, bias, group=group, **attributes)
    taps = weights(b, x, channels, filters, *attributes["kernel_shape"])
    result = b.node("ConvTranspose", x, taps, bias, group=group, **attributes)
    require(0 not in result.least_shape[1:])
    return result


@step(2)
def pool(b):
    x = image(b)
    attributes = window(b, x)
    if b.chance(0.2):
        return b.node("GlobalAveragePool", x)
    if b.chance(0.5):
        return b.node("MaxPool", x, exact=True, **attributes)
    return b.node("AveragePool", x, count_include_pad=b.pick(0, 1), **attributes)


@step(1)
def upsample(b):
    x = floats(b, [4])
    require(0 not in x.least_shape[1:])
    scales = b.constant([1, 1, b.pick(1, 2, 4), 2], np.float32)
    return b.node("Resize", x, None, scales, mode=b.pick("nearest", "linear"))
