"""The builder's operators and functions, against NumPy."""

import math

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import tenon
from support.onnx_models import random_tensor
from tenon import ir

X = random_tensor(2, 3, 4)
W = random_tensor(4, 5, seed=1)
FILTERS = random_tensor(2, 4, 3, seed=2)
PICKS = np.argsort(random_tensor(2, 3, 4, seed=3), 2)
ERF = np.vectorize(math.erf, [np.float32])
PADDED = np.pad(X, [(0, 0), (1, 0), (0, 0)])
WINDOWS = sliding_window_view(PADDED, 2, 1).swapaxes(2, 3)
WHOLE = (X * 8).astype(np.int32)


def softmax(x, axis=-1):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def whole(x):
    return (x * 8).astype(np.int32)


# These work on values and on arrays alike.
OPERATORS = {
    "arithmetic": lambda x: (1 - x) * (2 + x) / 3 - 2 / (abs(-x) + 1) - 0.5 * x,
    "powers": lambda x: abs(x) ** 1.5 + 2**x,
    "products": lambda x: X[0].T @ (x @ W),
    "comparisons": lambda x: ((x < 0.5) & (x >= -0.5)) ^ ((x > X[0]) | ~(x <= 0)),
    "bits": lambda x: (3 & (whole(x) << 2)) + (5 | (whole(x) >> 1)) + (6 ^ whole(x)),
}

FUNCTIONS = {
    "sqrt": (lambda x: ir.sqrt(abs(x)), np.sqrt(abs(X))),
    "log": (lambda x: ir.log(abs(x)), np.log(abs(X))),
    "log1p": (lambda x: ir.log1p(abs(x)), np.log1p(abs(X))),
    **{
        name: (getattr(ir, name), getattr(np, name)(X))
        for name in ["exp", "expm1", "tanh", "sin", "cos", "floor", "ceil", "round"]
    },
    "erf": (ir.erf, ERF(X)),
    "minimum": (lambda x: ir.minimum(0.25, x), np.minimum(X, 0.25)),
    "maximum": (lambda x: ir.maximum(x, X[0]), np.maximum(X, X[0])),
    "clamp": (lambda x: ir.clamp(x, -0.5, 0.25), X.clip(-0.5, 0.25)),
    "equal": (lambda x: ir.equal(x, X[0]), np.equal(X, X[0])),
    "select": (lambda x: ir.select(x < 0, 1.0, 2.0), np.where(X < 0, 1, 2).astype(np.float32)),
    "relu": (ir.relu, np.maximum(X, 0)),
    "sigmoid": (ir.sigmoid, 1 / (1 + np.exp(-X))),
    "softplus": (ir.softplus, np.log1p(np.exp(X))),
    "gelu": (ir.gelu, X / 2 * (1 + ERF(X / math.sqrt(2)))),
    "broadcast": (lambda x: ir.broadcast(x, (2, *x.shape)), np.stack([X, X])),
    "reshape": (lambda x: ir.reshape(x, (x.shape[0] * 3, 4)), X.reshape(6, 4)),
    "transpose": (lambda x: ir.transpose(x, (-1, 0, 1)), X.transpose(2, 0, 1)),
    "transpose_matrix": (ir.transpose_matrix, X.swapaxes(1, 2)),
    "move_axis": (lambda x: ir.move_axis(x, 0, -1), np.moveaxis(X, 0, -1)),
    "unsqueeze": (lambda x: ir.unsqueeze(x, (-1, 1)), X[:, None, :, :, None]),
    "squeeze": (lambda x: ir.squeeze(ir.unsqueeze(x, (0, -1)), -1), X[None]),
    "slice": (lambda x: ir.slice(x, (0, 2, 1), (1, 3, 2), (1, -1, 2)), X[:1, ::-1, 1::2]),
    "slice_axis": (lambda x: ir.slice_axis(x, 0, x.shape[0] - 1, 1), X[-1:]),
    "split": (lambda x: ir.split(x, -1, (1, 3))[1], X[..., 1:]),
    "concat": (lambda x: ir.concat([X, x], -3), np.concatenate([X, X])),
    "pad": (lambda x: ir.pad(x, (0, 1, 0), (0, 0, 0)), PADDED),
    "repeat": (lambda x: ir.repeat(x, -2, 2), X.repeat(2, 1)),
    "gather": (lambda x: ir.gather(x, [-1, 0], 1), X[:, [-1, 0]]),
    "gather_elements": (
        lambda x: ir.gather_elements(x, PICKS[:1], -1),
        np.take_along_axis(X[:1], PICKS[:1], -1),
    ),
    "reduce_sum": (ir.reduce_sum, X.sum()),
    "reduce_product": (lambda x: ir.reduce_product(x, -1), X.prod(-1)),
    "reduce_min": (lambda x: ir.reduce_min(x, (2, 0)), X.min((0, 2))),
    "reduce_max": (lambda x: ir.reduce_max(x, 1, keepdims=True), X.max(1, keepdims=True)),
    "mean": (lambda x: ir.mean(x, (0, -1)), X.mean((0, 2))),
    "argmin": (lambda x: ir.argmin(x, -2), X.argmin(1)),
    "argmax": (lambda x: ir.argmax(x, 0, keepdims=True), X.argmax(0, keepdims=True)),
    "softmax": (ir.softmax, softmax(X)),
    "log_softmax": (lambda x: ir.log_softmax(x, 1), np.log(softmax(X, 1))),
    "layer_norm": (
        lambda x: ir.layer_norm(x, 0.5),
        (X - X.mean(2, keepdims=True)) / np.sqrt(X.var(2, keepdims=True) + 0.5),
    ),
    "attention": (
        lambda x: ir.attention(x, x, X[0], 0.5, W[0, :3]),
        softmax(X @ X.swapaxes(1, 2) * 0.5 + W[0, :3]) @ X[0],
    ),
    "conv": (lambda x: ir.conv(x, FILTERS, low=1), np.einsum("nokc,kcf->nof", WINDOWS, FILTERS)),
    "max_pool": (lambda x: ir.max_pool(x, 2, dilations=2), X[:, ::2].max(1, keepdims=True)),
    "sum_pool": (lambda x: ir.sum_pool(x, (2,), strides=2, low=[1]), WINDOWS.sum(2)[:, ::2]),
    "windows": (lambda x: ir.windows(x, 2, low=1), WINDOWS),
    "running_sum": (lambda x: ir.running_sum(x, -1), X.cumsum(2)),
    "running_product": (lambda x: ir.running_product(x, 1), X.cumprod(1)),
    "arg_sort": (lambda x: ir.arg_sort(x, 1, 2, descending=True), np.argsort(-X, 1)[:, :2]),
    "search_sorted": (
        lambda x: ir.search_sorted(x.graph.constant([-0.5, 0.0]), ir.reshape(x, x.shape[0] * 12)),
        np.searchsorted([-0.5, 0], X.ravel(), "right"),
    ),
    "scatter": (
        lambda x: ir.scatter(x, ir.broadcast(x.graph.constant(PICKS[:1]), x.shape), -x, 2, "sum"),
        X + np.take_along_axis(-X, np.argsort(PICKS[:1], 2), 2),
    ),
    "sparse_matmul": (
        lambda x: ir.sparse_matmul(([2, 3], [1, 0], [0, 0, 2]), ir.reduce_sum(x, 0)),
        np.float32([[0, 0, 0], [3, 2, 0]]) @ X.sum(0),
    ),
    "sparse_transpose": (
        lambda x: ir.sparse_transpose((x.graph.constant(W[0, :3]), [2, 0, 1], [0, 1, 3]), 3)[0],
        W[0, [1, 2, 0]],
    ),
    "update_slice": (
        lambda x: ir.update_slice(x, 1, ir.slice_axis(-x, 2, 0, 2), 2),
        np.concatenate([X[..., :1], -X[..., :2], X[..., 3:]], 2),
    ),
    "op": (lambda x: ir.op("rem", whole(x), 3), np.fmod(WHOLE, 3)),
    "op with a type": (lambda x: ir.op("bitcast", x, dtype=np.uint32), X.view(np.uint32)),
    "op of nothing": (
        lambda x: x.graph.op("iota", dtype="int64", shape=x.shape[:2], axis=0),
        np.indices((2, 3))[0],
    ),
    "dim": (lambda x: x.shape[0] * x / (x.shape[0] + 1), X * 2 / 3),
}
CASES = FUNCTIONS | {name: (function, function(X)) for name, function in OPERATORS.items()}


