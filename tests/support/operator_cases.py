"""Small models that every target must get right.

The sizes are awkward on purpose: 1, primes, and one past a vector, a tile or a block.
"""

from dataclasses import dataclass, field

import numpy as np

from support.number_cases import exact_cases
from support.onnx_models import make_model, node, random_tensor

CASES = {}
# One for each GPU template, for the checkers that are too slow to run every case.
TEMPLATE_CASES = {
    "attention-7x33x5",
    "bounded-dense-6",
    "casts",
    "conv-3x3",
    "conv-depthwise",
    "float16-attention-97x80",
    "float16-dense-64x96x80",
    "float16-gemm-00",
    "gather-rows",
    "layer-norm-2x3x257",
    "matmul-65x129x33",
    "reduce-3x5x67",
    "scatter-rows-add",
    "softmax-5x33",
    "transpose-33x65",
}
# These are also checked at -O0.
UNOPTIMISED_CASES = ["residual-block", "attention-masked", "dense-7x3x17"]
# A target without float64 must refuse these.
FLOAT64_CASES = ["cast-to-double", "matmul-doubles"]
# Where ONNX leaves the result open and Tenon does not: a case and its outputs, by name.
OWN_RULE_CASES = {}


@dataclass
class Case:
    """`inputs` and `constants` map names to arrays, or to shapes to fill with random floats."""

    nodes: list
    inputs: dict
    constants: dict = field(default_factory=dict)
    outputs: list | None = None
    # Symbolic shapes of inputs, and the range of each of their names.
    shapes: dict = field(default_factory=dict)
    dims: dict = field(default_factory=dict)

    def build(self):
        """Returns the model, its inputs, and the options that `tenon compile` needs."""
        inputs = _filled(self.inputs, seed=0)
        constants = _filled(self.constants, seed=100)
        model = make_model(
            self.nodes, inputs, self.outputs, constants=constants, shapes=self.shapes
        )
        options = [part for dim in self.dims.items() for part in ("--dim", "=".join(dim))]
        return model, inputs, options


def _filled(tensors, seed):
    return {
        name: random_tensor(*value, seed=seed + index) if isinstance(value, tuple) else value
        for index, (name, value) in enumerate(tensors.items())
    }


def _add(name, *arguments, **keywords):
    assert name not in CASES
    CASES[name] = Case(*arguments, **keywords)


def _one(name, op, inputs, constants=None, **attributes):
    constants = constants or {}
    _add(name, [node(op, [*inputs, *constants], ["y"], **attributes)], inputs, constants)


def _each(name, ops, inputs):
    _add(name, [node(op, list(inputs), [op]) for op in ops], inputs, outputs=ops)


def _label(*sizes):
    return "x".join(map(str, sizes))


def ints(*values, dtype=np.int64):
    return np.array(values, dtype)


def floats(*values):
    return np.array(values, np.float32)


# Kernels that only move what the kernel before them wrote, which is what a GPU might read early.
COPIES_AFTER_A_PRODUCT = Case(
    [
        node("MatMul", ["a", "b"], ["p"]),
        node("Transpose", ["p"], ["moved"], perm=[0, 2, 1, 3]),
        node("Slice", ["moved", "starts", "ends"], ["part"]),
        node("Expand", ["part", "shape"], ["repeated"]),
        node("Concat", ["repeated", "moved", "part", "moved", "part"], ["joined"], axis=0),
    ],
    {"a": (2, 17, 24, 512), "b": (512, 16)},
    {"starts": ints(1), "ends": ints(2), "shape": ints(3, 24, 17, 16)},
    ["p", "moved", "part", "repeated", "joined"],
)


