"""Products on tensor cores: always of float16, and of float32 only on request."""

import numpy as np
import onnx
import pytest

from support.emulator import stand_ins
from support.nvidia_code import local_memory_of_kernels, needs_nvrtc
from support.onnx_models import make_model, node, random_tensor
from support.oracle import assert_outputs_match, run_onnxruntime, run_tenon

# Each is an operator, its attributes, the shapes of its operands, and the GPU's compute units.
PRODUCTS = {
    "large-tiles": ("MatMul", {}, (256, 48), (48, 128), 1),
    "small-tiles": ("MatMul", {}, (48, 32), (32, 64), 108),
    "ragged-batch": ("MatMul", {}, (2, 37, 19), (19, 45), 2),
    "split-depth": ("MatMul", {}, (16, 2048), (2048, 16), 108),
    "transposed": ("Gemm", {"transA": 1, "transB": 1}, (24, 70), (52, 24), 1),
    "convolution": ("Conv", {"pads": [1] * 4, "group": 2}, (1, 8, 9, 11), (24, 4, 3, 3), 4),
}


def rounded_to_tf32(x):
    return ((x.view(np.uint32) + np.uint32(0x1000)) & np.uint32(0xFFFFE000)).view(np.float32)


def product(name, dtype=np.float32):
    operator, attributes, left, right, units = PRODUCTS[name]
    inputs = {"a": random_tensor(*left), "b": random_tensor(*right, seed=1)}
    inputs = {key: value.astype(dtype) for key, value in inputs.items()}
    model = make_model([node(operator, ["a", "b"], ["y"], **attributes)], inputs)
    return model, inputs, f"cuda -arch=sm_80 -compute-units={units}"


@pytest.mark.parametrize("name", PRODUCTS)
def test_the_result_is_the_product_of_the_rounded_factors(tenon, name):
    tenon.environment |= stand_ins(tenon.binary)
    model, inputs, target = product(name)
    actual = run_tenon(tenon, model, inputs, "--target", f"{target} -tf32")
    rounded = {key: rounded_to_tf32(value) for key, value in inputs.items()}
    # Rounding moves the result by some 1e-4, so a product in float32 would fail this.
    assert_outputs_match(actual, run_onnxruntime(model, rounded), 5e-6)


@pytest.mark.parametrize("name", PRODUCTS)
def test_float16_factors_are_summed_in_float32(tenon, name):
    tenon.environment |= stand_ins(tenon.binary)
    model, inputs, target = product(name, np.float16)
    actual = run_tenon(tenon, model, inputs, "--target", target, "--dump-code", "code")["y"]
    wide = {key: value.astype(np.float32) for key, value in inputs.items()}
    # One rounding, of the sum.
    expected = run_onnxruntime(product(name)[0], wide)["y"]
    np.testing.assert_allclose(actual, expected, rtol=2**-11, atol=1e-4)
    (source,) = (tenon.directory / "code").glob("*.cu")
    assert "= multiply_fragments(" in source.read_text()


def test_by_default_nothing_is_rounded(tenon):
    tenon.environment |= stand_ins(tenon.binary)
    model, inputs, target = product("small-tiles")
    actual = run_tenon(tenon, model, inputs, "--target", target)
    assert_outputs_match(actual, run_onnxruntime(model, inputs), 5e-6)


@needs_nvrtc
@pytest.mark.parametrize(
    ("dtype", "option", "instruction"),
    [
        (np.float32, "-tf32", "m16n8k8.row.col.f32.tf32.tf32.f32"),
        (np.float16, "", "m16n8k16.row.col.f32.f16.f16.f32"),
    ],
)
def test_nvrtc_assembles_it_and_keeps_the_sums_in_registers(tenon, dtype, option, instruction):
    model, _, target = product("large-tiles", dtype)
    onnx.save(model, tenon.directory / "model.onnx")
    tenon.ok("compile", "model.onnx", "--target", f"{target} {option}", "--dump-code", "code")
    (ptx,) = (tenon.directory / "code").glob("*.ptx")
    assert f"mma.sync.aligned.{instruction}" in ptx.read_text()
    assert "fma.rn.f32" not in ptx.read_text()
    (log,) = (tenon.directory / "code").glob("*.log")
    assert local_memory_of_kernels(log) == {"kernel_0": (0, 0, 0)}
