"""Cases on 16-bit floats and quantised tensors whose results are known to the bit."""

import numpy as np
from ml_dtypes import bfloat16
from onnx import TensorProto

from support.integer_cases import conv_integer, integers, matmul_integer
from support.onnx_models import node


def exact_cases():
    """Yields each case's name, nodes, inputs, constants and outputs."""
    yield from _short_float_rules()
    yield from _quantized_rules()


def _short_float_rules():
    """Results leave as float32, which is compared exactly."""
    for name, dtype, code in [
        ("float16", np.float16, TensorProto.FLOAT16),
        ("bfloat16", bfloat16, TensorProto.BFLOAT16),
    ]:
        every = np.arange(1 << 16, dtype=np.uint16).view(dtype)
        with np.errstate(all="ignore"):
            wide = every.astype(np.float32)
            ties = (wide[:-1].astype(np.float64) / 2 + wide[1:] / 2).astype(np.float32)
            near = [np.nextafter(ties, np.float32(side)) for side in (-np.inf, np.inf)]
            x = np.concatenate(
                [wide, ties, *near, np.float32([65519.996, 65520, 1e9, -3.4e38, 1e-42])]
            )
            expected = {"wide": wide, "rounded": x.astype(dtype).astype(np.float32)}
        nodes = [
            node("Gather", ["every", "order"], ["picked"]),
            node("Cast", ["picked"], ["wide"], to=TensorProto.FLOAT),
            node("Cast", ["x"], ["narrow"], to=code),
            node("Cast", ["narrow"], ["rounded"], to=TensorProto.FLOAT),
        ]
        inputs = {"x": x, "order": np.arange(1 << 16, dtype=np.int32)}
        yield f"{name}-conversions-round-to-even", nodes, inputs, {"every": every}, expected

        # A 16-bit total would stop growing long before the end.
        nodes = [
            node("Cast", ["x"], ["narrow"], to=code),
            node("MatMul", ["narrow", "w"], ["product"]),
            node("ReduceMean", ["narrow", "axes"], ["average"]),
            node("Cast", ["product"], ["y"], to=TensorProto.FLOAT),
            node("Cast", ["average"], ["mean"], to=TensorProto.FLOAT),
        ]
        constants = {"w": np.full((8192, 19), 0.125, dtype), "axes": np.array([1])}
        inputs = {"x": np.full((9, 8192), 16, np.float32)}
        expected = {"y": np.full((9, 19), 16384, "f4"), "mean": np.full((9, 1), 16, "f4")}
        yield f"{name}-sums-in-float32", nodes, inputs, constants, expected


def _quantized_rules():
    """ONNX Runtime is no oracle for these: on AVX2 its sums saturate."""
    zero, none = np.array(131, np.uint8), np.array(0, np.int8)
    rows, image = integers(np.uint8, 33, 515), integers(np.uint8, 2, 7, 9, 11)
    for name, (nodes, operands, y) in {
        "matmul": matmul_integer(rows, integers(np.int8, 515, 35), zero, none),
        "conv": conv_integer(image, integers(np.int8, 19, 7, 3, 3), zero, none, pad=1),
    }.items():
        yield f"integer-{name}-is-exact", nodes, {"a": operands.pop("a")}, operands, {"y": y}

    x = np.float32([0.25, 0.75, -0.25, -1.25, 62, 1e9, -70, np.inf, -np.inf, np.nan])
    q = np.int8([3, 5, 3, 1, 127, 127, -128, 127, -128, -128])
    nodes = [
        node("QuantizeLinear", ["x", "scale", "zero"], ["q"]),
        node("DequantizeLinear", ["q", "scale", "zero"], ["y"]),
    ]
    constants = {"scale": np.float32(0.5), "zero": np.int8(3)}
    expected = {"q": q, "y": (q.astype(np.float32) - 3) / 2}
    yield "quantisation-rounds-to-even-and-saturates", nodes, {"x": x}, constants, expected