def _elementwise():
    unary = ["Abs", "Neg", "Relu", "Exp", "Tanh", "Erf", "Sigmoid", "Floor", "Ceil", "Round"]
    for shape in [(), (1,), (7,), (3, 33), (5, 7, 11), (70001,)]:
        _each(f"unary-{_label(*shape)}", unary[: 10 if len(shape) == 2 else 4], {"x": shape})
    positive = np.abs(random_tensor(9, 13)) + 0.01
    _each("unary-positive", ["Sqrt", "Log", "Reciprocal", "Sin", "Cos"], {"x": positive})
    special = floats(np.nan, np.inf, -np.inf, 0, -0.0, 0.5, 1.5, 2.5, -2.5, 3, -3)
    exact = ["Abs", "Exp", "Log", "Sqrt", "Tanh", "Erf", "Round", "IsNaN", "IsInf"]
    _each("unary-special", exact, {"x": special})
    # A compiler may take these for a maximum and a minimum that lose NaN.
    _add(
        "clamp-special",
        [
            node("Clip", ["x", "low", "high"], ["clipped"]),
            node("Less", ["x", "low"], ["is_below"]),
            node("Where", ["is_below", "low", "x"], ["raised"]),
            node("GreaterOrEqual", ["x", "high"], ["is_above"]),
            node("Where", ["is_above", "high", "x"], ["lowered"]),
        ],
        {"x": special},
        {"low": np.array(-1, np.float32), "high": np.array(2, np.float32)},
        outputs=["clipped", "raised", "lowered"],
    )
    _each(
        "binary-special",
        ["Add", "Mul", "Div", "Min", "Max", "Less", "Equal", "LessOrEqual"],
        {"a": special[:, None], "b": special},
    )
    _one("pow", "Pow", {"a": floats(2, -2, -2, 0, 0.5, 9), "b": floats(3, 3, 2, 0, -1.5, 0.5)})
    _one("fmod", "Mod", {"a": (5, 9), "b": floats(*range(1, 10)) / 7}, fmod=1)
    for a, b in [((4, 1, 9), (5, 1)), ((17, 1), (1, 19)), ((2, 3, 5, 7), (3, 1, 1)), ((), (33,))]:
        _each(f"broadcast-{_label(*a)}-{_label(*b)}", ["Sub", "Max"], {"a": a, "b": b})
    for dtype in [np.int32, np.int64]:
        pair = {
            "a": ints(7, -7, 7, -7, 0, 1, 2**30, -(2**30), 5, dtype=dtype),
            "b": ints(2, 2, -2, -2, 3, -1, 1, 7, 5, dtype=dtype),
        }
        _each(f"integers-{dtype.__name__}", ["Add", "Mul", "Div", "Mod", "Min", "Less"], pair)
    bits = {"a": random_tensor(3, 11) > 0, "b": random_tensor(11, seed=1) > 0}
    _each("logic", ["And", "Or", "Xor"], bits)
    _one("where", "Where", {"c": bits["a"], "a": (3, 1), "b": (11,)})
    _add(
        "casts",
        [node("Cast", ["x"], [f"y{to}"], to=to) for to in (3, 6, 7, 9)],
        {"x": np.round(random_tensor(37) * 20, 1)},
        outputs=["y3", "y6", "y7", "y9"],
    )
    _one("cast-to-double", "Cast", {"x": (37,)}, to=11)


def _movement():
    for shape, perm in [
        ((33, 65), (1, 0)),
        ((2, 3, 5, 7), (0, 2, 3, 1)),
        ((2, 17, 3, 16), (0, 2, 1, 3)),
        ((3, 1, 37, 41), (3, 1, 0, 2)),
    ]:
        _one(f"transpose-{_label(*shape)}", "Transpose", {"x": shape}, perm=perm)
    ends = {"starts": ints(1, -1), "ends": ints(8, 2), "axes": ints(0, 1), "steps": ints(3, -2)}
    _one("slice", "Slice", {"x": (9, 41)}, ends)
    _one("pad", "Pad", {"x": (3, 5, 9)}, {"pads": ints(1, 0, 2, 0, 3, 9), "value": floats(1.5)[0]})
    _one("concat-last", "Concat", {"a": (5, 3), "b": (5, 16), "c": (5, 1)}, axis=1)
    _one("concat-first", "Concat", {"a": (2, 9), "b": (0, 9), "c": (3, 9)}, axis=0)
    _one("concat-many", "Concat", {f"x{i}": (2, i + 1) for i in range(40)}, axis=1)
    _one("expand", "Expand", {"x": (3, 1)}, {"shape": ints(2, 3, 11)})
    _one("gather-rows", "Gather", {"x": (11, 19), "at": ints([0, -1, 3], [10, -11, 3])})
    _one("gather-last", "Gather", {"x": (3, 19), "at": np.arange(-19, 19, 3)}, axis=1)
    _one("gather-elements", "GatherElements", {"x": (2, 5), "at": ints([4, -5], [1, 1])}, axis=1)


