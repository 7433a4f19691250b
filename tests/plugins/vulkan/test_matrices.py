"""Cooperative matrices and integer dot products, which Debian 12's lavapipe lacks."""

import subprocess

import numpy as np
import onnx
import pytest

from support.integer_cases import integers, matmul_integer
from support.matrix_products import PRODUCTS, assert_summed_in_float32, product
from support.onnx_models import make_model
from support.operator_cases import CASES
from support.oracle import run_tenon
from support.vulkan import MATRICES, RECENT, on_a_recent_lavapipe

UNAVAILABLE = 3


@pytest.fixture
def validated(tenon):
    with on_a_recent_lavapipe(tenon):
        yield


def compile_product(tenon, target):
    model, inputs = product("small-tiles", np.float16)
    onnx.save(model, tenon.directory / "model.onnx")
    np.savez(tenon.directory / "inputs.npz", **inputs)
    return tenon("compile", "model.onnx", "--target", target, "--dump-code", "code")


def refusal_to_run(tenon, target):
    assert compile_product(tenon, target).returncode == 0
    process = tenon("run", "model.tenon", "-i", "inputs.npz")
    assert process.returncode == UNAVAILABLE
    return process.stderr


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ("-matrix-shape=16x16x16", "needs the device's -subgroup-size"),
        ("-matrix-shape=16x16 -subgroup-size=32", "three sizes of 8 or 16"),
    ],
)
def test_a_wrong_attribute_is_explained(tenon, attributes, message):
    assert message in compile_product(tenon, f"vulkan {attributes}").stderr


def test_a_device_without_matrices_is_refused(tenon):
    assert "compile without -matrix-shape" in refusal_to_run(tenon, MATRICES)


@pytest.mark.slow
@pytest.mark.usefixtures("validated")
class TestOnARecentLavapipe:
    def test_a_refusal_names_the_devices_shapes(self, tenon):
        message = refusal_to_run(tenon, MATRICES.replace("8x8x8", "16x8x16"))
        assert "compile with -matrix-shape=8x8x8" in message

    @pytest.mark.parametrize("shape", ["16x16x16", "16x8x16", "16x8x8", "8x8x16"])
    def test_the_shapes_of_gpus_are_valid(self, tenon, shape):
        refusal_to_run(tenon, f"vulkan -subgroup-size=32 -matrix-shape={shape}")
        (code,) = tenon.directory.glob("code/*.spv")
        subprocess.run([RECENT / "bin/spirv-val", "--target-env", "vulkan1.2", code], check=True)

    @pytest.mark.parametrize("name", PRODUCTS)
    def test_float16_factors_are_summed_in_float32(self, tenon, name):
        options = ("--target", f"{MATRICES} -compute-units={PRODUCTS[name][-1]}")
        actual = run_tenon(tenon, *product(name, np.float16), *options, "--dump-code", "code")
        assert_summed_in_float32(actual["y"], name)
        sources = tenon.directory.glob("code/*.comp")
        assert any("coopMatMulAdd" in path.read_text() for path in sources)

    @pytest.mark.parametrize("name", [name for name in CASES if "float16" in name])
    def test_an_operator_case(self, example, name):
        model, inputs, dims = CASES[name].build()
        example(model, inputs, *dims, target=MATRICES).check()

    def test_integer_dot_products_are_exact(self, tenon):
        zeros = np.array(37, np.uint8), np.array(0, np.int8)
        nodes, operands, expected = matmul_integer(
            integers(np.uint8, 70, 328), integers(np.int8, 328, 72), *zeros
        )
        inputs = {"a": operands.pop("a")}
        model = make_model(nodes, inputs, constants=operands)
        actual = run_tenon(tenon, model, inputs, "--target", "vulkan -integer-dot")
        np.testing.assert_array_equal(actual["y"], expected)
