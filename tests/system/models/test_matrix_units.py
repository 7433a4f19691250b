"""Trained models in the types that go to a matrix unit, on the mock drivers and on lavapipe."""

import contextlib
import shutil

import numpy as np
import onnx
import pytest
from onnxruntime.quantization import quantize_dynamic
from onnxruntime.transformers.float16 import convert_float_to_float16

from bench.int8.models import MOST_LOSS_RATIO, loss_ratio
from support.emulator import EMULATED
from support.oracle import run_onnxruntime, run_tenon
from support.vulkan import MATRICES, on_a_recent_lavapipe

pytestmark = pytest.mark.slow

# What each target's source calls its unit by.
INSTRUCTIONS = {
    "cuda": "mma.sync",
    "rocm-wave64": "_mfma_",
    "rocm-wave32": "_wmma_",
    "metal": "simdgroup_multiply_accumulate",
    "vulkan": "coopMatMulAdd",
}
WITH_MORE_TYPES = ["cuda", "rocm-wave64", "rocm-wave32"]


def run_on_the_unit(tenon, name, model, inputs, *options, attributes=""):
    is_real = name == "vulkan"
    target = f"{MATRICES if is_real else EMULATED[name].install(tenon)} {attributes}"
    with on_a_recent_lavapipe(tenon) if is_real else contextlib.nullcontext():
        outputs = run_tenon(
            tenon, model, inputs, "--target", target, "--dump-code", "code", *options
        )
    code = tenon.directory / "code"
    assert any(INSTRUCTIONS[name].encode() in path.read_bytes() for path in code.iterdir())
    shutil.rmtree(code)
    return outputs


def error_of(outputs, exact):
    """As a share of the exact result's length."""
    ((name, wanted),) = exact.items()
    return np.linalg.norm(outputs[name].astype(float) - wanted) / np.linalg.norm(wanted)


def in_float16(path):
    return convert_float_to_float16(onnx.load(path), keep_io_types=True)


# lavapipe takes minutes over the few kernels of each of the smaller networks.
@pytest.mark.parametrize(
    ("name", "network"),
    [(name, each) for name in INSTRUCTIONS for each in ("resnet18_head", "two_layer_minilm")]
    + [(name, "mobilenet_v2") for name in INSTRUCTIONS if name != "vulkan"],
)
def test_float16_loses_no_more_than_on_the_cpu(tenon, request, name, network):
    path, inputs = request.getfixturevalue(network)
    model, exact = in_float16(path), run_onnxruntime(path, inputs)
    on_the_cpu = run_tenon(tenon, model, inputs)
    assert error_of(on_the_cpu, exact) < 0.05
    outputs = run_on_the_unit(tenon, name, model, inputs)
    assert loss_ratio(outputs, on_the_cpu, exact) <= MOST_LOSS_RATIO


@pytest.mark.parametrize("name", WITH_MORE_TYPES)
def test_int8_loses_no_more_than_in_onnxruntime(tenon, name, two_layer_minilm):
    path, inputs = two_layer_minilm
    model = tenon.directory / "int8.onnx"
    quantize_dynamic(path, model, per_channel=True, reduce_range=True)
    outputs = run_on_the_unit(tenon, name, model, inputs)
    yardstick, exact = run_onnxruntime(model, inputs), run_onnxruntime(path, inputs)
    assert loss_ratio(outputs, yardstick, exact) <= MOST_LOSS_RATIO


@pytest.mark.parametrize("name", WITH_MORE_TYPES)
def test_4_bit_weights_add_only_bfloat16s_rounding(tenon, name, two_layer_minilm):
    options = ("--weights", "int4")
    unrounded = run_tenon(tenon, *two_layer_minilm, *options, "--target", "llvm -activations=float")
    assert error_of(run_on_the_unit(tenon, name, *two_layer_minilm, *options), unrounded) < 2**-6


def test_tf32_is_as_close_as_its_ten_bits_allow(tenon, two_layer_minilm):
    outputs = run_on_the_unit(tenon, "cuda", *two_layer_minilm, attributes="-tf32")
    assert error_of(outputs, run_onnxruntime(*two_layer_minilm)) < 2**-9


def test_float16_with_cublas_first(tenon, two_layer_minilm):
    path, inputs = two_layer_minilm
    model, exact = in_float16(path), run_onnxruntime(path, inputs)
    on_the_cpu = run_tenon(tenon, model, inputs)
    tenon.ok("compile", "model.onnx", "--target", f"cublas, {EMULATED['cuda'].install(tenon)}")
    assert tenon.json("inspect", "model.tenon")["placement"]["cublas"] >= 8
    assert loss_ratio(run_tenon(tenon, "model.tenon", inputs), on_the_cpu, exact) <= MOST_LOSS_RATIO
