"""Sweeps operators over opsets, attributes and extreme values that ONNX's node tests leave out."""

from itertools import product

import numpy as np
import pytest
from onnx import TensorProto

from support.onnx_models import random_tensor

INT_MAX, INT_MIN = 2**63 - 1, -(2**63)

FUNCTIONS = {
    "Acos": np.arccos,
    "Acosh": np.arccosh,
    "Asin": np.arcsin,
    "Asinh": np.arcsinh,
    "Atan": np.arctan,
    "Atanh": np.arctanh,
    "Cosh": np.cosh,
    "Sinh": np.sinh,
    "Sign": np.sign,
    "Elu": lambda x: np.where(x < 0, np.expm1(x), x),
    "Sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "Softplus": lambda x: np.logaddexp(x, 0),
}


@pytest.mark.parametrize(("dtype", "rtol"), [(np.float32, 1e-5), (np.float64, 1e-12)])
def test_functions_are_precise_over_their_whole_range(cases, dtype, rtol):
    magnitudes = [0, 1e-20, 1e-6, 1e-3, 0.3, 0.7, 0.9999, 1, 1.0001, 2, 30, 89, 1e5, 1e30, np.inf]
    x = np.array([*magnitudes, *np.negative(magnitudes), np.nan], dtype)
    name = cases.input(x)
    with np.errstate(all="ignore"):
        expected = {
            cases.add(op_type, name): function(x.astype(np.float64)).astype(dtype)
            for op_type, function in FUNCTIONS.items()
        }
    cases.compare(cases.run(), expected, rtol=rtol, atol=1e-37)


def test_integer_arithmetic_is_exact(cases):
    a = cases.input(np.array([[-7], [-6], [0], [7], [2**53 + 1]]))
    b = cases.input(np.array([-3, -1, 2, 5]))
    cases.add("Div", a, b)
    cases.add("Mod", a, b)
    cases.check()


def test_integer_powers_are_exact(cases):
    rows = [(3, 39, 3**39), (-2, 63, INT_MIN), (0, 0, 1), (0, 64, 0), (-1, 101, -1), (1, -5, 1)]
    rows += [(-1, -3, -1), (2, -1, 0)]
    base, exponent, power = np.array(rows).T.copy()
    expected = {cases.add("Pow", base, exponent): power}
    cases.compare(cases.run(), expected)


@pytest.mark.parametrize("opset", [11, 13])
def test_softmax_family_follows_the_opset(cases, opset):
    cases.opset = opset
    x = cases.input(random_tensor(2, 3, 4))
    for op_type, axis in product(["Softmax", "LogSoftmax", "Hardmax"], [{}, {"axis": -2}]):
        cases.add(op_type, x, **axis)
    cases.check()


@pytest.mark.parametrize("opset", [7, 9])
def test_attributes_that_later_became_inputs(cases, opset):
    cases.opset = opset
    x = cases.input(random_tensor(2, 1, 6))
    cases.add("Clip", x, min=-0.5, max=0.25)
    cases.add("Clip", x, max=0.25)
    cases.add("Dropout", x, ratio=0.5)
    cases.add("Pad", x, pads=[0, 1, 2, 1, 0, -1], value=1.5)
    cases.add("ReduceSum", x, axes=[0, 2], keepdims=0)
    cases.add("ReduceMax", x)
    cases.add("Slice", x, starts=[1, -4], ends=[INT_MAX, -1], axes=[0, 2])
    cases.add("Split", x, axis=2, split=[1, 5], outputs=2)
    cases.add("Split", x, axis=2, outputs=3)
    cases.add("Squeeze", x)
    cases.add("Unsqueeze", x, axes=[4, 0])
    cases.check()


@pytest.mark.parametrize("step", [1, 3, -1, -2, 100])
def test_slice_clamps_its_bounds(cases, step):
    x = cases.input(random_tensor(5))
    for start, end in product([INT_MIN, -7, -2, 1, 5, INT_MAX], [INT_MIN, -6, -1, 0, 3, 9]):
        cases.add("Slice", x, [start], [end], [0], [step])
    cases.check()


