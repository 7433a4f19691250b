"""Targets on one device share its memory and its queue."""

import numpy as np
import onnx
import pytest

from support.emulator import EMULATED
from support.onnx_models import make_model, node, random_tensor
from support.oracle import assert_outputs_match, run_onnxruntime, run_tenon

INPUTS = {"x": random_tensor(6, 8)}
MODEL = make_model(
    [
        node("MatMul", ["x", "w"], ["a"]),
        node("Softmax", ["a"], ["b"]),
        node("MatMul", ["b", "w"], ["c"]),
        node("Softmax", ["c"], ["y"]),
    ],
    INPUTS,
    constants={"w": random_tensor(8, 8, seed=1)},
)


def compile_split(tenon, first, second):
    """The products go to the target `one`, and the softmaxes to `two`."""
    onnx.save(MODEL, tenon.directory / "model.onnx")
    (tenon.directory / "tenon.toml").write_text(
        f'targets = ["{first} -name=one", "{second} -name=two"]\n'
        '[[pin]]\nops = ["Softmax"]\ntarget = "two"\n'
    )
    tenon.ok("compile", "model.onnx")
    return tenon.json("inspect", "model.tenon")


@pytest.mark.parametrize("kind", ["opencl", "vulkan", "cuda", "rocm-wave64", "metal"])
def test_nothing_passes_through_the_host_between_two_targets(tenon, kind):
    target = EMULATED[kind].install(tenon) if kind in EMULATED else kind
    artifact = compile_split(tenon, target, target)
    steps = [(step["kind"], step["target"]) for step in artifact["steps"]]
    assert steps == [("copy", "one"), *[("launch", "one"), ("launch", "two")] * 2, ("copy", "one")]
    assert [target["shares"] for target in artifact["targets"]] == [None, "one"]
    assert_outputs_match(run_tenon(tenon, "model.tenon", INPUTS), run_onnxruntime(MODEL, INPUTS))


def test_targets_that_choose_different_devices_share_nothing(tenon):
    tenon.environment |= {"POCL_DEVICES": "pthread pthread"}
    artifact = compile_split(tenon, "opencl -device=0", "opencl -device=1")
    assert [target["shares"] for target in artifact["targets"]] == [None, None]
    assert artifact["copies"] == 8
    assert_outputs_match(run_tenon(tenon, "model.tenon", INPUTS), run_onnxruntime(MODEL, INPUTS))


def test_targets_that_share_a_device_move_to_another_together(tenon):
    tenon.environment |= {"POCL_DEVICES": "pthread pthread"}
    compile_split(tenon, "opencl", "opencl")
    np.savez(tenon.directory / "inputs.npz", **INPUTS)
    process = tenon("run", "model.tenon", "-i", "inputs.npz", "--device", "one=1")
    assert process.returncode == 1
    assert "choose the same for both, as in --device one=N --device two=N" in process.stderr
    outputs = run_tenon(tenon, "model.tenon", INPUTS, "--device", "one=1", "--device", "two=1")
    assert_outputs_match(outputs, run_onnxruntime(MODEL, INPUTS))
