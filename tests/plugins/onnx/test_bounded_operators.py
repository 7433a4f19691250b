"""Operators that are long compositions, compiled once for a range of sizes."""

import numpy as np
import pytest

from support.onnx_models import random_tensor


def test_ordering(cases):
    x = cases.input(random_tensor(2, 3), ["rows", "n"])
    _, order = cases.add("TopK", x, [3], outputs=2)
    best = cases.step("GatherElements", x, order, axis=1)
    cases.add("ScatterElements", x, order, best, axis=1, reduction="mul")
    cases.add("CumSum", x, 1, reverse=1, exclusive=1)
    cases.check_sizes({"rows": (1, 4), "n": (3, 50)}, [(1, 3), (4, 50), (3, 17)])


@pytest.mark.parametrize("op_type", ["GatherElements", "ScatterElements"])
def test_indices_with_a_dim_of_their_own(cases, op_type):
    x = cases.input(random_tensor(3, 5), ["rows", 5])
    scores = cases.input(random_tensor(2, 5), ["picked", 5])
    best, order = cases.step("TopK", scores, [3], outputs=2)
    cases.add(op_type, x, order, *([best] if op_type == "ScatterElements" else []), axis=1)
    cases.check_sizes({"rows": (1, 6), "picked": (1, 9)}, [(1, 1), (6, 2), (6, 6)])

    np.savez(
        cases.tenon.directory / "more.npz", **{x: random_tensor(2, 5), scores: random_tensor(3, 5)}
    )
    process = cases.tenon("run", "model.tenon", "-i", "more.npz")
    assert process.returncode == 1
    assert "out of range" in process.stderr


def test_a_count_that_a_size_lacks_fails_that_run(cases):
    cases.add("TopK", cases.input(random_tensor(5), ["n"], "x"), [3], outputs=2)
    cases.check_sizes({"n": (1, 9)}, [(3,), (9,)])
    assert "(TopK) cannot take the shapes [2] and [1]" in cases.refused_run(x=random_tensor(2))


def test_signals(cases):
    cases.opset = 20
    x = cases.input(random_tensor(2, 16, 1), ["batch", "n", 1])
    cases.add("DFT", x, onesided=1)
    cases.add("STFT", x, 3, cases.step("HannWindow", 8))
    cases.check_sizes({"batch": (1, 2), "n": (8, 40)}, [(1, 8), (2, 37)])


def test_images(cases):
    cases.opset = 20
    x = cases.input(random_tensor(1, 2, 6, 6), [1, 2, "h", "w"])
    size = cases.step("Shape", x)
    window = {"kernel_shape": [2, 2], "strides": [2, 2]}
    cases.add("MaxUnpool", *cases.add("MaxPool", x, outputs=2, **window), size, **window)
    grid = cases.step("AffineGrid", random_tensor(1, 2, 3), size)
    cases.add("GridSample", x, grid)
    cases.add("RoiAlign", x, np.array([[0.5, 1, 4, 3.5]], np.float32), [0], output_height=2)
    cases.check_sizes({"h": (4, 12), "w": (4, 12)}, [(4, 4), (12, 7)])


def test_recurrent_layers(cases):
    x = cases.input(random_tensor(3, 2, 4), ["steps", "batch", 4])
    for op_type, gates, outputs in [("RNN", 1, 2), ("GRU", 3, 2), ("LSTM", 4, 3)]:
        weights = [cases.constant(random_tensor(2, gates * 3, width) / 2) for width in (4, 3)]
        cases.add(op_type, x, *weights, hidden_size=3, direction="bidirectional", outputs=outputs)
    cases.check_sizes({"steps": (1, 500), "batch": (1, 3)}, [(1, 2), (37, 3)])


def test_losses(cases):
    scores = cases.input(random_tensor(2, 5), ["batch", 5])
    labels = cases.step("ArgMin", scores, axis=1, keepdims=0)
    cases.add("SoftmaxCrossEntropyLoss", scores, labels, outputs=2)
    cases.check_sizes({"batch": (1, 9)}, [(1,), (9,)])
