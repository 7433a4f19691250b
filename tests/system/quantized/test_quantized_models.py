"""Small networks in each form that ONNX Runtime's quantisation tools write."""

import re

import numpy as np
import onnx
import pytest
from onnxruntime.quantization import QuantFormat, QuantType, quantize_dynamic

from bench.int8.models import MOST_LOSS_RATIO, loss_ratio, quantize_static
from support.integer_cases import integers
from support.onnx_models import make_model, node, random_tensor
from support.oracle import assert_matches_onnxruntime, run_onnxruntime, run_tenon

INPUTS = {"x": random_tensor(8, 3, 12, 12)}
SIGNED = {"activation_type": QuantType.QInt8, "weight_type": QuantType.QInt8}
UNSIGNED = {"activation_type": QuantType.QUInt8, "weight_type": QuantType.QUInt8}
# Without this, the tools fail on a Where.
EVERYWHERE = {"ForceQuantizeNoInputCheck": True}
FORMS = {
    "qdq": SIGNED | {"per_channel": True, "reduce_range": True},
    "qdq-unsigned": UNSIGNED,
    "qdq-16-bit": {"activation_type": QuantType.QUInt16, "weight_type": QuantType.QInt8},
    "operators": UNSIGNED | {"quant_format": QuantFormat.QOperator},
    "operators-signed": SIGNED | {"quant_format": QuantFormat.QOperator, "per_channel": True},
    "dynamic": None,
}


def network():
    """Holds each operator that the tools have a quantised form of."""
    same = {"pads": [1] * 4}
    nodes = [
        node("Conv", ["x", "w1", "b1"], ["c1"], **same),
        node("Relu", ["c1"], ["r1"]),
        node("MaxPool", ["r1"], ["p1"], kernel_shape=[3, 3], strides=[2, 2], **same),
        node("Conv", ["p1", "w2"], ["c2"], group=16, **same),
        node("LeakyRelu", ["c2"], ["r2"], alpha=0.2),
        node("Conv", ["r2", "w3"], ["c3"]),
        node("Add", ["c3", "p1"], ["sum"]),
        node("Sigmoid", ["sum"], ["gate"]),
        node("Mul", ["sum", "gate"], ["swish"]),
        node("Where", ["checks", "swish", "c3"], ["mixed"]),
        node("AveragePool", ["mixed"], ["p2"], kernel_shape=[3, 3], **same),
        node("Concat", ["p2", "r2"], ["both"], axis=1),
        node("GlobalAveragePool", ["both"], ["mean"]),
        node("Flatten", ["mean"], ["features"]),
        node("Gemm", ["features", "w4", "b4"], ["hidden"], transB=1),
        node("MatMul", ["hidden", "w5"], ["logits"]),
        node("Softmax", ["logits"], ["y"]),
    ]
    shapes = {"w1": (16, 3, 3, 3), "b1": (16,), "w2": (16, 1, 3, 3), "w3": (16, 16, 1, 1)}
    shapes |= {"w4": (24, 32), "b4": (24,), "w5": (24, 40)}
    constants = {
        name: random_tensor(*shape, seed=seed) / 4
        for seed, (name, shape) in enumerate(shapes.items())
    }
    constants["checks"] = random_tensor(6, 6) > 0
    return make_model(nodes, INPUTS, ["both", "logits", "y"], constants=constants, opset=21)


def quantize(directory, form):
    source, path = directory / "float.onnx", directory / "quantized.onnx"
    onnx.save(network(), source)
    if FORMS[form] is None:
        quantize_dynamic(source, path, weight_type=QuantType.QUInt8)
    else:
        quantize_static(source, path, [INPUTS], extra_options=EVERYWHERE, **FORMS[form])
    return path


@pytest.mark.parametrize(
    ("form", "target"),
    [
        *((form, "llvm") for form in FORMS),
        ("qdq", "vulkan"),
        ("dynamic", "vulkan"),
        pytest.param("operators", "opencl", marks=pytest.mark.slow),
    ],
)
def test_is_as_close_to_float32_as_onnxruntime(tenon, form, target):
    path = quantize(tenon.directory, form)
    actual = run_tenon(tenon, path, INPUTS, "--target", target)
    exact = run_onnxruntime(network(), INPUTS)
    assert loss_ratio(actual, run_onnxruntime(path, INPUTS), exact) <= MOST_LOSS_RATIO


