"""Sorts and scatters at the sizes of real models."""

import numpy as np
import onnx
import pytest

from support.onnx_models import make_model, node, random_tensor
from support.oracle import assert_outputs_match, run_onnxruntime, run_tenon

GPU_TARGETS = [pytest.param(each, marks=pytest.mark.slow) for each in ["opencl", "vulkan"]]
on_each_target = pytest.mark.parametrize("target", ["llvm", *GPU_TARGETS])


def run_counting_kernels(tenon, target, model, inputs):
    onnx.save(model, tenon.directory / "model.onnx")
    tenon.ok("compile", "model.onnx", "-o", "model.tenon", "--target", target)
    kernels = tenon.json("inspect", "model.tenon")["placement"][target]
    return run_tenon(tenon, "model.tenon", inputs), kernels


@on_each_target
@pytest.mark.parametrize("count", [10, 100_000])
def test_top_k_of_a_hundred_thousand(tenon, target, count):
    inputs = {"x": np.round(random_tensor(100_000), 2)}
    nodes = [node("TopK", ["x", "k"], ["y", "at"])]
    model = make_model(nodes, inputs, constants={"k": np.array([count])})

    outputs, kernels = run_counting_kernels(tenon, target, model, inputs)

    np.testing.assert_array_equal(outputs["at"], np.argsort(-inputs["x"], kind="stable")[:count])
    # One sort, or 17 merges; and a gather.
    assert kernels == (2 if target == "llvm" else 18)


def with_ties_and_extremes(length, dtype):
    random = np.random.default_rng(length)
    if np.issubdtype(dtype, np.floating):
        extremes = [np.nan, -np.nan, np.inf, -np.inf, 0, -0.0]
        usual = np.round(random.standard_normal((3, length)), 2)
    else:
        extremes = [np.iinfo(dtype).min, np.iinfo(dtype).max]
        usual = random.integers(*extremes, (3, length), dtype)
    # The rows have no extremes, a few, and almost nothing else.
    is_extreme = random.random((3, length)) < [[0], [0.02], [0.99]]
    return np.where(
        is_extreme, random.choice(np.array(extremes, dtype), (3, length)), usual.astype(dtype)
    )


@pytest.mark.parametrize(
    "target", ["llvm -check-bounds=true", pytest.param("c", marks=pytest.mark.slow)]
)
@pytest.mark.parametrize(
    "dtype", [np.float32, np.float16, np.float64, np.int8, np.uint32, np.int64]
)
def test_each_way_of_sorting_is_stable(tenon, target, dtype):
    sizes = [(37, 5), (100, 100), (3001, 17), (3001, 700), (20_000, 512), (20_000, 513)]
    inputs = {f"x{i}": with_ties_and_extremes(n, dtype) for i, (n, _) in enumerate(sizes)}
    nodes = [
        node("TopK", [f"x{i}", f"k{i}"], [f"y{i}", f"at{i}"], largest=i % 2)
        for i in range(len(sizes))
    ]
    counts = {f"k{i}": np.array([k]) for i, (_, k) in enumerate(sizes)}
    shapes = {"x3": [3, "n"], "x4": ["m", "length"]}
    model = make_model(
        nodes, inputs, [each.output[1] for each in nodes], constants=counts, shapes=shapes
    )
    onnx.save(model, tenon.directory / "model.onnx")
    tenon.ok("compile", "model.onnx", "--target", target)
    outputs = run_tenon(tenon, "model.tenon", inputs)
    for i, (_, count) in enumerate(sizes):
        ranks = np.array([np.unique(row, return_inverse=True)[1] for row in inputs[f"x{i}"]])
        expected = np.argsort(-ranks if i % 2 else ranks, kind="stable")[:, :count]
        np.testing.assert_array_equal(outputs[f"at{i}"], expected, err_msg=str(sizes[i]))


@on_each_target
def test_suppression_among_many_boxes(tenon, target):
    random = np.random.default_rng(0)
    corners = random.uniform(0, 60, (2, 700, 2))
    boxes = np.concatenate([corners, corners + random.uniform(5, 30, corners.shape)], axis=2)
    # In a chain each box overlaps only its neighbours, so every other one stays.
    boxes[0, :200] = [[100, i, 101, i + 3] for i in range(200)]
    scores = np.round(random.random((2, 4, 700)) ** [[1], [8], [300], [2]], 2)
    scores[0, 0, :200], scores[1, 2] = np.linspace(3, 2, 200), 0
    inputs = {"boxes": boxes.astype(np.float32), "scores": scores.astype(np.float32)}
    inputs |= {"most": np.array([0]), "overlap": np.float32([0.4]), "least": np.float32([0])}
    model = make_model([node("NonMaxSuppression", list(inputs), ["y"])], inputs)
    onnx.save(model, tenon.directory / "model.onnx")
    tenon.ok("compile", "model.onnx", "--target", target)
    for most, least in [(2**40, -1), (70, 0.1), (3, 0.9), (100, 5)]:
        inputs |= {"most": np.array([most]), "least": np.float32([least])}
        assert_outputs_match(
            run_tenon(tenon, "model.tenon", inputs), run_onnxruntime(model, inputs)
        )


@on_each_target
def test_more_updates_to_one_element_than_a_thread_may_loop_over(tenon, target):
    targets = np.random.default_rng(0).geometric(0.7, 100_000)
    inputs = {"x": np.zeros(50, np.int32), "at": targets, "new": np.ones(100_000, np.int32)}
    model = make_model([node("ScatterElements", list(inputs), ["y"], reduction="add")], inputs)

    y = run_tenon(tenon, model, inputs, "--target", target)["y"]

    np.testing.assert_array_equal(y, np.bincount(targets, minlength=50))