def _reductions():
    for shape, axes in [
        ((1, 1), (1,)),
        ((7, 33), (1,)),
        ((33, 7), (0,)),
        ((3, 5, 67), (0, 2)),
        ((2, 37, 7, 7), (2, 3)),
        ((2, 49, 67), (1,)),
        ((257, 3), (1,)),
    ]:
        ops = ["ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin"]
        _add(
            f"reduce-{_label(*shape)}",
            [node(op, ["x", "axes"], [op], keepdims=0) for op in ops],
            {"x": shape},
            {"axes": ints(*axes)},
            ops,
        )
    # Small integers, so that the sum is exact in any order.
    million = np.round(random_tensor(1_000_003))
    _each("reduce-million", ["ReduceSum", "ReduceMax"], {"x": million})
    _one(
        "reduce-million-rows", "ReduceSum", {"x": np.tile(million, (2, 1)).T.copy()}, {"a": ints(0)}
    )
    _one("reduce-product", "ReduceProd", {"x": (5, 11)}, {"axes": ints(1)})
    _one("reduce-integers", "ReduceSum", {"x": np.arange(99).reshape(3, 33)}, {"axes": ints(1)})
    for shape in [(1, 1), (3, 7), (5, 33), (2, 3, 257), (2, 50021)]:
        _one(f"softmax-{_label(*shape)}", "Softmax", {"x": random_tensor(*shape) * 5})
        if shape[-1] > 1:
            affine = {"scale": shape[-1:], "bias": shape[-1:]}
            x = random_tensor(*shape) + 3
            _one(f"layer-norm-{_label(*shape)}", "LayerNormalization", {"x": x}, affine)
    _one("softmax-middle", "Softmax", {"x": (3, 5, 9)}, axis=1)
    _one("softmax-masked", "Softmax", {"x": floats([1, -np.inf, 2], [-1e30, -1e30, -1e30])})


def _matmuls():
    for m, k, n in [
        (1, 1, 1),
        (1, 513, 1001),
        (7, 3, 17),
        (13, 31, 1),
        (65, 129, 33),
        (49, 67, 1031),
        (19, 9001, 47),
        (601, 17, 24),
    ]:
        _one(f"matmul-{_label(m, k, n)}", "MatMul", {"a": (m, k), "b": (k, n)})
        _one(f"dense-{_label(m, k, n)}", "Gemm", {"a": (m, k)}, {"w": (n, k), "b": (n,)}, transB=1)
    _one("matmul-batch", "MatMul", {"a": (2, 1, 7, 19), "b": (3, 19, 17)})
    _one("matmul-batch-weights", "MatMul", {"a": (2, 3, 7, 19)}, {"b": (3, 19, 17)})
    _one("matmul-transposed", "Gemm", {"a": (19, 7), "b": (17, 19)}, transA=1, transB=1)
    whole = np.arange(-60, 60, dtype=np.int32)
    _one("matmul-integers", "MatMul", {"a": whole.reshape(10, 12), "b": whole.reshape(12, 10)})
    wide = random_tensor(9, 9, dtype=np.float64)
    _one("matmul-doubles", "MatMul", {"a": wide}, {"b": wide})


