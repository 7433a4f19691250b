"""The paths of the GPU templates that the operator suite's sizes and default limits miss."""

import numpy as np
import pytest
from onnx import helper

from support.exact_results import check_saturation_and_powers
from support.onnx_models import make_model, node, random_tensor
from support.oracle import assert_matches_onnxruntime, run_tenon

GPUS = ["opencl", "vulkan"]
# One compute unit gets the largest tiles, and a thousand the most splitting.
DEVICES = [
    "vulkan -compute-units=1 -subgroup-size=8",
    "opencl -compute-units=1000 -max-threads=32 -max-shared-bytes=8192",
]
INTEGERS = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64]


def check(tenon, target, nodes, inputs, constants=None):
    """Compares each result that no other node uses. An input may be given as just its shape."""
    inputs = {
        name: random_tensor(*value, seed=seed) if isinstance(value, tuple) else value
        for seed, (name, value) in enumerate(inputs.items())
    }
    used = {name for each in nodes for name in each.input}
    outputs = [each.output[0] for each in nodes if each.output[0] not in used]
    model = make_model(nodes, inputs, outputs, constants=constants)
    return assert_matches_onnxruntime(tenon, model, inputs, "--target", target)


def check_like_cpu(tenon, target, nodes, inputs):
    """For where ONNX leaves the result open, but Tenon does not."""
    model = make_model(nodes, inputs, [each.output[0] for each in nodes])
    expected = run_tenon(tenon, model, inputs, "--target", "llvm")
    for name, actual in run_tenon(tenon, model, inputs, "--target", target).items():
        np.testing.assert_array_equal(actual, expected[name], err_msg=name)


@pytest.mark.parametrize("target", DEVICES)
def test_products(tenon, target):
    nodes = [
        node("MatMul", ["a", "b"], ["tiled"]),
        node("Gemm", ["c", "d"], ["transposed"], transA=1, transB=1),
        node("MatMul", ["row", "c"], ["thin"]),
        node("Conv", ["x", "grouped"], ["g"], group=2, pads=[1, 0, 2, 1], dilations=[1, 2]),
        node("Conv", ["x", "depthwise"], ["w"], group=16, pads=[1] * 4),
    ]
    inputs = {"a": (252, 36), "b": (36, 244), "c": (2604, 12), "d": (20, 2604), "row": (2, 2604)}
    inputs |= {"x": (1, 16, 20, 24), "grouped": (24, 8, 3, 3), "depthwise": (16, 1, 3, 3)}
    check(tenon, target, nodes, inputs)


@pytest.mark.parametrize("target", DEVICES)
def test_rows(tenon, target):
    nodes = [
        node("Softmax", ["x"], ["along"]),
        node("Softmax", ["x"], ["across"], axis=0),
        node("LayerNormalization", ["x", "scale"], ["normal"]),
        node("ReduceSum", ["tall", "first"], ["sums"]),
        node("ReduceMax", ["tall"], ["largest"]),
    ]
    inputs = {"x": (37, 1004), "scale": (1004,), "tall": (70001, 3)}
    check(tenon, target, nodes, inputs, {"first": [0]})


@pytest.mark.parametrize("target", DEVICES)
def test_attention_with_masked_tiles_and_rows(tenon, target):
    mask = np.zeros((70, 100), np.float32)
    mask[1, :90] = mask[2, 5:] = mask[3] = -np.inf
    nodes = [
        node("Transpose", ["k"], ["kt"], perm=[0, 2, 1]),
        node("MatMul", ["q", "kt"], ["scores"]),
        node("Add", ["scores", "mask"], ["masked"]),
        node("Softmax", ["masked"], ["weights"]),
        node("MatMul", ["weights", "v"], ["y"]),
    ]
    inputs = {"q": (2, 70, 20), "k": (1, 100, 20), "v": (2, 100, 36), "mask": mask}
    y = check(tenon, target, nodes, inputs)["y"]
    assert np.isnan(y).any(axis=(0, 2)).nonzero()[0].tolist() == [3]