@pytest.fixture(scope="module")
def graph():
    built = ir.Graph()
    x = built.input("x", (ir.dim("n", (1, 4)), 3, 4))
    for name, (function, _) in CASES.items():
        built.output(name, function(x))
    return built


def assert_all_agree(outputs):
    for name, (_, expected) in CASES.items():
        assert (name, outputs[name].dtype, outputs[name].shape) == (
            name,
            expected.dtype,
            expected.shape,
        )
        np.testing.assert_allclose(outputs[name], expected, rtol=1e-5, atol=1e-5, err_msg=name)


def test_every_function_has_a_case():
    others = {"Composite", "Dim", "Graph", "Size", "Value"}
    others |= {"encoding", "graph_pass", "load", "operator"}
    assert set(ir.__all__) - set(CASES) - others == {"max_size", "min_size"}


def test_the_evaluator_agrees_with_numpy(graph):
    assert_all_agree(graph.evaluate({"x": X}))


def test_the_compiled_graph_agrees_with_numpy(graph):
    assert_all_agree(tenon.compile(graph, opt_level=1).run({"x": X}))


def test_short_floats_keep_their_means_and_epsilons():
    graph = ir.Graph()
    x = graph.input("x", (70000,), "float16")
    graph.output("mean", ir.mean(x))
    graph.output("norm", ir.layer_norm(ir.slice_axis(x, 0, 0, 4), 1e-12))
    outputs = graph.evaluate({"x": np.full(70000, 2, np.float16)})
    np.testing.assert_array_equal(outputs["mean"], np.float16(2), strict=True)
    np.testing.assert_array_equal(outputs["norm"], np.zeros(4, np.float16), strict=True)
