"""What tensor expressions mean, and what they refuse."""

import functools

import numpy as np
import pytest

import tenon
from support.onnx_models import make_model, node, random_tensor
from tenon import te


def build(inputs, *outputs, target="llvm"):
    return te.build(te.create_schedule(outputs), [*inputs, *outputs], target)


@pytest.mark.parametrize("target", ["llvm", "vulkan"])
def test_functions_and_operators_are_numpys(target):
    x, n = np.abs(random_tensor(19)) + 0.1, np.arange(-9, 10, dtype=np.int32)
    a, b = te.placeholder(19), te.placeholder(19, np.int32)
    cases = [
        (
            lambda i: te.exp(a[i]) / 2 - te.log(a[i]) * te.sqrt(a[i]),
            np.exp(x) / 2 - np.log(x) * x**0.5,
        ),
        (
            lambda i: te.sin(a[i]) + te.power(a[i], 1.5) + te.tanh(-a[i]),
            np.sin(x) + x**1.5 - np.tanh(x),
        ),
        (lambda i: np.float32(2) * a[i] + i / 2.0, 2 * x + np.arange(19, dtype=np.float32) / 2),
        (lambda i: b[i] // 4 * 100 + b[i] % -4 + (b[i] >> 1), n // 4 * 100 + n % -4 + (n >> 1)),
        (lambda i: (i - 9) // 4 * 100 + (i - 9) % 4, (n // 4 * 100 + n % 4).astype(np.int64)),
        (lambda i: te.any(b[i] != 3, a[i] > 5) & ~(i == 0), ((n != 3) | (x > 5)) & (n != -9)),
        (lambda i: (a[i] * 3).astype("float16"), (x * 3).astype(np.float16)),
    ]
    results = build([a, b], *[te.compute(19, each) for each, _ in cases], target=target)(x, n)
    for result, (_, expected) in zip(results, cases, strict=True):
        np.testing.assert_allclose(result, expected, rtol=1e-5, atol=1e-5)
        assert result.dtype == expected.dtype


def test_half_floats_are_summed_as_float32():
    a, k = te.placeholder(4096, "float16"), te.reduce_axis((0, 4096))
    total = build([a], te.compute((), lambda: te.sum(a[k], k)))(np.ones(4096, np.float16))
    assert (total.dtype, total) == (np.float32, 4096)


def test_an_open_size_may_be_zero():
    n = te.var("n", (0, 9))
    a, k = te.placeholder((3, n)), te.reduce_axis((0, n))
    model = build([a], te.compute(3, lambda i: te.prod(a[i, k], k)))
    for size in (0, 1, 9):
        x = random_tensor(3, size)
        np.testing.assert_allclose(model(x), x.prod(1), rtol=1e-5)


@pytest.mark.parametrize("target", ["llvm", "vulkan"])
def test_a_subscript_from_data_is_checked_where_it_is_read(target):
    a, at = te.placeholder(4), te.placeholder(2, "int32")
    picked = te.compute(2, lambda i: te.if_then_else(at[i] == 99, -1, a[at[i]]))
    model = build([a, at], picked, target=target)
    x = np.float32([10, 11, 12, 13])
    assert model(x, np.int32([99, -2])).tolist() == [-1, 12]
    with pytest.raises(tenon.Error, match="out of range"):
        model(x, np.int32([0, 4]))


def test_a_wrong_guard_is_an_error_and_reads_nothing():
    a = te.placeholder(4)
    model = build([a], te.compute(4, lambda i: te.if_then_else(i > 0, a[i + 1], 0)))
    with pytest.raises(tenon.Error, match="out of range"):
        model(random_tensor(4))


A, N, K = te.placeholder(8, name="a"), te.placeholder(8, "int8"), te.reduce_axis((0, 8), "k")
TOTAL = te.compute((), lambda: te.sum(A[K], K))


@pytest.mark.parametrize(
    ("element", "message"),
    [
        (lambda i: A[i + 1], "reads 'a' from 1 to 8 along axis 0, whose size is 8"),
        (lambda i: A[i, i], "takes 1 subscripts, not 2"),
        (lambda i: A[A[i]], "must be an integer"),
        (lambda i: A[K], "the axis 'k', which it neither has nor reduces over"),
        (lambda i: te.sum(A[K], K) + 1, "must be the whole element"),
        (lambda i: te.sum(A[i], i), "give an axis that te.reduce_axis returned"),
        (lambda i: te.sum(A[0], TOTAL.op.reduce_axis), "give an axis that te.reduce_axis"),
        (lambda i: A[i] + N[i], "cannot mix float32 and int8"),
        (lambda i: N[i] + 300, "300 does not fit int8"),
        (lambda i: N[i] * 0.5, "0.5 meets int8"),
        (lambda i: i / 2, "divide integers with //"),
        (lambda i: sum([A[i]] * 600), "nested 500 deep"),
        (lambda i: A[i] if i < 3 else 0, "use te.if_then_else"),
    ],
)
def test_mistakes_are_named(element, message):
    with pytest.raises((tenon.Error, TypeError), match=message):
        te.compute(8, element)


def test_a_chain_too_long_to_destroy_is_refused():
    def extend(tensor):
        return te.compute(8, lambda i: sum([tensor[i]] * 100))

    with pytest.raises(tenon.Error, match="nested 5000 deep"):
        functools.reduce(lambda tensor, _: extend(tensor), range(100), A)


@pytest.fixture
def shift_model():
    """The sum of three Shifts, one of a constant, where Shift(x, w) is roll(x, by) * w."""

    @te.operator("acme", "Shift")
    def shift(x, w, by):
        y = te.compute(x.shape, lambda i, j: x[i, (j - by) % x.shape[1]] * w[j])
        s = te.create_schedule(y)
        s[y].parallel(y.op.axis[0])
        s[y].vectorize(s[y].split(y.op.axis[1], 4)[1])
        return s

    def make(**attributes):
        nodes = [
            node("Neg", ["x"], ["n"]),
            node("Shift", ["n", "w"], ["a"], domain="acme", by=1),
            node("Shift", ["n", "w"], ["b"], domain="acme", name="second", **attributes),
            node("Shift", ["w2", "w"], ["c"], domain="acme", by=3),
            node("Sum", ["a", "b", "c"], ["y"]),
        ]
        constants = {"w": WEIGHT, "w2": WEIGHT[None]}
        inputs = {"x": random_tensor(2, 7)}
        return make_model(nodes, inputs, constants=constants, shapes={"x": ["batch", 7]})

    return make


WEIGHT = random_tensor(7, seed=1)


@pytest.mark.parametrize("target", ["llvm", "vulkan"])
def test_a_kernel_stands_for_an_onnx_operator(shift_model, target):
    model = tenon.compile(shift_model(by=2), target, dims={"batch": (1, 8)})
    # Neg, two kernels that differ only in their loops, and the sum. The third is folded.
    assert model.description["placement"] == {target: 4}
    for batch in (1, 5):
        x = random_tensor(batch, 7)
        expected = (np.roll(-x, 1, 1) + np.roll(-x, 2, 1) + np.roll(WEIGHT, 3)) * WEIGHT
        np.testing.assert_allclose(model(x), expected, atol=1e-5)


def test_an_attribute_that_the_operator_does_not_take_is_refused(shift_model):
    with pytest.raises(TypeError, match="wrap"):
        tenon.compile(shift_model(by=2, wrap="no"), "llvm", dims={"batch": 2})