@pytest.mark.parametrize("mode", ["constant", "reflect", "edge", "wrap"])
def test_pad(cases, mode):
    cases.opset = 19
    x = cases.input(random_tensor(2, 4, 5))
    cases.add("Pad", x, [0, 3, 1, 1, 2, 4], 2.5, mode=mode)
    cases.add("Pad", x, [2, -1, -1, 2], None, [-1, 1], mode=mode)
    cases.check()


@pytest.mark.parametrize("mode", ["reflect", "wrap"])
def test_pad_wider_than_the_axis(cases, mode):
    cases.opset = 19
    x = random_tensor(1, 3)
    expected = {cases.add("Pad", x, [2, 7, 1, 8], mode=mode): np.pad(x, [(2, 1), (7, 8)], mode)}
    cases.compare(cases.run(), expected)


def test_matmul_with_vectors_and_broadcast_batches(cases):
    shapes = [([3], [3]), ([3], [2, 3, 4]), ([2, 4, 3], [3]), ([2, 1, 4, 3], [5, 3, 1])]
    for a, b in shapes:
        cases.add("MatMul", random_tensor(*a), random_tensor(*b, seed=1))
    cases.check()


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhid, bhjd -> bhij", [(2, 3, 4, 5), (2, 3, 6, 5)]),
        ("bqc,bchw->bqhw", [(2, 3, 4), (2, 4, 5, 2)]),
        ("ij,jk,kl->li", [(2, 3), (3, 4), (4, 5)]),
        ("i,i,i", [(4,), (4,), (4,)]),
        ("...ij,...jk->...ik", [(2, 1, 3, 4), (1, 5, 4, 2)]),
        ("ij,ij->i", [(3, 1), (3, 4)]),
        ("ab,cd->db", [(2, 3), (4, 5)]),
        ("iji->j", [(3, 2, 3)]),
        ("bA", [(2, 3)]),
        (",i->i", [(), (3,)]),
    ],
)
def test_einsum(cases, equation, shapes):
    operands = [np.asarray(random_tensor(*shape, seed=i)) for i, shape in enumerate(shapes)]
    name = cases.add("Einsum", *operands, equation=equation)
    cases.compare(cases.run(), {name: np.asarray(np.einsum(equation, *operands))})


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_norms_whose_squares_would_overflow_or_underflow(cases, dtype):
    limits = np.finfo(dtype)
    scales = np.array([[limits.max / 8], [1], [limits.tiny], [0]], dtype)
    x = scales * np.array([3, -4], dtype)
    is_nonzero = (scales != 0).astype(dtype)
    expected = {
        cases.add("ReduceL2", x, [1]): scales * 5,
        cases.add("LpNormalization", x): is_nonzero * np.array([0.6, -0.8], dtype),
        cases.add("LpNormalization", x * 1.5, p=1): is_nonzero * np.array([3, -4], dtype) / 7,
    }
    cases.compare(cases.run(), expected, rtol=1e-6, atol=0)


def test_the_remainder_of_floats_has_the_sign_of_the_divisor(cases):
    cases.opset = 28
    x = np.array([[-4], [4], [0], [-0.0], [5], [-5]], np.float32)
    y = np.array([2, -2, np.inf, -np.inf], np.float32)
    name = cases.add("Mod", x, y)
    assert cases.run()[name].tobytes() == np.mod(x, y).tobytes()


def test_suppression_takes_an_empty_threshold_as_none(cases):
    boxes = np.array([[[0, 0, 1, 1], [0, 0.9, 1, 2], [5, 5, 6, 6]]], np.float32)
    scores, none = np.array([[[-1, -2, -3]]], np.float32), np.zeros(0, np.float32)
    name = cases.add("NonMaxSuppression", boxes, scores, [3], none, none)
    assert cases.run()[name][:, 2].tolist() == [0, 2]


