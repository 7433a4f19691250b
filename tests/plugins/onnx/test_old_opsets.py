"""Opsets before 7, and the operators that ONNX has withdrawn."""

import numpy as np
import pytest

from support.onnx_models import random_tensor

X = random_tensor(2, 3, 4, 5)


@pytest.mark.parametrize(
    ("op_type", "operands", "attributes", "expected"),
    [
        ("Add", [X[0, :, :, 0]], {"broadcast": 1, "axis": 1}, X + X[0, :, :, :1]),
        ("Mul", [X[0, 0, 0]], {"broadcast": 1}, X * X[0, 0, 0]),
        ("Relu", [], {"consumed_inputs": [0]}, np.maximum(X, 0)),
        ("Reshape", [], {"shape": [0, -1]}, X.reshape(2, -1)),
        ("Concat", [X], {}, np.concatenate([X, X], 1)),
        ("Cast", [], {"to": "DOUBLE"}, X.astype(np.float64)),
        (
            "Pad",
            [],
            {"paddings": [0, 0, 1, 0, 0, 0, 0, 2]},
            np.pad(X, [(0, 0), (0, 0), (1, 0), (0, 2)]),
        ),
        ("Upsample", [], {"height_scale": 2.0, "width_scale": 1.0}, X.repeat(2, 2)),
        ("Dropout", [], {"is_test": 1}, X),
        ("PRelu", [X[0, :, 0, 0]], {}, np.where(X < 0, X * X[0, :, :1, :1], X)),
        (
            "ImageScaler",
            [],
            {"scale": 2.0, "bias": [1.0, 2.0, 3.0]},
            2 * X + np.float32([[[1]], [[2]], [[3]]]),
        ),
        ("Affine", [], {"alpha": 2.0, "beta": 1.0}, 2 * X + 1),
        ("Crop", [], {"border": [1, 0, 2, 1]}, X[:, :, :3, 1:3]),
        ("ScaledTanh", [], {"alpha": 2.0, "beta": 0.5}, 2 * np.tanh(X / 2)),
    ],
)
def test_the_first_versions(cases, op_type, operands, attributes, expected):
    cases.opset = 1
    name = cases.add(op_type, X, *operands, **attributes)
    cases.compare(cases.run(), {name: expected})