def test_only_integers_pass_between_layers(tenon):
    path = quantize(tenon.directory, "qdq")
    tenon.ok("compile", path, "--dump-ir", "ir")
    kernels = [each.read_text() for each in (tenon.directory / "ir").rglob("*kernel_*.tir")]
    assert sum("dot_bytes" in text or "dot_pairs" in text for text in kernels) == 5
    assert any(re.search(r"u8 = max\(", text) for text in kernels)
    # One kernel for each of the model's outputs.
    assert sum("output f32" in text for text in kernels) == 3


@pytest.mark.parametrize("per_channel", [False, True])
def test_a_dynamically_quantised_lstm(tenon, per_channel):
    inputs = {"x": random_tensor(5, 3, 12)}
    nodes = [node("LSTM", ["x", "w", "r"], ["y", "h"], hidden_size=8, direction="bidirectional")]
    weights = {"w": random_tensor(2, 32, 12) / 3, "r": random_tensor(2, 32, 8, seed=1) / 3}
    model = make_model(nodes, inputs, constants=weights)
    path = tenon.directory / "quantized.onnx"
    quantize_dynamic(model, path, per_channel=per_channel, reduce_range=True)
    assert [each.op_type for each in onnx.load(path).graph.node] == ["DynamicQuantizeLSTM"]
    yardstick, exact = run_onnxruntime(path, inputs), run_onnxruntime(model, inputs)
    assert loss_ratio(run_tenon(tenon, path, inputs), yardstick, exact) <= MOST_LOSS_RATIO


def microsoft(op, inputs, constants, **attributes):
    nodes = [node(op, [*inputs, *constants], ["y"], domain="com.microsoft", **attributes)]
    return make_model(nodes, inputs, constants=constants)


@pytest.mark.parametrize(
    ("bits", "zero_points"), [(4, None), (4, "packed"), (4, "float"), (8, None)]
)
def test_weights_in_blocks_of_few_bits(tenon, bits, zero_points):
    inputs = {"a": random_tensor(2, 5, 40)}
    constants = {"b": integers(np.uint8, 7, 3, 2 * bits), "scales": random_tensor(7, 3)}
    if zero_points:
        is_packed = zero_points == "packed"
        constants["zero"] = integers(np.uint8, 7, 2) if is_packed else random_tensor(7, 3, seed=1)
    model = microsoft("MatMulNBits", inputs, constants, K=40, N=7, bits=bits, block_size=16)
    assert_matches_onnxruntime(tenon, model, inputs)


def test_fused_dynamic_matmuls(tenon):
    weights, zero = integers(np.int8, 21, 9, limit=64), np.zeros(9, np.int8)
    scale, bias = np.abs(random_tensor(9)), random_tensor(9, seed=1)
    inputs = {"a": random_tensor(5, 21)}
    constants = {"b": weights, "scale": scale, "zero": zero, "bias": bias}
    assert_matches_onnxruntime(tenon, microsoft("DynamicQuantizeMatMul", inputs, constants), inputs)

    inputs = {"a": integers(np.uint8, 5, 21)}
    constants = {"b": weights, "a_scale": np.float32(0.1), "b_scale": scale}
    constants |= {"a_zero": np.uint8(7), "b_zero": zero, "bias": bias}
    assert_matches_onnxruntime(tenon, microsoft("MatMulIntegerToFloat", inputs, constants), inputs)


def test_zeros_are_quantised_dynamically(tenon):
    inputs = {"x": np.zeros((3, 5), np.float32)}
    model = make_model([node("DynamicQuantizeLinear", ["x"], ["y", "scale", "zero"])], inputs)
    assert_matches_onnxruntime(tenon, model, inputs)


@pytest.mark.parametrize(
    ("scale", "attributes", "cause"),
    [
        ((4,), {"axis": 1}, "node 'q' (QuantizeLinear)"),
        ((3, 4), {"axis": 1, "block_size": 2}, "zero points must have the shape [3, 3]"),
        ((), {"output_dtype": onnx.TensorProto.COMPLEX64}, "complex64 is not supported"),
    ],
)
def test_parameters_that_do_not_fit_are_refused(tenon, scale, attributes, cause):
    nodes = [node("QuantizeLinear", ["x", "scale"], ["y"], name="q", **attributes)]
    constants = {"scale": np.ones(scale, np.float32)}
    model = make_model(nodes, {"x": random_tensor(3, 5)}, constants=constants, opset=21)
    onnx.save(model, tenon.directory / "model.onnx")
    process = tenon("compile", "model.onnx")
    assert process.returncode == 1
    assert cause in process.stderr
