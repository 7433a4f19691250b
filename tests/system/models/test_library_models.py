"""Full-size models with oneDNN, and cross-compiled for aarch64 under QEMU."""

import pytest

from bench.accuracy import TOLERANCE
from bench.catalog import BENCHMARK_MODELS
from bench.tensors import load_tensors
from support.aarch64 import COMPUTE_LIBRARY, LLVM_FOR_AARCH64, EmulatedTenon
from support.oracle import assert_outputs_match, run_onnxruntime, run_tenon

pytestmark = pytest.mark.slow


def assert_runs_right(runner, artifact, model):
    inputs = load_tensors(model.inputs_path)
    assert_outputs_match(
        run_tenon(runner, artifact, inputs), run_onnxruntime(model.onnx_path, inputs), TOLERANCE
    )


def targets_of(tenon, artifact, operation):
    steps = tenon.json("inspect", artifact)["steps"]
    return {step["target"] for step in steps if operation in step["label"].split("+")}


@pytest.mark.parametrize("name", BENCHMARK_MODELS)
def test_onednn_matches_onnxruntime(tenon, compile_cached, name):
    artifact = compile_cached(BENCHMARK_MODELS[name], "--target", "dnnl, llvm")
    assert "dnnl" in targets_of(tenon, artifact, "matmul")
    assert "llvm" not in targets_of(tenon, artifact, "conv")
    assert_runs_right(tenon, artifact, BENCHMARK_MODELS[name])


@pytest.mark.parametrize("name", ["mobilenet-v2", "resnet18"])
@pytest.mark.parametrize(
    ("first", "targets"), [("llvm", LLVM_FOR_AARCH64), ("compute-library", COMPUTE_LIBRARY)]
)
def test_aarch64_matches_onnxruntime(tenon, compile_cached, name, first, targets):
    artifact = compile_cached(BENCHMARK_MODELS[name], "--target", targets)
    assert targets_of(tenon, artifact, "conv") == {first}
    assert_runs_right(EmulatedTenon(tenon), artifact, BENCHMARK_MODELS[name])
