"""Full-size models that run wholly on a GPU target."""

import pytest

from bench.accuracy import TOLERANCE
from bench.catalog import BENCHMARK_MODELS
from bench.tensors import load_tensors
from support.oracle import assert_outputs_match, run_onnxruntime, run_tenon


@pytest.mark.slow
@pytest.mark.parametrize("name", ["resnet18", "mobilenet-v2", "minilm-l6"])
@pytest.mark.parametrize("target", ["opencl", "vulkan"])
def test_outputs_match_onnxruntime(tenon, compile_cached, target, name):
    model = BENCHMARK_MODELS[name]
    artifact = compile_cached(model, "--target", target)
    assert list(tenon.json("inspect", artifact)["placement"]) == [target]
    inputs = load_tensors(model.inputs_path)
    assert_outputs_match(
        run_tenon(tenon, artifact, inputs), run_onnxruntime(model.onnx_path, inputs), TOLERANCE
    )
