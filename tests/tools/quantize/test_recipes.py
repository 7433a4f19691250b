"""Recipes, as saved and as edited, and `--weights`."""

import numpy as np
import onnx
import pytest

from support.machines import on_every_machine
from support.onnx_models import make_model, node, random_tensor
from support.oracle import run_tenon
from support.small_networks import NETWORKS, convolutional, perceptron, tied_embedding

HEADER = "tenon-recipe = 1\n"
# The most error, and the most bytes of a weight.
FORMATS = {"float16": (1e-3, 2.1), "int8": (0.03, 1.3), "int4": (0.25, 0.8)}


def layer(name, weights="int8", rest=""):
    return f'[[layer]]\nname = "{name}"\nweights = "{weights}"\n{rest}\n'


def run_by(tenon, network, recipe):
    (tenon.directory / "recipe.toml").write_text(recipe)
    return run_tenon(tenon, network.model, network.unseen(), "--recipe", "recipe.toml")


def test_a_saved_recipe_gives_the_same_artifact(tenon):
    convolutional().save(tenon.directory)
    options = ("--samples", "samples", "--goal", "size", "--save-recipe", "recipe.toml")
    tenon.ok("quantize", "model.onnx", *options, "-o", "first.tenon")
    tenon.ok("compile", "model.onnx", "--recipe", "recipe.toml")
    first, second = (tenon.directory / f"{name}.tenon" for name in ("first", "model"))
    assert first.read_bytes() == second.read_bytes()


def test_a_recipe_can_be_written_by_hand(tenon):
    network = perceptron()
    assert network.error(run_by(tenon, network, HEADER)) < 1e-5
    dynamic = HEADER + layer("first", rest='input = "dynamic"') + layer("second", "float16")
    assert 1e-3 < network.error(run_by(tenon, network, dynamic)) < 0.03
    for limit, (least, most) in {5: (1e-3, 0.03), 1: (0.2, 1)}.items():
        fixed = layer("first", rest=f'input = "int8"\nrange = [-{limit}, {limit}]')
        assert least < network.error(run_by(tenon, network, HEADER + fixed)) < most


def test_a_recipe_pins_layers_for_the_quantiser(tenon):
    perceptron().save(tenon.directory)
    (tenon.directory / "pins.toml").write_text(HEADER + layer("second", "float16"))
    options = ("--samples", "samples", "--goal", "size", "--save-recipe", "all.toml")
    tenon.ok("quantize", "model.onnx", "--recipe", "pins.toml", *options)
    saved = (tenon.directory / "all.toml").read_text()
    assert 'name = "first"\nweights = "int8"' in saved
    assert 'name = "second"\nweights = "float16"' in saved


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        (layer("first"), "is not a recipe"),
        ("tenon-recipe = 9", "upgrade Tenon"),
        (HEADER + layer("frist"), "no layer named 'frist'"),
        (HEADER + layer("first", "int7"), "the formats are float, float16, int8, int4"),
        (HEADER + layer("first") * 2, "listed twice"),
        (HEADER + layer("first", rest='input = "int8"'), "needs a range"),
        (HEADER + layer("first", rest="range = [2, 1]"), "recipe.toml:5:9: 'range' must be"),
        (HEADER + layer("first", rest="smoothing = [1, 2]"), "has 128 channels"),
        (HEADER + layer("first", rest="smoothing = [0]"), "positive numbers"),
        (HEADER + layer("first", rest="inputs = 1"), "unknown key 'inputs'"),
    ],
)
def test_a_bad_recipe_is_explained(tenon, recipe, message):
    onnx.save(perceptron().model, tenon.directory / "model.onnx")
    (tenon.directory / "recipe.toml").write_text(recipe)
    process = tenon("compile", "model.onnx", "--recipe", "recipe.toml")
    assert process.returncode == 1
    assert message in process.stderr


@pytest.mark.parametrize("weights", FORMATS)
@pytest.mark.parametrize("name", NETWORKS)
def test_weights_alone_are_stored_small(tenon, name, weights):
    network = NETWORKS[name]()
    onnx.save(network.model, tenon.directory / "model.onnx")
    tenon.ok("quantize", "model.onnx", "--weights", weights)
    most_error, most_bytes = FORMATS[weights]
    error = network.error(run_tenon(tenon, "model.tenon", network.unseen()))
    assert most_error / 30 < error < most_error
    count = sum(np.prod(each.dims) for each in network.model.graph.initializer)
    # Panels are padded.
    assert tenon.json("inspect", "model.tenon")["constant_bytes"] < 1.25 * most_bytes * count


@on_every_machine
def test_weights_alone_on_each_machine(tenon, machine):
    for network, weights in [(tied_embedding(), "int4"), (convolutional(), "int8")]:
        outputs = machine.run(tenon, network.model, network.unseen(), "--weights", weights)
        assert 1e-3 < network.error(outputs) < FORMATS[weights][0]


def test_verify_checks_the_quantised_model(tenon):
    onnx.save(perceptron().model, tenon.directory / "model.onnx")
    tenon.ok("verify", "model.onnx", "--weights", "float16", "--dim", "n=3")


def test_weights_that_float16_cannot_hold_are_refused(tenon):
    constants = {"w": 1e6 * random_tensor(8, 8)}
    nodes = [node("MatMul", ["x", "w"], ["y"], name="large")]
    model = make_model(nodes, {"x": random_tensor(2, 8)}, constants=constants)
    onnx.save(model, tenon.directory / "model.onnx")
    process = tenon("compile", "model.onnx", "--weights", "float16")
    assert "'large' has weights that are too large for float16" in process.stderr
