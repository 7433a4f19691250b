"""A plugin that was written for the first ABI keeps working."""

import numpy as np

from support.onnx_models import make_model, node, random_tensor
from support.oracle import assert_matches_onnxruntime


def test_a_plugin_of_the_first_abi_compiles_and_runs_its_part(tenon, tenon_binary):
    tenon.environment["TENON_PLUGIN_PATH"] = str(tenon_binary.parents[1] / "tests/core/abi/plugins")
    inputs = {"x": random_tensor(3, 5)}
    nodes = [
        node("Abs", ["x"], ["size"]),
        node("Neg", ["size"], ["negative"]),
        node("Mul", ["negative", "x"], ["product"]),
        node("Abs", ["product"], ["y"]),
    ]
    model = make_model(nodes, inputs, ["y", "negative"], shapes={"x": ["batch", 5]})
    options = ("--target", "first-abi, llvm", "--dim", "batch=1..8", "-O0")

    outputs = assert_matches_onnxruntime(tenon, model, inputs, *options)
    assert np.all(outputs["negative"] <= 0)
    tenon.ok("compile", "model.onnx", *options)
    assert tenon.json("inspect", "model.tenon")["placement"] == {"first-abi": 3, "llvm": 1}
    tenon.ok("bench", "model.tenon", "--repeat", 1, "--profile")
