"""Winograd's algorithm is used where it is sound, and no pixel spoils another's window."""

import numpy as np
import onnx
import pytest

from support.layers import Layers
from support.onnx_models import random_tensor
from support.oracle import run_tenon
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
