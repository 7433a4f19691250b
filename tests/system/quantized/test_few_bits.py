"""Products of 1-bit and 2-bit operands, which become population counts."""

import re

import numpy as np
import onnx
import pytest
from onnx import TensorProto

from support.machines import Machine, on_every_machine
from support.onnx_models import make_model, node, random_tensor
from support.oracle import run_onnxruntime

F32 = np.float32
CONSTANTS = {"zero": F32(0), "one": F32(1), "minus": F32(-1), "three": F32(3), "tenth": F32(0.1)}
# Each makes "a" of the float input "x".
ACTIVATIONS = {
    "where": [node("Less", ["x", "zero"], ["c"]), node("Where", ["c", "minus", "one"], ["a"])],
    "bool": [node("Less", ["x", "zero"], ["c"]), node("Cast", ["c"], ["a"], to=TensorProto.FLOAT)],
    "sign": [node("Sign", ["x"], ["a"])],
    "larq": [
        node("Sign", ["x"], ["s"]),
        node("Add", ["s", "tenth"], ["t"]),
        node("Sign", ["t"], ["a"]),
    ],
    "clipped": [node("Round", ["x"], ["r"]), node("Clip", ["r", "zero", "three"], ["a"])],
}
WEIGHTS = {"where": [-1, 1], "bool": [0, 1], "sign": [-1, 0, 1], "larq": [-2, -1, 0, 1]}
WEIGHTS["clipped"] = [0, 2, 6]
# Two bits by two are multiplied as bytes, where the target can.
BY_BYTES = ("sign", "clipped")


def drawn(levels, *shape):
    return np.random.default_rng(1).choice(levels, shape).astype(F32)


def layers(cases, shapes=None):
    """One model of (activation, operator, x, weights, attributes) each, and its inputs."""
    nodes, inputs, constants = [], {}, dict(CONSTANTS)
    for i, (activation, operator, x, weights, attributes) in enumerate(cases):
        for each in [*ACTIVATIONS[activation], node(operator, ["a", "w"], ["y"], **attributes)]:
            own = onnx.NodeProto.FromString(each.SerializeToString())
            for names in (own.input, own.output):
                names[:] = [name if name in CONSTANTS else f"{name}{i}" for name in names]
            nodes.append(own)
        inputs[f"x{i}"], constants[f"w{i}"] = x, weights
    outputs = [f"y{i}" for i in range(len(cases))]
    return make_model(nodes, inputs, outputs, constants=constants, shapes=shapes), inputs


def with_zeros(x):
    return np.where(abs(x) < 0.2, 0, 2 * x).astype(F32)


def dumped_ir(tenon):
    return "".join(path.read_text() for path in tenon.directory.glob("ir/**/*") if path.is_file())


def counted_products(tenon):
    return "dot_bits" in dumped_ir(tenon)


def assert_exact(actual, expected):
    for name, y in expected.items():
        np.testing.assert_array_equal(actual[name], y, strict=True, err_msg=name)


@on_every_machine
def test_matmuls_and_convolutions_are_exact(tenon, machine):
    padded = {"pads": [1, 2, 0, 1], "strides": [2, 1]}
    cases = [
        ("where", "MatMul", (9, 300), (300, 37), {}),
        ("clipped", "MatMul", (2, 3, 70), (70, 17), {}),
        ("bool", "MatMul", (1, 64), (64, 16), {}),
        ("sign", "Conv", (2, 40, 7, 6), (19, 40, 3, 3), padded),
        ("larq", "Conv", (1, 65, 4, 5), (16, 65, 1, 1), {}),
    ]
    model, inputs = layers(
        [
            (kind, operator, with_zeros(random_tensor(*x)), drawn(WEIGHTS[kind], *w), attributes)
            for kind, operator, x, w, attributes in cases
        ],
        shapes={"x0": ["n", 300]},
    )
    actual = machine.run(tenon, model, inputs, "--dump-ir", "ir")
    assert counted_products(tenon)
    assert_exact(actual, run_onnxruntime(model, inputs))


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_each_activation_is_found_and_keeps_its_nans(tenon, activation):
    x = with_zeros(random_tensor(5, 96))
    x[1, 7], x[2, 9], x[3, 95] = np.nan, np.inf, -np.inf
    weights = drawn(WEIGHTS[activation], 96, 20)
    model, inputs = layers([(activation, "MatMul", x, weights, {})])
    actual = Machine("llvm").run(tenon, model, inputs, "--dump-ir", "ir")
    assert counted_products(tenon) != (activation in BY_BYTES)
    assert "dot_" in dumped_ir(tenon)
    plain = Machine("llvm").run(tenon, model, inputs, "--disable-pass", "integer-products")
    assert_exact(actual, plain)