def _convolutions():
    same = {"pads": [1, 1, 1, 1]}
    for name, x, w, attributes in [
        ("3x3", (1, 5, 9, 11), (17, 5, 3, 3), same),
        ("3x3-wide", (2, 67, 13, 9), (35, 67, 3, 3), same),
        ("3x3-deep", (1, 1031, 5, 5), (19, 1031, 3, 3), same),
        ("3x3-unpadded", (1, 32, 19, 22), (48, 32, 3, 3), {}),
        ("stem", (1, 3, 33, 31), (16, 3, 7, 7), {"pads": [3, 3, 3, 3], "strides": [2, 2]}),
        ("1x1", (2, 19, 7, 5), (33, 19, 1, 1), {}),
        ("1x1-strided", (1, 19, 7, 8), (9, 19, 1, 1), {"strides": [2, 2]}),
        ("dilated", (1, 4, 13, 12), (5, 4, 3, 2), {"dilations": [2, 3], "pads": [0, 2, 1, 3]}),
        ("grouped", (2, 12, 7, 7), (15, 4, 3, 3), same | {"group": 3}),
        ("patches", (1, 3, 16, 24), (23, 3, 8, 8), {"strides": [8, 8]}),
        ("one-pixel", (1, 7, 1, 1), (3, 7, 3, 3), same),
        ("1d", (2, 5, 37), (7, 5, 4), {"pads": [3, 0], "strides": [3]}),
        ("3d", (1, 3, 5, 6, 7), (4, 3, 3, 3, 3), {"pads": [1] * 6}),
        ("depthwise", (2, 19, 9, 23), (19, 1, 3, 3), same | {"group": 19}),
        (
            "depthwise-5",
            (1, 8, 7, 30),
            (8, 1, 5, 5),
            {"group": 8, "pads": [2] * 4, "strides": [2, 2]},
        ),
        ("depthwise-doubling", (1, 5, 6, 6), (10, 1, 3, 3), same | {"group": 5}),
        (
            "depthwise-dilated",
            (1, 9, 5, 90),
            (9, 1, 3, 3),
            {"group": 9, "dilations": [1, 31], "pads": [1, 31] * 2},
        ),
        ("depthwise-long", (1, 9, 41), (9, 1, 31), {"group": 9, "pads": [15, 15]}),
    ]:
        _one(f"conv-{name}", "Conv", {"x": x}, {"w": w, "b": w[:1]}, **attributes)
    _one("conv-given-weights", "Conv", {"x": (1, 6, 7, 7), "w": (18, 3, 3, 3)}, group=2, **same)
    for op in ["MaxPool", "AveragePool"]:
        x = {"x": random_tensor(2, 11, 13, 29) - 3}
        _one(f"{op}-3x3", op, x, kernel_shape=[3, 3], strides=[2, 2], **same)
        _one(f"{op}-ceil", op, x, kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1)
        _one(f"{op}-1d", op, {"x": (1, 3, 50)}, kernel_shape=[17], pads=[2, 5])
    _one("global-pool", "GlobalAveragePool", {"x": (2, 67, 7, 5)})


def _attention(mask):
    return [
        node("Transpose", ["k"], ["kt"], perm=[0, 1, 3, 2]),
        node("MatMul", ["q", "kt"], ["scores"]),
        node("Mul", ["scores", "scale"], ["scaled"]),
        node("Add", ["scaled", "mask"], ["masked"])
        if mask
        else node("Identity", ["scaled"], ["masked"]),
        node("Softmax", ["masked"], ["weights"]),
        node("MatMul", ["weights", "v"], ["y"]),
    ]


