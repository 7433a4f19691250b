"""A plugin in the shape of a vendor's takes part of a model, and `llvm` the rest."""

import shutil

import numpy as np
import onnx
import pytest

from support.conformance import install_npu
from support.onnx_models import make_model, node, random_tensor
from support.oracle import assert_outputs_match, run_tenon

WEIGHTS = {
    "w1": random_tensor(12, 20, seed=1),
    "b1": random_tensor(20, seed=2),
    "w2": random_tensor(20, 7, seed=3),
    "w3": random_tensor(7, 3, seed=4),
}


@pytest.fixture(autouse=True)
def npu(tenon):
    return install_npu(tenon)


def squash(inputs, output, **attributes):
    return node("Squash", inputs, [output], name="squash", domain="com.example", **attributes)


def network(rows=4):
    """Two stretches for the NPU, with a softmax between. Returns the inputs and outputs too."""
    x = random_tensor(rows, 12)
    nodes = [
        node("Gemm", ["x", "w1", "b1"], ["dense"]),
        node("Relu", ["dense"], ["relu"]),
        node("MatMul", ["relu", "w2"], ["product"]),
        squash(["product"], "squashed", softness=0.5),
        node("Softmax", ["squashed"], ["softmax"]),
        node("MatMul", ["softmax", "w3"], ["y"]),
    ]
    relu = np.maximum(x @ WEIGHTS["w1"] + WEIGHTS["b1"], 0)
    product = relu @ WEIGHTS["w2"]
    exponential = np.exp(product / (np.abs(product) + 0.5))
    y = exponential / exponential.sum(1, keepdims=True) @ WEIGHTS["w3"]
    model = make_model(nodes, {"x": x}, ["y", "relu"], constants=WEIGHTS)
    return model, {"x": x}, {"y": y, "relu": relu}


def compile_for(tenon, model, target):
    onnx.save(model, tenon.directory / "model.onnx")
    summary = tenon.ok("compile", "model.onnx", "--target", target).stdout
    return summary, tenon.json("inspect", "model.tenon")


def test_it_runs_part_of_a_model_with_its_own_operator(tenon):
    model, inputs, expected = network()
    summary, artifact = compile_for(tenon, model, "npu, llvm")
    assert artifact["placement"] == {"npu": 2, "llvm": 1}
    launches = [step["label"] for step in artifact["steps"] if step["kind"] == "launch"]
    assert launches == ["network", "softmax", "network"]
    assert "the NPU has only dense, bias, relu and squash" in summary
    # The weights are inside the blobs.
    assert artifact["constant_bytes"] == 0

    # Running needs neither the vendor's compiler nor any other.
    tenon.environment["PATH"] = "/nonexistent"
    assert_outputs_match(run_tenon(tenon, "model.tenon", inputs), expected)


def test_its_buffers_share_allocations_but_never_slice_them(tenon):
    _, artifact = compile_for(tenon, network()[0], "npu, llvm")
    on_npu = [i for i, each in enumerate(artifact["allocations"]) if each["device"] == "npu"]
    offsets = [each["offset"] for each in artifact["slices"] if each["allocation"] in on_npu]
    assert offsets == [0] * 5
    assert len(on_npu) == 3


def test_what_its_compiler_rejects_goes_to_the_next_target(tenon):
    model, inputs, expected = network(rows=2000)
    summary, artifact = compile_for(tenon, model, "npu, llvm")
    assert artifact["placement"]["npu"] == 1
    assert "npu-compiler: the network does not fit the chip's memory" in summary
    assert_outputs_match(run_tenon(tenon, "model.tenon", inputs), expected)


def test_its_operator_works_on_other_targets_and_with_bounded_dims(tenon):
    x = random_tensor(3, 5)
    nodes = [squash(["x"], "y"), squash(["weight"], "z", softness=2.0)]
    model = make_model(nodes, {"x": x}, ["y", "z"], constants={"weight": x}, shapes={"x": ["n", 5]})
    outputs = run_tenon(tenon, model, {"x": x}, "--target", "llvm", "--dim", "n=1..8")
    assert_outputs_match(outputs, {"y": x / (np.abs(x) + 1), "z": x / (np.abs(x) + 2)})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (squash(["x"], "y", softnes=1.0), "the attribute 'softnes' is not supported"),
        (squash(["x"], "y", softness=1), "the attribute 'softness' must be a float"),
        (squash(["x"], "y", softness=[1.0]), "the attribute 'softness' must be a float"),
        (squash(["x", "x"], "y"), "input 1 is not supported"),
        (squash([""], "y"), "input 0 is missing"),
    ],
)
def test_a_misuse_of_its_operator_names_the_node(tenon, call, message):
    onnx.save(make_model([call], {"x": random_tensor(2, 2)}), tenon.directory / "model.onnx")
    process = tenon("compile", "model.onnx")
    assert process.returncode == 1
    assert f"node 'squash' (com.example.Squash): {message}" in process.stderr


def test_without_the_plugin_or_its_library_the_operator_is_refused(tenon, npu):
    onnx.save(network()[0], tenon.directory / "model.onnx")
    process = tenon("compile", "model.onnx", env={"TENON_PLUGIN_PATH": ""})
    assert process.returncode == 1
    assert "com.example.Squash: node 'squash'" in process.stderr

    partial = tenon.directory / "plugins"
    shutil.copytree(npu, partial / "npu", ignore=shutil.ignore_patterns("*codegen*"))
    process = tenon("compile", "model.onnx", env={"TENON_PLUGIN_PATH": partial})
    assert process.returncode == 3
    assert "libtenon_npu_codegen.so is missing" in process.stderr


def test_a_model_without_the_operator_does_not_open_the_plugin(tenon):
    model = make_model([node("Relu", ["x"], ["y"])], {"x": random_tensor(2)})
    onnx.save(model, tenon.directory / "model.onnx")
    loaded = tenon.ok("compile", "model.onnx", env={"LD_DEBUG": "files"}).stderr
    assert "libtenon_llvm_codegen" in loaded
    assert "libtenon_npu" not in loaded