def test_each_filter_may_have_a_scale(tenon):
    weights = drawn([-1, 1], 128, 24) * np.linspace(0.1, 3, 24, dtype=F32)
    model, inputs = layers([("where", "MatMul", random_tensor(6, 128), weights, {})])
    actual = Machine("llvm").run(tenon, model, inputs, "--dump-ir", "ir")["y0"]
    assert counted_products(tenon)
    np.testing.assert_allclose(actual, np.sign(inputs["x0"]) @ weights, atol=1e-4)


@pytest.mark.parametrize("levels", [[0, 1, 4], [-1, 0.4, 1], [0, 1, 2, 3, 4], [0, np.inf]])
def test_other_weights_are_multiplied_as_they_are(tenon, levels):
    model, inputs = layers([("where", "MatMul", random_tensor(6, 128), drawn(levels, 128, 24), {})])
    actual = Machine("llvm").run(tenon, model, inputs, "--dump-ir", "ir")["y0"]
    assert not counted_products(tenon)
    np.testing.assert_allclose(actual, run_onnxruntime(model, inputs)["y0"], atol=1e-4)


@pytest.mark.parametrize("operator", ["MatMul", "ConvInteger"])
def test_integers(tenon, operator):
    is_conv = operator == "ConvInteger"
    x = drawn(range(256), *((2, 70, 4, 5) if is_conv else (9, 70))).astype(np.uint8)
    weights = drawn([-1, 1], *((20, 70, 3, 3) if is_conv else (70, 20)))
    nodes = [node("BitwiseAnd", ["x", "mask"], ["m"]), node("Add", ["m", "mask"], ["a"])]
    if is_conv:
        nodes += [node(operator, ["a", "w"], ["y"], pads=[1, 0, 1, 2])]
    else:
        nodes += [
            node("Cast", ["a"], ["b"], to=TensorProto.INT32),
            node(operator, ["b", "w"], ["y"]),
        ]
    constants = {"mask": np.uint8(3), "w": weights.astype(np.int8 if is_conv else np.int32)}
    model = make_model(nodes, {"x": x}, constants=constants)
    actual = Machine("llvm").run(tenon, model, {"x": x}, "--dump-ir", "ir")
    assert counted_products(tenon)
    assert_exact(actual, run_onnxruntime(model, {"x": x}))


def test_two_inputs_and_types_of_two_bits(tenon):
    nodes = [
        node("QuantizeLinear", ["x", "one"], ["q"], output_dtype=TensorProto.UINT2),
        node("DequantizeLinear", ["q", "one"], ["a"]),
        node("Cast", ["signs"], ["b"], to=TensorProto.FLOAT),
        node("MatMul", ["a", "b"], ["y"]),
    ]
    inputs = {"x": 2 * random_tensor(7, 130), "signs": random_tensor(130, 33, seed=1) > 0}
    model = make_model(nodes, inputs, constants=CONSTANTS, opset=25)
    actual = Machine("llvm").run(tenon, model, inputs, "--dump-ir", "ir")
    assert counted_products(tenon)
    assert_exact(actual, {"y": np.rint(inputs["x"]).clip(0, 3) @ inputs["signs"].astype(F32)})


@pytest.mark.parametrize(
    ("target", "instruction"),
    [
        ("llvm -mtriple=x86_64-linux-gnu -mcpu=znver4", "vpopcntd"),
        ("llvm -mtriple=x86_64-linux-gnu -mcpu=haswell", "vpshufb"),
        ("llvm -mtriple=aarch64-linux-gnu", "cnt"),
    ],
)
def test_bits_are_counted_in_vectors(tenon, target, instruction):
    model, _ = layers([("where", "MatMul", random_tensor(64, 512), drawn([-1, 1], 512, 64), {})])
    onnx.save(model, tenon.directory / "model.onnx")
    tenon.ok("compile", "model.onnx", "--target", target, "--dump-code", "code")
    code = "".join(path.read_text() for path in (tenon.directory / "code").rglob("*.s"))
    assert len(re.findall(rf"\s{instruction}\s", code)) >= 4
