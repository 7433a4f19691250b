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


def cut_after(name, op_type, position, folder):
    """Gives a benchmark model up to its node of that type and position, and its inputs."""
    path, inputs = cached(name)
    model = onnx.load(path)
    last = [node for node in model.graph.node if node.op_type == op_type][position]
    extractor = onnx.utils.Extractor(onnx.shape_inference.infer_shapes(model))
    onnx.save(extractor.extract_model(list(inputs), [last.output[0]]), folder / "head.onnx")
    return folder / "head.onnx", inputs


@pytest.fixture(scope="module")
def two_layer_minilm(tmp_path_factory):
    """A layer norm follows the embeddings, and each layer has two."""
    path, inputs = cut_after("minilm-l6", "LayerNormalization", 4, tmp_path_factory.mktemp("head"))
    yield path, inputs
    path.unlink()


@pytest.fixture
def mobilenet_v2():
    return cached("mobilenet-v2")


@pytest.fixture(scope="module")
def resnet18_head(tmp_path_factory):
    """Up to the first block that halves the image: windows of 7, 3 and 1, with both strides."""
    return cut_after("resnet18", "Add", 2, tmp_path_factory.mktemp("head"))
