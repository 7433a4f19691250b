"""Sorts and scatters at the sizes of real models."""

import numpy as np
import onnx
import pytest

from support.onnx_models import make_model, node, random_tensor
from support.oracle import run_tenon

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
    # One heap, or 17 merges; and a gather.
    assert kernels == (2 if target == "llvm" else 18)


@on_each_target
def test_more_updates_to_one_element_than_a_thread_may_loop_over(tenon, target):
    targets = np.random.default_rng(0).geometric(0.7, 100_000)
    inputs = {"x": np.zeros(50, np.int32), "at": targets, "new": np.ones(100_000, np.int32)}
    model = make_model([node("ScatterElements", list(inputs), ["y"], reduction="add")], inputs)

    y = run_tenon(tenon, model, inputs, "--target", target)["y"]

    np.testing.assert_array_equal(y, np.bincount(targets, minlength=50))
