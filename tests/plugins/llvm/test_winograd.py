"""Winograd's algorithm is used where it is sound, and no pixel spoils another's window."""

import numpy as np
import onnx
import pytest

from support.layers import Layers
from support.onnx_models import make_model, node, random_tensor
from support.oracle import assert_outputs_match, run_onnxruntime, run_tenon
from support.outlier_cases import Outliers


def labels_of(tenon, model, *options):
    onnx.save(model, tenon.directory / "model.onnx")
    tenon.ok("compile", "model.onnx", *options)
    return {
        step["origin"]: step["label"]
        for step in tenon.json("inspect", "model.tenon")["steps"]
        if "winograd" in step["label"]
    }


@pytest.mark.parametrize(
    ("channels", "filters", "side", "open_size"),
    [(32, 32, 57, False), (96, 75, 18, False), (48, 40, 23, True)],
)
def test_an_output_depends_on_its_own_window_alone(tenon, channels, filters, side, open_size):
    m = Outliers(channels, filters, side)
    model = m.model(shapes={"input0": [1, channels, "side", "side"]} if open_size else {})
    options = ("--dim", "side=8..40", "--target", "llvm -check-bounds") if open_size else ()
    assert "conv" in labels_of(tenon, model, *options)
    m.check(run_tenon(tenon, "model.tenon", m.inputs)["y"])


@pytest.mark.parametrize(
    ("planes", "attributes"),
    [
        (1, {"pads": [0, 1, 1] * 2}),
        (3, {"pads": [1, 1, 0, 2, 1, 1]}),
        (2, {"strides": [2, 1, 1], "dilations": [3, 1, 1], "pads": [1] * 6}),
    ],
)
def test_a_volume_is_convolved_by_planes(tenon, planes, attributes):
    inputs = {"x": random_tensor(2, 40, 5, 17, 18)}
    nodes = [node("Conv", ["x", "w"], ["c"], name="conv", **attributes), node("Relu", ["c"], ["y"])]
    weights = {"w": random_tensor(48, 40, planes, 3, 3, seed=1)}
    model = make_model(nodes, inputs, constants=weights, shapes={"x": [2, 40, "frames", 17, 18]})
    assert "conv" in labels_of(tenon, model)
    assert_outputs_match(run_tenon(tenon, "model.tenon", inputs), run_onnxruntime(model, inputs))


@pytest.mark.parametrize(
    "attributes",
    [{"dilations": [2, 2], "pads": [2] * 4}, {"dilations": [4, 3], "pads": [1, 0, 2, 4]}],
)
def test_a_dilated_filter_is_applied_to_phases(tenon, attributes):
    inputs = {"x": random_tensor(2, 64, 36, 38)}
    inputs["x"][0, 3, 20, 21] = np.inf
    nodes = [node("Conv", ["x", "w"], ["c"], name="conv", **attributes), node("Neg", ["c"], ["y"])]
    model = make_model(nodes, inputs, constants={"w": random_tensor(72, 64, 3, 3, seed=1)})
    assert "conv" in labels_of(tenon, model)
    assert_outputs_match(run_tenon(tenon, "model.tenon", inputs), run_onnxruntime(model, inputs))


def test_designed_filters_are_applied_directly(tenon):
    trained = random_tensor(32, 32, 3, 3)
    one_whole, dead, pruned = trained.copy(), trained.copy(), trained * (np.abs(trained) > 1)
    one_whole[5] = np.round(trained[5] * 50)
    dead[5] = 0
    direct = {
        "whole": one_whole,
        "equal": np.sign(trained) / np.float32(288),
        "causal": trained * np.float32([[1, 1, 1], [1, 1, 0], [0, 0, 0]]),
        "diagonal": trained * np.eye(32, dtype=np.float32)[..., None, None],
    }
    m = Layers()
    x = m.input(1, 32, 32, 32)
    for name, weights in (direct | {"trained": trained, "dead": dead, "pruned": pruned}).items():
        m.op(name, "Conv", x, weights)
    assert labels_of(tenon, m.model()).keys() == {"trained", "dead", "pruned"}