@pytest.mark.parametrize("target", GPUS)
def test_attention_on_projections_of_one_tensor(tenon, target):
    nodes = [
        node("MatMul", ["x", "wq"], ["pq"]),
        node("Add", ["pq", "bq"], ["q"]),
        node("MatMul", ["x", "wk"], ["k"]),
        node("MatMul", ["x", "wv"], ["pv"]),
        node("Add", ["bv", "pv"], ["v"]),
        node("Transpose", ["k"], ["kt"], perm=[0, 2, 1]),
        node("MatMul", ["q", "kt"], ["scores"]),
        node("Softmax", ["scores"], ["weights"]),
        node("MatMul", ["weights", "v"], ["y"]),
        node("Relu", ["k"], ["also_used"]),
    ]
    shapes = {"wq": (12, 10), "bq": (10,), "wk": (12, 10), "wv": (12, 7), "bv": (7,)}
    constants = {name: random_tensor(*shapes[name], seed=i) for i, name in enumerate(shapes, 1)}
    check(tenon, target, nodes, {"x": (2, 33, 12)}, constants)


def test_product_deeper_than_a_thread_may_loop(tenon):
    nodes = [node("MatMul", ["a", "b"], ["y"])]
    check(tenon, "vulkan -compute-units=1", nodes, {"a": (8, 140003), "b": (140003, 8)})


@pytest.mark.parametrize(
    ("target", "dtype"),
    [("vulkan", dtype) for dtype in [np.int8, np.uint16, np.int32, np.uint32, np.int64]]
    + [("opencl", dtype) for dtype in [np.int8, np.uint64]],
)
def test_integers_at_their_edges(tenon, target, dtype):
    limits = np.iinfo(dtype)
    small = np.array([0, 1, -1, 2, -7, limits.bits - 1, limits.bits]).astype(dtype)
    edges = np.concatenate([small, np.array([limits.min, limits.max], dtype)])
    nodes = [node(op, ["a", "b"], [op]) for op in ["Add", "Mul", "Div", "Max", "Less"]]
    nodes += [node(op, ["b"], [op]) for op in ["Abs", "BitwiseNot"]]
    nodes += [node("Mod", ["a", "b"], ["rem"], fmod=1)]
    if limits.min == 0:
        nodes += [node("BitShift", ["a", "b"], [way], direction=way) for way in ["LEFT", "RIGHT"]]
    check_like_cpu(tenon, target, nodes, {"a": edges[:, None], "b": edges})


@pytest.mark.parametrize("target", GPUS)
def test_casts_saturate_and_wrap(tenon, target):
    reals = np.array([np.nan, np.inf, 0, 0.9, 127.5, 256, 65535.5, 2**31, 2**32, 2**63, 2**64])
    inputs = {
        "real": np.concatenate([reals, -reals]).astype(np.float32),
        "whole": np.array([0, -1, 128, -129, 40000, -(2**31)], np.int32),
    }
    nodes = [
        node("Cast", [name], [f"{name}-{to}"], to=helper.np_dtype_to_tensor_dtype(to))
        for name in inputs
        for to in map(np.dtype, [bool, *INTEGERS])
    ]
    check_like_cpu(tenon, target, nodes, inputs)


@pytest.mark.parametrize("target", GPUS)
def test_functions_far_from_zero(tenon, target):
    x = np.array([1e-3, 0.8, -3.1415927, 100, -12345.6, 1e10, 3e38, np.inf], np.float32)
    y = np.array([-3, 0, 0.5, 2, 0.007], np.float32)
    nodes = [node("Sin", ["x"], ["sin"]), node("Cos", ["x"], ["cos"])]
    nodes += [node("Pow", ["x", "y"], ["pow"]), node("Mod", ["x", "y"], ["rem"], fmod=1)]
    inputs = {"x": x[:, None], "y": y}
    model = make_model(nodes, inputs, ["sin", "cos", "pow", "rem"])
    actual = run_tenon(tenon, model, inputs, "--target", target)
    x = x[:, None]
    with np.errstate(all="ignore"):
        expected = {"sin": np.sin(x), "cos": np.cos(x), "pow": x**y, "rem": np.fmod(x, y)}
    for name, values in expected.items():
        np.testing.assert_allclose(actual[name], values, rtol=1e-5, err_msg=name)


@pytest.mark.parametrize(
    ("target", "dtype"),
    [*((target, np.float32) for target in [*GPUS, "llvm"]), ("opencl", np.float64)],
)
def test_functions_saturate_and_whole_powers_are_exact(tenon, target, dtype):
    check_saturation_and_powers(tenon, target, dtype)


def test_more_workgroups_than_one_axis_of_a_grid_holds(tenon):
    nodes = [node("Equal", ["a", "b"], ["y"])]
    a = np.arange(2903, dtype=np.int32)
    check(tenon, "vulkan -max-threads=128", nodes, {"a": a[:, None], "b": a})
