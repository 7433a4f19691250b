"""Integer matmuls and convolutions: their exact results, and their instructions."""

import platform
import re

import numpy as np
import onnx
import pytest

from support.integer_cases import conv_integer, integers, matmul_integer
from support.machines import Machine, on_every_machine
from support.onnx_models import make_model, node, random_tensor
from support.oracle import assert_outputs_match, run_onnxruntime, run_tenon

U8, I8 = np.uint8, np.int8
X86 = "llvm -mtriple=x86_64-linux-gnu"
needs_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 machine")
on_cpus = pytest.mark.parametrize(
    "target",
    [
        "llvm",
        pytest.param("llvm -mcpu=core2", marks=needs_x86),
        # It has wide vectors, but multiplies no integers in them.
        pytest.param("llvm -mcpu=sandybridge", marks=[needs_x86, pytest.mark.slow]),
    ],
)
# The weights' type, their limit, whether they have zero points, and the operands that are inputs.
on_weights = pytest.mark.parametrize(
    ("dtype", "limit", "shifted", "given"),
    [
        pytest.param(I8, 64, False, ["a"], id="reduced"),
        pytest.param(I8, 64, False, ["a", "a_zero"], id="reduced-dynamic"),
        pytest.param(I8, 65, False, ["a"], id="just-too-wide"),
        pytest.param(I8, None, False, ["a"], id="full"),
        pytest.param(U8, None, True, ["a"], id="unsigned"),
        pytest.param(I8, None, True, ["a", "b", "a_zero", "b_zero"], id="given"),
    ],
)


def check_exact(tenon, products, given, *options, shapes=None, machine=None):
    """Runs several products as one model, which saves starting the compiler for each."""
    nodes, inputs, constants, expected = [], {}, {}, {}
    for number, ((product,), operands, y) in enumerate(products):
        product.input[:] = [f"{name}{number}" for name in product.input]
        product.output[:] = [f"y{number}"]
        nodes.append(product)
        for name, value in operands.items():
            (inputs if name in given else constants)[f"{name}{number}"] = value
        expected[f"y{number}"] = y
    model = make_model(nodes, inputs, list(expected), constants=constants, shapes=shapes)
    actual = (machine or Machine("llvm")).run(tenon, model, inputs, *options)
    for name, y in expected.items():
        np.testing.assert_array_equal(actual[name], y, strict=True, err_msg=name)


@on_cpus
@on_weights
def test_a_matmul_is_exact(tenon, target, dtype, limit, shifted, given):
    products = []
    for left_type, left, right, left_zero in [
        (U8, (1, 1), (1, 1), ()),
        (I8, (13, 67), (67, 35), ()),
        (U8, (7, 6), (6, 9), (7,)),
        (I8, (2, 1, 3, 10), (3, 10, 17), ()),
        (U8, (6, 20011), (20011, 16), ()),
    ]:
        a, b = integers(left_type, *left), integers(dtype, *right, seed=1, limit=limit)
        b_zero = integers(dtype, right[-1], seed=2) * dtype(shifted)
        products.append(matmul_integer(a, b, integers(left_type, *left_zero, seed=3), b_zero))
    check_exact(tenon, products, given, machine=Machine(target))


@on_cpus
@on_weights
def test_a_convolution_is_exact(tenon, target, dtype, limit, shifted, given):
    products = []
    for image_type, channels, filters, attributes in [
        (U8, 3, (17, 3, 7, 7), {"pad": 3, "stride": 2}),
        (I8, 8, (9, 8, 3, 2), {"pad": 2, "dilation": 2}),
        (U8, 15, (6, 5, 3, 3), {"pad": 1, "group": 3}),
        (I8, 13, (8, 13, 1, 1), {}),
        (U8, 9, (9, 1, 3, 3), {"pad": 1, "group": 9}),
    ]:
        a, b = integers(image_type, 2, channels, 9, 7), integers(dtype, *filters, limit=limit)
        b_zero = integers(dtype, filters[0], seed=2) * dtype(shifted)
        products.append(conv_integer(a, b, np.array(37, image_type), b_zero, **attributes))
    check_exact(tenon, products, given, machine=Machine(target))


@on_every_machine
def test_constant_weights_are_exact_everywhere(tenon, machine):
    def weights(*shape):
        return integers(I8, *shape, seed=1), np.array(37, U8), np.array(0, I8)

    products = [
        matmul_integer(integers(U8, 13, 70), *weights(70, 35)),
        matmul_integer(integers(U8, 2, 1, 1, 9), *weights(3, 9, 17)),
        conv_integer(integers(U8, 2, 8, 9, 7), *weights(9, 8, 3, 2), pad=2, dilation=2),
        conv_integer(integers(U8, 1, 15, 9, 7), *weights(6, 5, 3, 3), pad=1, group=3, stride=2),
        conv_integer(integers(U8, 1, 19, 9, 7), *weights(19, 1, 3, 3), pad=1, group=19),
    ]
    check_exact(tenon, products, ["a"], machine=machine, shapes={"a0": ["n", 70]})


