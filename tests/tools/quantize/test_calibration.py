"""`tenon quantize --samples`. Size is the goal, so that no result hangs on a timing."""

import re
import tomllib

import numpy as np
import onnx
import pytest

from support.machines import on_every_machine
from support.onnx_models import make_model, node, random_tensor
from support.oracle import run_tenon
from support.small_networks import NETWORKS, Network, convolutional, perceptron, weights

QUANTIZE = ("quantize", "model.onnx", "--goal", "size", "--save-recipe", "recipe.toml")
SAMPLES = ("--samples", "samples")


def layers_of(tenon):
    recipe = tomllib.loads((tenon.directory / "recipe.toml").read_text())
    return {layer["name"]: layer for layer in recipe["layer"]}


def error_after(tenon, network, *options):
    tenon.ok(*QUANTIZE, *SAMPLES, *options)
    return network.error(run_tenon(tenon, "model.tenon", network.unseen()))


@pytest.mark.parametrize("name", NETWORKS)
def test_a_network_becomes_small_and_stays_close(tenon, name):
    network = NETWORKS[name]()
    network.save(tenon.directory)
    assert 1e-3 < error_after(tenon, network) < 0.05
    assert {layer["weights"] for layer in layers_of(tenon).values()} == {"int8"}
    assert tenon.json("inspect", "model.tenon")["constant_bytes"] < 0.6 * network.model.ByteSize()


def test_the_figures_before_and_after_are_printed(tenon):
    network = perceptron()
    network.save(tenon.directory)
    process = tenon.ok("quantize", "model.onnx", *SAMPLES)
    assert "Calibrated on 18 samples, and judged on 6 more" in process.stdout
    assert re.search(r"Time .* times the speed\n *Size .* times the size", process.stdout)
    printed = float(re.search(r"Error of 'y' +0 +(\S+)", process.stdout)[1])
    actual = network.error(run_tenon(tenon, "model.tenon", network.unseen()))
    assert printed == pytest.approx(actual, rel=0.6, abs=1e-5)


@pytest.mark.parametrize("method", ["headroom", "min-max", "percentile", "kl"])
def test_each_method_clips_an_outlier_or_keeps_it(tenon, method):
    network = convolutional()
    network.save(tenon.directory, count=300)
    odd = network.sample(0)
    odd["x"][0, 0, 3, 3] = 12
    np.savez(tenon.directory / "samples" / "0.npz", **odd)
    assert error_after(tenon, network, "--ranges", method) < 0.08
    stem = layers_of(tenon)["stem"]
    greatest = stem["range"][1] * stem.get("smoothing", [1])[0]
    assert (greatest > 11.9) == (method in ("headroom", "min-max"))


def test_smoothing_tames_channels_that_are_far_larger(tenon):
    network = perceptron(np.where(np.arange(128) % 50 == 0, 200, 1))
    network.save(tenon.directory)
    assert error_after(tenon, network) < 0.04
    first = layers_of(tenon)["first"]
    assert first["weights"] == "int8"
    assert first["smoothing"][50] > 20 * first["smoothing"][51]


def fragile():
    """The second layer's result is the small difference of two large halves."""

    def sample(seed):
        return {"x": random_tensor(8, 64, seed=seed)}

    half = weights(64, 64, depth=64)
    constants = {
        "w1": weights(64, 96, depth=64),
        "w2": np.hstack([half, half + 0.01 * half[::-1]]),
    }
    nodes = [
        node("MatMul", ["x", "w1"], ["z"], name="robust"),
        node("MatMul", ["x", "w2"], ["p"], name="fragile"),
        node("Split", ["p"], ["a", "b"], axis=1, num_outputs=2),
        node("Sub", ["a", "b"], ["y"]),
    ]
    return Network(make_model(nodes, sample(0), ["y", "z"], constants=constants), sample)


