"""Results that must be exact, on a device whose own division, roots or library are not."""

import numpy as np

from support.onnx_models import make_model, node
from support.oracle import run_onnxruntime, run_tenon


def assert_same_bits(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)
    numbers = ~np.isnan(expected)
    np.testing.assert_array_equal(np.signbit(actual[numbers]), np.signbit(expected[numbers]))


def check_quotients_and_roots(tenon, target, dtype):
    random = np.random.default_rng(0)
    whole = np.arange(1, 257, dtype=dtype)
    edges = np.array([0, 1, 3, np.inf, np.nan, 1 + 2.0**-23, 2 - 2.0**-23], dtype)
    edges = np.concatenate([edges, -edges])
    spread = random.uniform(-2, 2, (2, 200_000)) * 2.0 ** random.integers(-50, 50, (2, 200_000))
    huge = np.array([3e38, 2e38, 1e10], dtype)
    pairs = [(np.outer(whole, whole), whole), (edges[:, None], edges), spread, (huge, huge[0])]
    a, b = np.hstack([np.reshape(np.broadcast_arrays(*each), (2, -1)) for each in pairs])
    inputs = {"a": a.astype(dtype), "b": b.astype(dtype)}
    nodes = [node("Div", ["a", "b"], ["quotient"]), node("Sqrt", ["a"], ["root"])]
    model = make_model(nodes, inputs, ["quotient", "root"])
    outputs = run_tenon(tenon, model, inputs, "--target", target)
    with np.errstate(all="ignore"):
        assert_same_bits(outputs["quotient"], inputs["a"] / inputs["b"])
        assert_same_bits(outputs["root"], np.sqrt(inputs["a"]))


def check_rows_and_steps(tenon, target):
    """Nearest Resize of a bounded size, and quantisation of values at and around ties."""
    scale = np.float32(0.0235)
    ties = (np.arange(-120, 120, dtype=np.float32) + 0.5) * scale
    values = np.concatenate([np.nextafter(ties, -np.inf), ties, np.nextafter(ties, np.inf)])
    ways = {"asymmetric": "floor", "half_pixel": "round_prefer_floor", "align_corners": "floor"}
    nodes = [
        node(
            "Resize",
            ["x", "", "", "sizes"],
            [way],
            coordinate_transformation_mode=way,
            nearest_mode=rounding,
        )
        for way, rounding in ways.items()
    ]
    nodes.append(node("QuantizeLinear", ["values", "scale", "zero"], ["steps"]))
    constants = {"sizes": np.array([224]), "scale": scale, "zero": np.int8(0)}
    for rows in (24, 28, 41):
        inputs = {"x": np.arange(rows, dtype=np.float32), "values": values}
        model = make_model(
            nodes, inputs, [*ways, "steps"], constants=constants, shapes={"x": ["n"]}
        )
        outputs = run_tenon(tenon, model, inputs, "--target", target, "--dim", "n=1..64")
        for name, expected in run_onnxruntime(model, inputs).items():
            np.testing.assert_array_equal(outputs[name], expected, err_msg=name)


def check_saturation_and_powers(tenon, target, dtype):
    far = np.array([20, 30, 1e4, 1e6, 1e10, 3e38], dtype)
    inputs = {
        "x": np.concatenate([-far, far]),
        "base": np.array([[10], [-3], [2], [0]], dtype),
        "power": np.arange(8, dtype=dtype),
    }
    nodes = [
        node("Tanh", ["x"], ["tanh"]),
        node("Gelu", ["x"], ["gelu"]),
        node("Gelu", ["x"], ["tanh_gelu"], approximate="tanh"),
        node("Pow", ["base", "power"], ["powers"]),
    ]
    model = make_model(nodes, inputs, [each.output[0] for each in nodes], opset=20)
    outputs = run_tenon(tenon, model, inputs, "--target", target)
    np.testing.assert_array_equal(outputs["tanh"], np.sign(inputs["x"]))
    for name in ("gelu", "tanh_gelu"):
        np.testing.assert_array_equal(outputs[name], np.maximum(inputs["x"], 0), err_msg=name)
    exact = inputs["base"].astype(np.int64) ** np.arange(8)
    np.testing.assert_array_equal(outputs["powers"], exact)
