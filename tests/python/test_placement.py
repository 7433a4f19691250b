"""Tensors that stay on a device, and outputs that take the place of inputs."""

import gc
import itertools

import numpy as np
import pytest

import tenon
from support import caches
from support.onnx_models import make_model, node, random_tensor
from tenon import ir

GPUS = pytest.mark.parametrize("target", ["opencl", "vulkan"])
TARGETS = pytest.mark.parametrize("target", ["llvm", "opencl", "vulkan"])
X, W = random_tensor(8, 8), random_tensor(8, 8, seed=1)


def product(target):
    return tenon.compile(make_model([node("MatMul", ["x", "w"], ["y"])], {"x": X, "w": W}), target)


@GPUS
def test_an_output_stays_on_the_device_and_is_the_next_input(target):
    model = product(target)
    y, w = X, model.to_device(product(target).to_device(W))
    for _ in range(3):
        y = model.run({"x": y, "w": w}, on_device=True)["y"]
    assert isinstance(y, tenon.DeviceArray)
    assert (y.shape, y.dtype) == ((8, 8), "float32")
    del model
    gc.collect()
    np.testing.assert_allclose(np.asarray(y), X @ W @ W @ W, rtol=1e-4, atol=1e-4)


def test_without_a_device_the_same_code_gives_numpy_arrays():
    model = product("llvm")
    y = model.run({"x": model.to_device(X), "w": W}, on_device=True)["y"]
    np.testing.assert_allclose(y, X @ W, rtol=1e-4, atol=1e-5)


@GPUS
def test_an_array_of_another_model_is_refused(target):
    foreign = product(target).to_device(X)
    with pytest.raises(
        tenon.Error, match="'x' cannot be used: it is not in a buffer of this model"
    ):
        product(target)(foreign, W)
    with pytest.raises(tenon.Error, match="'x' is not in host memory"):
        product("llvm")(foreign, W)
    with pytest.raises(BufferError, match="copy the array with numpy"):
        foreign.__dlpack__()


def test_an_output_whose_size_data_decide_has_its_true_shape():
    x = np.array([0, 3, 0, 5], np.float32)
    model = tenon.compile(make_model([node("NonZero", ["x"], ["y"])], {"x": x}), "opencl")
    assert model.run({"x": x}, on_device="y")["y"].numpy().tolist() == [[1, 3]]


def swaps_and_products():
    """Whichever input an output replaces, that input is still needed when it could be written."""
    graph = ir.Graph()
    x, w = graph.input("x", (8, 8)), graph.input("w", (8, 8))
    with graph.origin("first"):
        early = x @ w
    updated = ir.update_slice(x, 2, ir.slice_axis(w, 0, 0, 3), 0)
    for name, value in {"early": early, "late": w @ early + x, "x2": x, "part": updated}.items():
        graph.output(name, value)
    return graph


@pytest.mark.parametrize("targets", ["llvm", "opencl", "vulkan", "opencl, llvm"])
def test_any_output_may_replace_any_input_wherever_they_lie(targets, tmp_path):
    if "," in targets:
        (tmp_path / "tenon.toml").write_text('[[pin]]\nnodes = "first"\ntarget = "llvm"')
    graph = swaps_and_products()
    model, expected = tenon.compile(graph, targets), graph.evaluate({"x": X, "w": W})
    places = [np.copy, model.to_device]
    for names, put_x, put_w, on_device in itertools.product(
        itertools.permutations(expected, 2), places, places, [False, True]
    ):
        inputs = {"x": put_x(X), "w": put_w(W)}
        out = dict(zip(names, inputs.values(), strict=True))
        for name, actual in model.run(inputs, out, on_device=on_device).items():
            np.testing.assert_allclose(actual, expected[name], rtol=1e-4, atol=1e-4)


def test_an_output_that_overlaps_an_input_in_part_is_refused():
    memory = np.zeros((9, 8), np.float32)
    model = product("llvm")
    with pytest.raises(tenon.Error, match="the output 'y' overlaps 'x'"):
        model.run({"x": memory[:8], "w": W}, {"y": memory[1:]})
    with pytest.raises(tenon.Error, match="the output 'y' overlaps"):
        model.run({"x": memory[:8], "w": memory[:8]}, {"y": memory[:8]})


@TARGETS
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("mode", ["linear", "circular"])
def test_a_cache_is_updated_where_it_lies(target, dtype, mode):
    onnx_model, inputs = caches.scattering(5, rows=2, dtype=dtype, mode=mode)
    model = tenon.compile(onnx_model, target)
    expected, cache = inputs["cache"].copy(), model.to_device(inputs["cache"])
    for at in ([1, 3], [0, 2], [4, 9]) if mode == "circular" else ([1, 3], [0, 2]):
        model.run(inputs | {"cache": cache, "at": at}, {"updated": cache})
        for batch, row in itertools.product(range(2), range(2)):
            expected[batch, :, (at[batch] + row) % 5] = inputs["update"][batch, :, row]
        np.testing.assert_array_equal(cache, expected)


@TARGETS
def test_an_update_past_the_end_changes_no_other_row(target):
    onnx_model, inputs = caches.scattering(5)
    model = tenon.compile(onnx_model, target)
    cache = model.to_device(inputs["cache"])
    with pytest.raises(tenon.Error, match="out of range"):
        model.run(inputs | {"cache": cache, "at": [5, 2**40]}, {"updated": cache})
    np.testing.assert_array_equal(cache, inputs["cache"])
