"""tenon.quantize, and encodings that are written in Python."""

import runpy
from pathlib import Path

import numpy as np
import pytest

import tenon
from support.small_networks import NETWORKS, perceptron
from tenon import ir

NF4 = Path(__file__).resolve().parents[2] / "examples" / "nf4_encoding.py"


def error_of(network, model):
    return network.error({"y": model(**network.unseen())})


@pytest.mark.parametrize(
    "form", [dict, lambda sample: sample["x"], lambda sample: tuple(sample.values())]
)
def test_samples_may_come_only_once(form):
    network = perceptron()
    samples = (form(network.sample(seed)) for seed in range(24))
    model = tenon.quantize(network.model, samples, goal="size", save_recipe="recipe.toml")
    found = model.quantization
    assert set(found.layers) == {"first", "second"}
    assert found.errors["y"] == pytest.approx(error_of(network, model), rel=0.6)
    assert found.sizes[1] < 0.5 * found.sizes[0]
    replayed = tenon.compile(network.model, recipe="recipe.toml")
    np.testing.assert_array_equal(replayed(**network.unseen()), model(**network.unseen()))


def test_a_graph_that_is_built_in_python():
    weights = np.random.default_rng(0).standard_normal((64, 64), np.float32)
    graph = ir.Graph()
    graph.output("y", graph.input("x", (4, 64)) @ graph.constant(weights))
    samples = np.random.default_rng(1).standard_normal((30, 4, 64), np.float32)
    model = tenon.quantize(graph, samples[1:], goal="size")
    assert 1e-3 < abs(model(samples[0]) - samples[0] @ weights).max() < 0.5


def test_bad_requests():
    network = perceptron()
    with pytest.raises(tenon.Error, match="give samples"):
        tenon.quantize(network.model)
    with pytest.raises(tenon.InputError, match="leave out any labels"):
        tenon.quantize(network.model, [(network.sample(0)["x"], 7)])
    with pytest.raises(tenon.Error, match="holds NaN"):
        tenon.quantize(network.model, [np.full((2, 128), np.nan, np.float32)] * 20)
    with pytest.raises(tenon.Error, match="no format of weights named 'nf4'"):
        tenon.quantize(network.model, weights="nf4")


@pytest.mark.parametrize("target", ["llvm", "c", "opencl", "vulkan"])
def test_the_nf4_example_decodes_as_numpy_does(target):
    levels = runpy.run_path(NF4)["LEVELS"]
    assert levels[[0, 1, 7, 8, 15]] == pytest.approx([-1, -0.6962, 0, 0.0796, 1], abs=1e-4)
    weights = np.random.default_rng(0).standard_normal((300, 200), np.float32)
    graph = ir.Graph()
    graph.output("y", graph.input("x", (300, 300)) @ graph.constant(weights))
    model = tenon.compile(graph, target, weights="nf4")

    expected = []
    for block in np.split(weights, range(64, 300, 64)):
        scales = abs(block).max(axis=0)
        expected.append(levels[abs((block / scales)[..., None] - levels).argmin(axis=2)] * scales)
    np.testing.assert_allclose(model(np.eye(300, dtype=np.float32)), np.vstack(expected), atol=1e-5)


@pytest.mark.parametrize("name", ["perceptron", "convolutional", "recurrent"])
def test_an_artifact_needs_no_encoder_and_stays_encoded(name):
    runpy.run_path(NF4)
    network = NETWORKS[name]()
    tenon.quantize(network.model, weights="nf4").save("nf4.tenon")
    tenon.compile(network.model).save("float.tenon")
    tenon.registry.unregister("encoding.nf4")
    assert 0.01 < error_of(network, tenon.load("nf4.tenon")) < 0.25
    saved = Path("float.tenon").stat().st_size - Path("nf4.tenon").stat().st_size
    assert saved > 0.6 * network.model.ByteSize()


def test_an_encoding_that_decodes_to_another_shape_is_refused():
    ir.encoding("flipped")(lambda graph, weights: graph.constant(weights.T.copy()))
    with pytest.raises(
        tenon.Error, match=r"'flipped' must decode constants to one f32\[512, 128\]"
    ):
        tenon.compile(perceptron().model, weights="flipped")