@on_every_machine
def test_pools_and_floats_by_bytes(tenon, machine):
    nodes = [
        node("DequantizeLinear", ["q", "scale", "zero"], ["a"]),
        node("AveragePool", ["a"], ["pooled"], kernel_shape=[3, 3], pads=[1] * 4),
        node("GlobalAveragePool", ["a"], ["mean"]),
        node("DequantizeLinear", ["w", "w_scale"], ["b"], axis=0),
        node("Conv", ["pooled", "b"], ["y"], pads=[1] * 4),
    ]
    inputs = {"q": integers(U8, 1, 12, 6, 5)}
    constants = {"scale": np.float32(0.1), "zero": U8(100), "w": integers(I8, 20, 12, 3, 3)}
    constants["w_scale"] = np.linspace(0.01, 0.02, 20, dtype=np.float32)
    model = make_model(nodes, inputs, ["pooled", "mean", "y"], constants=constants)
    assert_outputs_match(machine.run(tenon, model, inputs), run_onnxruntime(model, inputs))


@pytest.mark.parametrize("options", [["-O0"], ["--disable-pass", "integer-products"], []])
def test_bounded_sizes_are_exact(tenon, options):
    zero = np.array(9, U8)
    weights = integers(I8, 10, 19, limit=64)
    products = [
        matmul_integer(integers(U8, 7, 10), weights, zero, np.array(0, I8)),
        conv_integer(
            integers(U8, 1, 3, 7, 5), integers(I8, 4, 3, 3, 3), zero, np.array(0, I8), pad=1
        ),
    ]
    shapes = {"a0": ["n", 10], "a1": [1, 3, "n", 5]}
    check_exact(tenon, products, ["a"], "--dim", "n=1..40", *options, shapes=shapes)
    deep = [matmul_integer(integers(U8, 3, 7), integers(U8, 7, 5, seed=1), zero, zero)]
    shapes = {"a0": [3, "n"], "b0": ["n", 5]}
    check_exact(tenon, deep, ["a", "b"], "--dim", "n=1..40", *options, shapes=shapes)


def dense_layer(weights, rows=96):
    """Returns a quantised layer between float32 tensors, with signed activations."""
    constants = {
        "scale": np.float32(0.02),
        "zero": I8(-128),
        "w": weights,
        "w_scale": np.linspace(0.01, 0.02, weights.shape[1], dtype=np.float32),
    }
    nodes = [
        node("QuantizeLinear", ["x", "scale", "zero"], ["q"]),
        node("DequantizeLinear", ["q", "scale", "zero"], ["a"]),
        node("DequantizeLinear", ["w", "w_scale"], ["b"], axis=1),
        node("MatMul", ["a", "b"], ["y"]),
    ]
    return make_model(nodes, {"x": random_tensor(rows, len(weights))}, constants=constants)


@pytest.mark.parametrize(
    ("cpu", "limit", "instructions"),
    [
        ("haswell", 64, {"vpmaddubsw", "vpmaddwd"}),
        ("haswell", 65, {"vpmaddwd"}),
        ("skylake-avx512", 64, {"vpmaddubsw", "vpmaddwd"}),
        ("alderlake", 127, {"vpdpbusd"}),
        ("znver4", 127, {"vpdpbusd"}),
    ],
)
def test_a_quantised_layer_multiplies_integers(tenon, cpu, limit, instructions):
    onnx.save(dense_layer(integers(I8, 256, 384, limit=limit)), tenon.directory / "dense.onnx")
    tenon.ok("compile", "dense.onnx", "--target", f"{X86} -mcpu={cpu}", "--dump-code", "code")

    kernels = [path.read_text() for path in (tenon.directory / "code").rglob("*.s")]
    assert len(kernels) == 2
    multiply = r"vpmadd\w+|vpdp\w+|vfmadd\w+|vpmulld"
    blocks = re.split(r"^\.LBB", "".join(kernels), flags=re.MULTILINE)
    inner_loop = max(blocks, key=lambda block: len(re.findall(multiply, block)))
    assert set(re.findall(multiply, inner_loop)) == instructions
    assert not re.search(r"%[yz]mm.*\(%rsp\)", inner_loop)


@pytest.mark.parametrize(
    ("target", "files", "instruction"),
    [
        ("llvm -mtriple=aarch64-linux-gnu -mcpu=neoverse-n1", "*.s", "sdot"),
        ("llvm -mtriple=aarch64-linux-gnu -mcpu=neoverse-v1", "*.s", "smmla"),
        ("opencl", "*.cl", "dot_signed_bytes"),
        ("vulkan -integer-dot", "*.comp", "dot_signed_bytes"),
    ],
)
def test_other_targets_multiply_packed_bytes(tenon, target, files, instruction):
    onnx.save(dense_layer(integers(I8, 256, 384)), tenon.directory / "dense.onnx")
    tenon.ok("compile", "dense.onnx", "--target", target, "--dump-code", "code")
    code = "".join(path.read_text() for path in (tenon.directory / "code").rglob(files))
    assert code.count(instruction) >= 16


def test_a_sum_too_long_for_int32_is_still_right(tenon):
    depth = 70_000
    model = dense_layer(np.full((depth, 2), -128, I8), rows=1)
    y = run_tenon(tenon, model, {"x": np.full((1, depth), 9, np.float32)})["y"]
    np.testing.assert_allclose(y[0], depth * 5.1 * -128 * np.array([0.01, 0.02]), rtol=1e-3)
