"""Calling a model: what is taken, what is copied, and threads."""

import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from ml_dtypes import bfloat16

import tenon
from support.onnx_models import make_model, node, random_tensor

A = random_tensor(4, 6)
B = random_tensor(4, 6, seed=1)


class Foreign:
    """A tensor that offers only DLPack."""

    def __init__(self, array):
        self._array = array

    def __dlpack__(self, **options):
        return self._array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self._array.__dlpack_device__()


def compile_nodes(nodes, inputs, outputs=None, **options):
    return tenon.compile(make_model(nodes, inputs, outputs), **options)


@pytest.fixture
def subtract():
    return compile_nodes([node("Sub", ["a", "self"], ["y"])], {"a": A, "self": B})


def read_only(array):
    array.flags.writeable = False
    return array


def misaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


def test_inputs_go_in_order_or_by_name(subtract):
    for y in (
        subtract(A, B),
        subtract(A, self=B),
        subtract(self=B, a=A),
        subtract.run({"self": B, "a": A})["y"],
    ):
        np.testing.assert_array_equal(y, A - B, strict=True)
        assert y.flags.owndata and y.flags.writeable


def test_several_outputs_are_a_tuple():
    model = compile_nodes([node("Neg", ["a"], ["n"]), node("Abs", ["a"], ["p"])], {"a": A}, "pn")
    positive, negative = model(A)
    np.testing.assert_array_equal([positive, negative], [abs(A), -A])


def test_every_layout_gives_the_same_result(subtract):
    strided = [np.asfortranarray(A), A[::-1].copy()[::-1], np.repeat(A, 2, axis=1)[:, ::2]]
    others = [A.astype(">f4"), misaligned(A), read_only(A.copy()), A.tolist(), memoryview(A)]
    for a in [*strided, *others, *map(Foreign, [A, read_only(A.copy()), *strided])]:
        np.testing.assert_array_equal(subtract(a, B), A - B, strict=True)
    np.testing.assert_array_equal(subtract(np.broadcast_to(A[0], A.shape), B), A[0] - B)


def test_every_type_passes_through():
    types = [bool, "f2", "f4", "f8", bfloat16, *(kind + size for kind in "iu" for size in "1248")]
    inputs = {f"x{i}": np.array([[0, 1], [100, 3]]).astype(each).T for i, each in enumerate(types)}
    nodes = [node("Transpose", [name], [f"{name}t"]) for name in inputs]
    model = compile_nodes(nodes, inputs, [each.output[0] for each in nodes])
    for x, y in zip(inputs.values(), model(**inputs), strict=True):
        assert (y.dtype, y.tolist()) == (x.dtype, x.T.tolist())


def test_pythons_numbers_take_the_inputs_type_if_they_fit():
    model = compile_nodes([node("Neg", ["x"], ["y"])], {"x": np.array(0, np.int8)})
    np.testing.assert_array_equal(model(5), np.array(-5, np.int8), strict=True)
    for unfit in (300, 1.5, np.int64(5)):
        with pytest.raises(tenon.InputError, match="the model wants int8"):
            model(unfit)


def test_only_a_layout_that_is_not_dense_is_copied():
    x = random_tensor(512, 512)
    model = compile_nodes([node("Neg", ["x"], ["y"])], {"x": x})
    y = np.empty_like(x)

    def allocated(given, out):
        tracemalloc.start()
        assert model.run({"x": given}, out={"y": out})["y"] is out
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    allocated(x, y)
    assert allocated(x.T, y) >= x.nbytes
    np.testing.assert_array_equal(y, -x.T)
    assert allocated(x, y) < x.nbytes / 100
    y[:] = 0
    assert allocated(Foreign(read_only(x)), Foreign(y)) < x.nbytes / 100
    np.testing.assert_array_equal(y, -x)


def test_a_size_that_data_decide_is_the_true_one():
    model = compile_nodes([node("NonZero", ["x"], ["y"])], {"x": A})
    for x in (A * (A > 0), A * 0, A):
        np.testing.assert_array_equal(model(x), np.stack(np.nonzero(x)), strict=True)
    with pytest.raises(tenon.InputError, match="leave it out of `out`"):
        model.run({"x": A * 0}, out={"y": np.empty((2, A.size), np.int64)})


