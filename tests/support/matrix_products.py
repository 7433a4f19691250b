"""Products that take each path of the template for matrix units."""

import numpy as np

from support.onnx_models import make_model, node, random_tensor
from support.oracle import run_onnxruntime

# Each is an operator, its attributes, the shapes of its operands, and the GPU's compute units.
PRODUCTS = {
    "large-tiles": ("MatMul", {}, (256, 328), (328, 128), 1),
    "small-tiles": ("MatMul", {}, (48, 32), (32, 64), 108),
    "ragged-batch": ("MatMul", {}, (2, 37, 19), (19, 45), 2),
    "split-depth": ("MatMul", {}, (16, 8192), (8192, 16), 108),
    "transposed": ("Gemm", {"transA": 1, "transB": 1}, (24, 70), (52, 24), 1),
    "convolution": ("Conv", {"pads": [1] * 4, "group": 2}, (1, 16, 9, 11), (24, 8, 3, 3), 4),
}


def product(name, dtype=np.float32):
    operator, attributes, left, right, _ = PRODUCTS[name]
    inputs = {"a": random_tensor(*left), "b": random_tensor(*right, seed=1)}
    inputs = {key: value.astype(dtype) for key, value in inputs.items()}
    return make_model([node(operator, ["a", "b"], ["y"], **attributes)], inputs), inputs


def assert_summed_in_float32(actual, name):
    """`actual` is the product in float16, which may have one rounding, of the sum."""
    wide = {key: value.astype(np.float32) for key, value in product(name, np.float16)[1].items()}
    expected = run_onnxruntime(product(name)[0], wide)["y"]
    np.testing.assert_allclose(actual, expected, rtol=2**-11, atol=1e-3)