def test_the_layer_that_does_the_harm_stays_in_float(tenon):
    network = fragile()
    network.save(tenon.directory)
    assert error_after(tenon, network) < 1e-3
    layers = layers_of(tenon)
    assert (layers["robust"]["weights"], layers["fragile"]["weights"]) == ("int8", "float")
    assert layers["fragile"]["error"] > 0.1 > layers["robust"]["error"]

    assert error_after(tenon, network, "--max-error", "100") > 0.1
    assert "no layer was worth" in tenon.ok(*QUANTIZE, *SAMPLES, "--max-error", "0.0001").stderr


def test_samples_give_four_bit_weights_better_scales(tenon):
    network = perceptron()
    plain = network.sample
    network.sample = lambda seed: {"x": plain(seed)["x"] * np.float32([8, 1, 1, 1] * 32) + 3}
    network.save(tenon.directory)
    tenon.ok("quantize", "model.onnx", "--weights", "int4")
    without = network.error(run_tenon(tenon, "model.tenon", network.unseen()))
    assert error_after(tenon, network, "--weights", "int4") < 0.9 * without


def test_a_float16_model_keeps_its_type(tenon):
    network = perceptron(dtype=np.float16)
    network.save(tenon.directory)
    assert 2e-3 < error_after(tenon, network) < 0.05


def test_a_target_that_does_not_run_here_has_a_stand_in(tenon):
    perceptron().save(tenon.directory)
    process = tenon.ok(*QUANTIZE, *SAMPLES, "--target", "llvm -mtriple=aarch64-linux-gnu")
    assert "the targets do not run here" in process.stderr
    assert "times the speed" not in process.stdout
    assert {layer["weights"] for layer in layers_of(tenon).values()} == {"int8"}


@on_every_machine
def test_a_recipe_gives_the_same_numbers_on_each_machine(tenon, machine):
    network = convolutional()
    network.save(tenon.directory)
    here = error_after(tenon, network)
    there = machine.run(tenon, network.model, network.unseen(), "--recipe", "recipe.toml")
    assert network.error(there) == pytest.approx(here, rel=0.1)


def test_one_file_may_stack_the_samples(tenon):
    network = convolutional()
    onnx.save(network.model, tenon.directory / "model.onnx")
    stack = np.concatenate([network.sample(seed)["x"] for seed in range(20)])
    np.save(tenon.directory / "all.npy", stack)
    assert "15 samples, and judged on 5" in tenon.ok(*QUANTIZE, "--samples", "all.npy").stdout


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": np.full((8, 128), np.nan, np.float32)}, "'x' holds NaN, first at element 0"),
        ({"x": random_tensor(8, 127)}, r"has the shape \[8, 127\], but the model takes \[n, 128\]"),
        ({"x": np.zeros((8, 128))}, r'must be float32, but is float64.*astype\("float32"\)'),
        ({"X": random_tensor(8, 128)}, "the input 'x' is missing"),
    ],
)
def test_a_bad_sample_is_named(tenon, arrays, message):
    perceptron().save(tenon.directory)
    np.savez(tenon.directory / "samples" / "7.npz", **arrays)
    process = tenon(*QUANTIZE, *SAMPLES)
    assert process.returncode == 1
    assert re.search(f"7.npz.*{message}", process.stderr)
    assert not list(tenon.directory.glob("*.t*"))


def test_too_few_samples(tenon):
    convolutional().save(tenon.directory, count=3)
    assert "3 samples are too few" in tenon.ok(*QUANTIZE, *SAMPLES).stderr
    process = tenon(*QUANTIZE, "--samples", "samples/0.npz")
    assert process.returncode == 1
    assert "1 is too few samples" in process.stderr
    assert "give --samples" in tenon("quantize", "model.onnx").stderr


def test_no_input_is_overwritten(tenon):
    perceptron().save(tenon.directory)
    sample = tenon.directory / "samples" / "0.npz"
    before = sample.read_bytes()
    for option in ("--save-recipe", "-o"):
        assert tenon("quantize", "model.onnx", *SAMPLES, option, sample).returncode != 0
    assert sample.read_bytes() == before
