"""Whole models on the targets whose drivers tests/support/emulator stands in for."""

import onnx
import pytest

from bench.accuracy import TOLERANCE, relative_errors
from bench.catalog import BENCHMARK_MODELS
from bench.tensors import load_tensors
from support.emulator import EMULATED
from support.oracle import assert_outputs_match, run_onnxruntime, run_tenon

pytestmark = [
    pytest.mark.slow,
    pytest.mark.parametrize("name", ["cuda", "rocm-wave64", "rocm-wave32", "metal"]),
]


def cached(name):
    model = BENCHMARK_MODELS[name]
    assert model.is_cached(), f"{model.onnx_path} is missing: run `make test-full PART=models`"
    return model.onnx_path, load_tensors(model.inputs_path)


@pytest.fixture(scope="module")
def two_layer_minilm(tmp_path_factory):
    """A layer norm follows the embeddings, and each layer has two."""
    path, inputs = cached("minilm-l6")
    model = onnx.load(path)
    norms = [node for node in model.graph.node if node.op_type == "LayerNormalization"]
    extractor = onnx.utils.Extractor(onnx.shape_inference.infer_shapes(model))
    path = tmp_path_factory.mktemp("minilm") / "minilm-l2.onnx"
    onnx.save(extractor.extract_model(list(inputs), [norms[4].output[0]]), path)
    yield path, inputs
    path.unlink()


def check(tenon, name, path, inputs):
    target = EMULATED[name].install(tenon)
    tenon.ok("compile", path, "-o", "model.tenon", "--target", target)
    assert list(tenon.json("inspect", "model.tenon")["placement"]) == [target.split()[0]]
    actual, expected = run_tenon(tenon, "model.tenon", inputs), run_onnxruntime(path, inputs)
    (tenon.directory / "model.tenon").unlink()
    print("relative errors:", relative_errors(actual, expected))
    assert_outputs_match(actual, expected, TOLERANCE)


def test_mobilenet_v2_matches_onnxruntime(tenon, name):
    check(tenon, name, *cached("mobilenet-v2"))


def test_a_two_layer_minilm_matches_onnxruntime(tenon, name, two_layer_minilm):
    check(tenon, name, *two_layer_minilm)
