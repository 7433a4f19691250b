"""float16 and bfloat16 in files and in memory. The operator suite checks them on each target."""

import numpy as np
import onnx
import pytest
from ml_dtypes import bfloat16

from support.onnx_models import make_model, node, random_tensor
from support.oracle import assert_matches_onnxruntime, run_tenon

on_both = pytest.mark.parametrize("dtype", [np.float16, bfloat16])


@on_both
def test_arrays_and_listed_weights_keep_their_bits(tenon, dtype):
    x, weights = random_tensor(2, 7).astype(dtype)
    model = make_model([node("Add", ["x", "w"], ["y"])], {"x": x})
    code = onnx.helper.np_dtype_to_tensor_dtype(x.dtype)
    model.graph.initializer.add(name="w", data_type=code, dims=[7], int32_data=weights.view("u2"))
    assert run_tenon(tenon, model, {"x": x})["y"].tobytes() == (x + weights).tobytes()


@on_both
@pytest.mark.parametrize("target", ["llvm", "vulkan"])
def test_weights_and_activations_stay_16_bit(tenon, dtype, target):
    nodes = [
        node("MatMul", ["x", "up"], ["wide"]),
        node("Sigmoid", ["wide"], ["active"]),
        node("MatMul", ["active", "down"], ["y"]),
    ]
    weights = {"up": random_tensor(16, 4096).astype(dtype), "down": np.eye(4096, 16).astype(dtype)}
    model = make_model(nodes, {"x": random_tensor(2048, 16).astype(dtype)}, constants=weights)
    onnx.save(model, tenon.directory / "model.onnx")
    tenon.ok("compile", "model.onnx", "--target", target)
    facts = tenon.json("inspect", "model.tenon")
    assert facts["workspace_bytes"] < 3 * 2048 * 4096
    assert facts["constant_bytes"] < 3 * 2 * 16 * 4096


def test_a_layer_with_its_bias_and_relu_rounds_once(tenon):
    inputs = {"x": np.array([[2048, 1]], np.float16)}
    nodes = [node("Gemm", ["x", "w", "b"], ["sum"]), node("Relu", ["sum"], ["y"])]
    constants = {"w": np.ones((2, 1), np.float16), "b": np.array([-2048], np.float16)}
    model = make_model(nodes, inputs, constants=constants)
    assert run_tenon(tenon, model, inputs, "--dump-ir", "ir")["y"] == 1
    (kernel,) = (tenon.directory / "ir").rglob("*kernel_*.tir")
    assert kernel.read_text().count("f16 = cast(") == 1


def test_an_operator_of_many_steps_rounds_once(tenon):
    inputs = {"x": random_tensor(3, 40, dtype=np.float16) * 1000}
    nodes = [
        node("LayerNormalization", ["x", "scale"], ["y", "mean", "inverse"]),
        node("ReduceL2", ["x"], ["norm"]),
    ]
    outputs = ["y", "mean", "inverse", "norm"]
    model = make_model(nodes, inputs, outputs, constants={"scale": np.ones(40, np.float16)})
    assert_matches_onnxruntime(tenon, model, inputs)
    onnx.save(model, tenon.directory / "model.onnx")
    tenon.ok("verify", "model.onnx", "-i", "inputs.npz")


def test_the_values_of_attention_keep_their_own_type(cases):
    cases.opset = 23
    keys = np.ones((1, 1, 2, 4), np.float16)
    values = np.full((1, 1, 2, 4), 1 / 3, np.float32)
    _, _, present = cases.add("Attention", keys, keys, values, None, keys, values, outputs=3)

    actual = cases.run()[present]

    np.testing.assert_array_equal(actual, np.concatenate([values, values], 2), strict=True)
