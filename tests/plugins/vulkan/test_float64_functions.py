"""exp and log on float64, which Vulkan lacks."""

import numpy as np

from support.onnx_models import make_model, node
from support.oracle import run_tenon


def test_they_are_within_a_few_roundings(tenon):
    special = [0.0, 1.0, -1.0, np.inf, -np.inf, np.nan, 800.0, -800.0]
    inputs = {
        "x": np.concatenate([np.linspace(-708, 709.7, 5000), special]),
        "z": np.concatenate(
            [np.geomspace(1e-307, 1e308, 3000), np.linspace(0.4, 3, 2000), special]
        ),
    }
    model = make_model([node("Exp", ["x"], ["e"]), node("Log", ["z"], ["l"])], inputs, ["e", "l"])
    outputs = run_tenon(tenon, model, inputs, "--target", "vulkan")
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(outputs["e"], np.exp(inputs["x"]), 1e-15)
        np.testing.assert_allclose(outputs["l"], np.log(inputs["z"]), 1e-15)