def test_wrong_tensors_are_refused_and_leave_the_model_usable(subtract):
    both = {"a": A, "self": B}
    for call, message in [
        (lambda: subtract(A), "'self' is missing"),
        (lambda: subtract(A, B, A), "takes 2 inputs, not 3"),
        (lambda: subtract(A, B, a=A), "'a' is given twice"),
        (lambda: subtract(A, B, c=A), "no input named 'c'"),
        (lambda: subtract(A.T, B), r"has shape \[6, 4\]"),
        (lambda: subtract(A.astype("f8"), B), "convert it to float32"),
        (lambda: subtract(A.astype("c8"), B), "'a' has type complex64"),
        (lambda: subtract(None, B), "'a' has type NoneType"),
        (lambda: subtract(both), "'a' has type dict"),
        (lambda: subtract([[1], [2, 3]], B), "'a' is no array"),
        (lambda: subtract.run({0: A}), "must be a str, not 0"),
        (lambda: subtract.run(both, out={"z": A}), "no output named 'z'"),
        (lambda: subtract.run(both, out={"y": np.asfortranarray(A)}), "'y' must be an array that"),
        (lambda: subtract.run(both, out={"y": read_only(A.copy())}), "writable"),
        (lambda: subtract.run(both, out={"y": Foreign(read_only(A.copy()))}), "writable"),
    ]:
        with pytest.raises(tenon.InputError, match=message):
            call()
    with pytest.raises(tenon.Error, match="overlaps"):
        subtract.run({"a": A, "self": A}, out={"y": A})
    np.testing.assert_array_equal(subtract(A, B), A - B)


def test_a_call_keeps_no_reference(subtract):
    a, foreign = A.copy(), Foreign(B.copy())
    before = sys.getrefcount(a), sys.getrefcount(foreign._array)
    y = subtract(a, foreign)
    with pytest.raises(tenon.InputError):
        subtract(a, foreign, c=a)
    after = sys.getrefcount(a), sys.getrefcount(foreign._array)
    assert after == before
    assert sys.getrefcount(y) == 2


def test_threads_share_a_model():
    weights = random_tensor(256, 256)
    nodes = [node("MatMul", ["x", "w"], ["h"]), node("MatMul", ["h", "w"], ["y"])]
    proto = make_model(nodes, {"x": weights}, constants={"w": weights}, shapes={"x": ["n", 256]})
    model = tenon.compile(proto, dims={"n": (1, 64)})
    inputs = [random_tensor(rows, 256, seed=rows) for rows in range(1, 65)] * 8
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(model, inputs))
    for x, y in zip(inputs, results, strict=True):
        np.testing.assert_array_equal(y, model(x))


def test_other_threads_run_during_a_call():
    x = random_tensor(512, 512)
    model = compile_nodes([node("MatMul", ["x", "x"], ["y"])], {"x": x}, threads=1)
    model(x)
    started, has_run = threading.Event(), threading.Event()
    other = threading.Thread(target=lambda: (started.wait(), has_run.set()))
    # Now only a thread that gives up the lock loses it.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        other.start()
        started.set()
        assert any(model(x) is not None and has_run.is_set() for _ in range(1000))
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_models_share_one_pool_of_threads():
    compile_nodes([node("Neg", ["x"], ["y"])], {"x": A}).save("a.tenon")
    before = set(Path("/proc/self/task").iterdir())
    models = [tenon.load("a.tenon", threads=5) for _ in range(3)]
    assert len(set(Path("/proc/self/task").iterdir()) - before) == 4
    np.testing.assert_array_equal(models[-1](A), -A)


def test_a_process_may_fork_and_may_exit_during_calls(python):
    x = random_tensor(256, 256)
    compile_nodes([node("MatMul", ["x", "x"], ["y"])], {"x": x}).save("a.tenon")
    python("""
        import os, sys, threading, warnings, numpy as np, tenon
        warnings.filterwarnings("ignore", "This process .* is multi-threaded")  # Python 3.12 on.
        x = np.ones((256, 256), np.float32)
        model = tenon.load("a.tenon", threads=2)
        model(x)
        if os.fork() == 0:
            sys.exit(int((model(x) + tenon.load("a.tenon", threads=2)(x) != 512).any()))
        assert os.wait()[1] == 0

        def serve():
            while True:
                model(x)
        for _ in range(4):
            threading.Thread(target=serve, daemon=True).start()
        model(x)
    """)
