"""The model that tests/system/packaging/application runs."""

import numpy as np
import onnx

from support.onnx_models import make_model, node


def save_scaling_model(path, factors):
    """Saves y = x * factors, with the factors in weights.bin beside it, and a dim `n`."""
    model = make_model(
        [node("Mul", ["x", "factors"], ["y"])],
        {"x": np.zeros(4, np.float32)},
        constants={"factors": np.array(factors, np.float32)},
        shapes={"x": ["n"]},
    )
    onnx.save(model, path, save_as_external_data=True, location="weights.bin", size_threshold=0)