def test_arg_extremes_with_ties_infinities_and_nan(cases):
    x = np.array([[1, 3, 3, 1], [-np.inf] * 4, [0, np.nan, 5, np.nan]], np.float32)
    expected = {
        cases.add("ArgMax", x, axis=1, keepdims=0): x.argmax(1),
        cases.add("ArgMin", x, axis=1, keepdims=0): x.argmin(1),
        cases.add("ArgMax", x, axis=1, keepdims=0, select_last_index=1): 3 - x[:, ::-1].argmax(1),
    }
    cases.compare(cases.run(), expected)


def test_log_sum_exp_does_not_overflow(cases):
    x = np.array([[1000, 1001], [-np.inf, -np.inf], [np.inf, 0]], np.float32)
    name = cases.add("ReduceLogSumExp", x, [1], keepdims=0)
    cases.compare(cases.run(), {name: np.logaddexp(x[:, 0], x[:, 1])})


def test_cumsum(cases):
    x = cases.input(np.arange(2 * 37).reshape(2, 37) % 5)
    for exclusive, reverse in product([0, 1], [0, 1]):
        cases.add("CumSum", x, -1, exclusive=exclusive, reverse=reverse)
    cases.add("CumSum", random_tensor(1000), 0)
    cases.check(atol=1e-4)


def test_gathers_and_scatters(cases):
    x = cases.input(random_tensor(3, 4, 5))
    cases.add("Gather", x, -1, axis=1)
    cases.add("GatherND", x, np.array([[[-1, 2], [0, -4]]]))
    cases.add("GatherND", x, np.array([[[-1, 2]], [[0, 1]], [[3, -5]]]), batch_dims=1)
    cases.add("ScatterND", x, [[2, -1], [0, 1]], random_tensor(2, 5, seed=1))
    cases.add("ScatterElements", x, [[[3, -1], [0, 1]]], random_tensor(1, 2, 2, seed=1), axis=1)
    cases.check()


def test_gather_nd_checks_each_index_against_its_own_axis(cases, tenon):
    cases.add("GatherND", random_tensor(3, 4), np.array([[0, 4]]))
    np.savez(tenon.directory / "inputs.npz", **cases.inputs)

    process = tenon("run", cases.save(), "-i", "inputs.npz")

    assert process.returncode == 1
    assert "out of range" in process.stderr


@pytest.mark.parametrize("shape", [(3, 4), (2, 4, 5), (2, 4, 3, 2)])
def test_batch_normalization_at_any_rank(cases, shape):
    scale, bias, mean = (cases.constant(random_tensor(4, seed=seed)) for seed in (1, 2, 3))
    variance = [0.5, 1.0, 2.0, 0.001]
    cases.add(
        "BatchNormalization", random_tensor(*shape), scale, bias, mean, variance, epsilon=0.01
    )
    cases.check()


@pytest.mark.parametrize(("opset", "parameters"), [(18, 2), (21, 6)])
def test_group_normalization_follows_the_opset(cases, opset, parameters):
    cases.opset = opset
    x = random_tensor(2, 6, 5)
    scale, bias = random_tensor(parameters, seed=1), random_tensor(parameters, seed=2)
    name = cases.add("GroupNormalization", x, scale, bias, num_groups=2)

    groups = x.reshape(2, 2, -1)
    groups = (groups - groups.mean(2, keepdims=True)) / np.sqrt(groups.var(2, keepdims=True) + 1e-5)
    expected = groups.reshape(2, parameters, -1) * scale[:, None] + bias[:, None]
    cases.compare(cases.run(), {name: expected.reshape(x.shape)})


def test_scalars_and_empty_tensors(cases):
    scalar = cases.input(np.array(2.5, np.float32))
    empty = cases.input(np.zeros((2, 0), np.float32))
    cases.add("Add", scalar, 1.5)
    cases.add("Shape", scalar)
    cases.add("ReduceSum", scalar)
    cases.add("Reshape", scalar, [1, -1])
    cases.add("Cast", scalar, to=TensorProto.BOOL)
    cases.add("Relu", empty)
    cases.add("ReduceSum", empty, [1])
    cases.add("Concat", empty, random_tensor(2, 3), empty, axis=1)
    cases.add("MatMul", empty, np.zeros((0, 3), np.float32))
    cases.add("Range", 5, 2, 1)
    cases.check()