def _fused():
    scale = {"scale": floats(0.3)[0]}
    for m, n, d in [(1, 1, 1), (7, 33, 5), (67, 129, 32)]:
        qkv = {"q": (2, 3, m, d), "k": (2, 3, n, d), "v": (2, 3, n, d + 1)}
        _add(f"attention-{_label(m, n, d)}", _attention(mask=False), qkv, scale)
    mask = np.where(random_tensor(2, 1, 67, 129) > 1, np.finfo(np.float32).min, 0).astype("f4")
    mask[0, 0, 3] = np.finfo(np.float32).min
    _add("attention-masked", _attention(mask=True), qkv | {"mask": mask}, scale)
    _add(
        "residual-block",
        [
            node("Conv", ["x", "w1", "b"], ["a"], pads=[1] * 4),
            node("Sigmoid", ["a"], ["gate"]),
            node("Mul", ["a", "gate"], ["swish"]),
            node("GlobalAveragePool", ["swish"], ["mean"]),
            node("Mul", ["swish", "mean"], ["excited"]),
            node("Conv", ["excited", "w2"], ["c"]),
            node("Add", ["c", "x"], ["y"]),
        ],
        {"x": (2, 9, 11, 13)},
        {"w1": (21, 9, 3, 3), "b": (21,), "w2": (9, 21, 1, 1)},
    )
    _add(
        "split-heads",
        [
            node("MatMul", ["x", "w"], ["p"]),
            node("Reshape", ["p", "heads"], ["h"]),
            node("Transpose", ["h"], ["t"], perm=[1, 0, 2]),
            node("Add", ["t", "bias"], ["y"]),
        ],
        {"x": (13, 10)},
        {"w": (10, 48), "heads": ints(13, 3, 16), "bias": (3, 1, 16)},
    )
    _add(
        "shared-intermediate",
        [
            node("MatMul", ["x", "w"], ["p"]),
            node("Relu", ["p"], ["r"]),
            node("MatMul", ["r", "w"], ["q"]),
            node("Add", ["q", "p"], ["y"]),
        ],
        {"x": (5, 17)},
        {"w": (17, 17)},
        ["y", "r", "p"],
    )


def _bounded():
    _add(
        "bounded-empty",
        [node("MatMul", ["a", "b"], ["product"]), node("ReduceSum", ["a", "axes"], ["sum"])],
        {"a": (3, 0), "b": (0, 5)},
        {"axes": ints(1)},
        ["product", "sum"],
        shapes={"a": [3, "n"], "b": ["n", 5]},
        dims={"n": "0..40"},
    )
    for n in [1, 6, 37]:
        _add(
            f"bounded-attention-{n}",
            _attention(mask=False),
            dict.fromkeys("qkv", (1, 2, n, 9)),
            {"scale": floats(0.3)[0]},
            shapes={name: [1, 2, "n", 9] for name in "qkv"},
            dims={"n": "1..200"},
        )
        _add(
            f"bounded-dense-{n}",
            [node("MatMul", ["x", "w"], ["p"]), node("LayerNormalization", ["p", "s"], ["y"])],
            {"x": (2, n, 11)},
            {"w": (11, 21), "s": (21,)},
            shapes={"x": ["b", "n", 11]},
            dims={"b": "1..3", "n": "1..37"},
        )
        _add(
            f"bounded-image-{n}",
            [
                node("Conv", ["x", "w"], ["c"], pads=[1] * 4, strides=[2, 2]),
                node("Conv", ["c", "d"], ["e"], pads=[1] * 4, group=9),
                node("MaxPool", ["e"], ["y"], pads=[1] * 4, kernel_shape=[3, 3]),
            ],
            {"x": (1, 3, 5, n)},
            {"w": (9, 3, 3, 3), "d": (9, 1, 3, 3)},
            shapes={"x": [1, 3, "h", "w"]},
            dims={"h": "1..8", "w": "1..64"},
        )


def _ordering():
    random = np.random.default_rng(0)
    for shape, axis in [((3, 13), 1), ((5, 33), 0), ((70001,), 0)]:
        x = random.integers(-9, 9, shape).astype(np.float32)
        _one(f"running-sum-{_label(*shape)}", "CumSum", {"x": x}, {"axis": np.array(axis)})

    def top_k(name, x, k, shapes=None, dims=None, **attributes):
        nodes = [node("TopK", ["x", "k"], ["y", "at"], **attributes)]
        _add(f"top-{name}", nodes, {"x": x}, {"k": ints(k)}, None, shapes or {}, dims or {})

    ties = random.integers(0, 5, (3, 13))
    top_k("5-of-13", ties.astype(np.float32), 5)
    top_k("3-of-3", ties, 3, axis=0, largest=0)
    top_k("3-of-bounded", (2, 7), 3, {"x": [2, "n"]}, {"n": "3..8"})

    rows = {"x": (3, 19), "at": random.integers(-3, 3, (7, 1)), "new": (7, 19)}
    _one("scatter-rows-add", "ScatterND", rows, reduction="add")
    elements = {"x": (3, 2), "at": random.integers(-2, 2, (3, 4)), "new": (3, 4)}
    for reduction in ["none", "min"]:
        _one(f"scatter-{reduction}", "ScatterElements", elements, axis=1, reduction=reduction)
    columns = {"x": (5, 37), "at": random.integers(-5, 5, (2, 37)), "new": (2, 37)}
    _one("scatter-columns", "ScatterElements", columns)
    cache = {"x": (2, 4099, 33), "at": ints(1, 4098, 0, 77).reshape(2, 2), "new": (2, 33)}
    _one("scatter-cache", "ScatterND", cache)
    for n in [0, 3]:
        _add(
            f"scatter-bounded-{n}",
            [node("ScatterElements", ["x", "at", "new"], ["y"], reduction="add")],
            {"x": (5,), "at": random.integers(0, 5, n), "new": (n,)},
            shapes={"x": ["m"], "at": ["n"], "new": ["n"]},
            dims={"m": "1..9", "n": "0..3"},
        )


