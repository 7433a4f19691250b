"""ResNet-50 and MiniLM, as ONNX Runtime's tools quantise them."""

import pytest

from bench.int8.models import MOST_LOSS_RATIO, int8_models
from bench.tensors import load_tensors
from support.oracle import run_tenon

MODELS = [*int8_models(reduce_range=True), *int8_models(reduce_range=False)]


@pytest.mark.slow
@pytest.mark.parametrize("model", MODELS, ids=[model.name for model in MODELS])
def test_outputs_are_as_close_to_float32_as_onnxruntimes(tenon, compile_cached, model):
    if model.source.is_cached() and not model.is_cached():
        model.add_to_cache()
    outputs = run_tenon(tenon, compile_cached(model), load_tensors(model.inputs_path))
    assert model.loss_ratio(outputs) <= MOST_LOSS_RATIO
