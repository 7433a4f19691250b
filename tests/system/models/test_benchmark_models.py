"""The benchmark's eight models, at full size."""

import pytest

from bench.accuracy import TOLERANCE
from bench.catalog import BENCHMARK_MODELS
from bench.tensors import load_tensors
from support.oracle import assert_outputs_match, run_onnxruntime, run_tenon

pytestmark = [
    pytest.mark.slow,
    pytest.mark.parametrize("model", BENCHMARK_MODELS.values(), ids=list(BENCHMARK_MODELS)),
]


def test_outputs_match_onnxruntime(tenon, compile_cached, model):
    artifact = compile_cached(model)
    inputs = load_tensors(model.inputs_path)
    assert_outputs_match(
        run_tenon(tenon, artifact, inputs), run_onnxruntime(model.onnx_path, inputs), TOLERANCE
    )


def test_workspace_is_within_a_tenth_of_its_lower_bound(tenon, compile_cached, model):
    facts = tenon.json("inspect", compile_cached(model))
    lower_bound = facts["workspace_lower_bound_bytes"]
    assert 0 < lower_bound <= facts["workspace_bytes"] <= 1.1 * lower_bound