def halves(*shape, seed=0):
    return random_tensor(*shape, seed=seed, dtype=np.float16)


def _float16():
    for m, k, n in [(65, 129, 33), (64, 96, 80)]:
        factors = {"a": halves(m, k), "b": halves(k, n, seed=1)}
        _one(f"float16-matmul-{_label(m, k, n)}", "MatMul", factors)
    for m, k, n in [(1, 513, 301), (64, 96, 80)]:
        layer = {"w": halves(k, n, seed=1).T, "b": halves(n)}
        _one(f"float16-dense-{_label(m, k, n)}", "Gemm", {"a": halves(m, k)}, layer, transB=1)
    for name, w, attributes in [
        ("3x3", (24, 16, 3, 3), {"pads": [1] * 4}),
        ("1x1", (33, 16, 1, 1), {}),
        ("depthwise", (16, 1, 3, 3), {"pads": [1] * 4, "group": 16}),
    ]:
        layer = {"w": halves(*w, seed=1), "b": halves(w[0], seed=2)}
        _one(f"float16-conv-{name}", "Conv", {"x": halves(2, 16, 9, 11)}, layer, **attributes)
    _one("float16-pool", "MaxPool", {"x": halves(1, 5, 9, 9)}, kernel_shape=[3, 3], pads=[1] * 4)
    for m, n, d in [(7, 33, 5), (64, 128, 32)]:
        sizes = {"q": m, "k": n, "v": n}
        qkv = {name: halves(2, 3, size, d, seed=ord(name)) for name, size in sizes.items()}
        qkv["mask"] = np.where(halves(2, 1, m, n) > 1, -65504, 0).astype(np.float16)
        scale = {"scale": np.float16(0.125)}
        _add(f"float16-attention-{_label(m, n, d)}", _attention(mask=True), qkv, scale)
    # The squares overflow float16, and the first row needs an epsilon that it cannot hold.
    x = halves(5, 384) * 300
    x[0] = 0
    affine = {"scale": halves(384, seed=1), "bias": halves(384, seed=2)}
    _one("float16-layer-norm", "LayerNormalization", {"x": x}, affine, epsilon=1e-12)
    _one("float16-softmax", "Softmax", {"x": halves(5, 33) * 5})
    _each("float16-unary", ["Relu", "Neg", "Tanh", "Sigmoid", "Exp"], {"x": halves(36, 32)})
    _one("float16-transpose", "Transpose", {"x": halves(33, 65)})
    _one("float16-concat", "Concat", {"a": halves(5, 3), "b": halves(5, 16)}, axis=1)
    _one("float16-gather", "Gather", {"x": halves(11, 19), "at": ints(0, -1, 3)})


def causal_mask(size, window=None):
    behind = np.arange(size)[:, None] - np.arange(size)
    return np.where((behind >= 0) & (behind < (window or size)), 0, -np.inf)


