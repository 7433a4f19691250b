"""Fixtures for the tests on full-size models."""

import onnx
import pytest

from bench.catalog import BENCHMARK_MODELS
from bench.tensors import load_tensors


@pytest.fixture
def compile_cached(tenon):
    """Compiles a model from the benchmark's cache, and returns the artifact's path."""
    artifact = tenon.directory / "model.tenon"

    def compile_model(model, *options):
        if not model.is_cached():
            pytest.fail(
                f"{model.onnx_path} is missing: run `make test-full PART=models`", pytrace=False
            )
        tenon.ok("compile", model.onnx_path, "-o", artifact, *options)
        return artifact

    yield compile_model
    # pytest keeps the folders of its last runs, and these files take hundreds of megabytes each.
    artifact.unlink(missing_ok=True)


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


@pytest.fixture
def mobilenet_v2():
    return cached("mobilenet-v2")


@pytest.fixture(scope="module")
def resnet18_head(tmp_path_factory):
    """Up to the first block that halves the image: windows of 7, 3 and 1, with both strides."""
    path, inputs = cached("resnet18")
    model = onnx.load(path)
    sums = [node for node in model.graph.node if node.op_type == "Add"]
    extractor = onnx.utils.Extractor(onnx.shape_inference.infer_shapes(model))
    path = tmp_path_factory.mktemp("resnet") / "resnet18-head.onnx"
    onnx.save(extractor.extract_model(list(inputs), [sums[2].output[0]]), path)
    return path, inputs