def _matrix_units():
    """Sizes at which whole vectors are copied, through more steps than a pipeline has stages."""
    for transposes in ["00", "01", "10", "11"]:
        a, b = halves(136, 424), halves(424, 72, seed=1)
        trans_a, trans_b = map(int, transposes)
        factors = {"a": a.T.copy() if trans_a else a, "b": b.T.copy() if trans_b else b}
        _one(f"float16-gemm-{transposes}", "Gemm", factors, transA=trans_a, transB=trans_b)
    deep = {"a": halves(2, 24, 4104), "b": halves(2, 4104, 40, seed=1)}
    _one("float16-matmul-deep", "MatMul", deep)
    for k, n in [(520, 264), (4104, 72)]:
        _one(f"float16-vector-{_label(k, n)}", "MatMul", {"a": halves(2, k), "b": halves(k, n)})
    _one("float16-vector-rows", "Gemm", {"a": halves(1, 520), "b": halves(67, 520)}, transB=1)
    _add(
        "float16-residual-layer",
        [
            node("MatMul", ["x", "w"], ["p"]),
            node("Add", ["p", "bias"], ["biased"]),
            node("Add", ["biased", "x"], ["y"]),
        ],
        {"x": halves(3, 37, 96)},
        {"w": halves(96, 96, seed=1), "bias": halves(96, seed=2)},
        shapes={"x": [3, "n", 96]},
        dims={"n": "1..64"},
    )
    stem = {"w": halves(16, 3, 7, 7, seed=1)}
    _one("float16-stem", "Conv", {"x": halves(1, 3, 33, 31)}, stem, pads=[3] * 4, strides=[2, 2])
    scale = {"scale": np.float16(0.125)}
    for size, head in [(200, 64), (97, 80), (144, 128)]:
        qkv = {name: halves(1, 2, size, head, seed=ord(name)) for name in "qkv"}
        _add(f"float16-attention-{_label(size, head)}", _attention(mask=False), qkv, scale)
    qkv["mask"] = causal_mask(size).astype(np.float16)
    _add("float16-attention-causal", _attention(mask=True), qkv, scale)


def _own_rules():
    for name, nodes, inputs, constants, outputs in exact_cases():
        OWN_RULE_CASES[name] = Case(nodes, inputs, constants, list(outputs)), outputs

    # ONNX Runtime multiplies no bfloat16. These sums are whole, and bfloat16 holds them.
    a, b = (np.sign(np.round(random_tensor(*shape))) for shape in [(72, 136), (136, 40)])
    nodes = [node("Cast", [name], [f"{name}16"], to=16) for name in "ab"]
    nodes += [node("MatMul", ["a16", "b16"], ["p"]), node("Cast", ["p"], ["y"], to=1)]
    OWN_RULE_CASES["bfloat16-matmul"] = Case(nodes, {"a": a, "b": b}), {"y": a @ b + 0}

    least = np.iinfo(np.int32).min
    a, b, y = np.array([[5, least, -7], [0, -1, 2], [0, least, -3]], np.int32)
    division = Case([node("Div", ["a", "b"], ["y"])], {"a": a, "b": b})
    OWN_RULE_CASES["integer-division-never-traps"] = division, {"y": y}

    x = np.ones((3, 67), np.float32)
    x[0, 0] = x[1, 66] = np.nan
    nodes = [
        node("Relu", ["x"], ["relu"]),
        node("ReduceMax", ["x", "axes"], ["max"], keepdims=0),
        node("ReduceMin", ["x", "axes"], ["min"], keepdims=0),
    ]
    outputs = {"relu": x, "max": floats(np.nan, np.nan, 1), "min": floats(np.nan, np.nan, 1)}
    extremes = Case(nodes, {"x": x}, {"axes": ints(1)}, list(outputs))
    OWN_RULE_CASES["nan-survives-minimum-and-maximum"] = extremes, outputs

    x = floats(1, np.nan, -np.inf, np.inf, np.nan, 1)
    order = ints(1, 4, 3, 0, 5)
    top = Case([node("TopK", ["x", "k"], ["y", "at"])], {"x": x}, {"k": ints(5)})
    OWN_RULE_CASES["nan-sorts-as-the-greatest"] = top, {"y": x[order], "at": order}


_own_rules()
_float16()
_matrix_units()
_ordering()
for _family in (_elementwise, _movement, _reductions, _matmuls, _convolutions, _fused, _bounded):
    _family()
