"""Artifacts for aarch64, compiled here and run on the runtime-only build under QEMU."""

import platform

import onnx
import pytest

from support.aarch64 import LLVM_FOR_AARCH64, EmulatedTenon
from support.layers import Layers
from support.oracle import assert_outputs_match, run_onnxruntime, run_tenon


@pytest.fixture
def network(tenon):
    """A little of a convolutional network and of a transformer, saved as model.onnx."""
    m = Layers()
    stem = m.op("relu", "Relu", m.conv("stem", m.input(1, 3, 17, 17), (32, 3, 3, 3)))
    wide = m.conv("wide", stem, (32, 32, 3, 3), pads=[1, 1, 1, 1])
    depthwise = m.conv("depthwise", wide, (32, 1, 3, 3), group=32, strides=[2, 2])
    m.op("pool", "MaxPool", m.conv("pointwise", depthwise, (13, 32, 1, 1)), kernel_shape=[2, 2])
    norm = m.op("norm", "LayerNormalization", m.input(7, 33), (33,))
    dense = m.op("gelu", "Gelu", m.op("dense", "Gemm", norm, (33, 19), (19,)))
    m.op("softmax", "Softmax", m.op("sine", "Sin", dense))
    onnx.save(m.model(), tenon.directory / "model.onnx")
    return m


@pytest.mark.parametrize(
    ("target", "cpu"),
    [
        pytest.param(LLVM_FOR_AARCH64, "cortex-a53", marks=pytest.mark.slow),
        ("raspberry-pi/4", "cortex-a72"),
        ("aws/graviton3", "max"),
    ],
)
def test_cross_compiled_code_matches_onnxruntime(tenon, network, target, cpu):
    # No compiler or linker is on this path.
    tenon.ok("compile", "model.onnx", "--target", target, env={"PATH": ""})
    actual = run_tenon(EmulatedTenon(tenon, cpu), "model.tenon", network.inputs, "--threads", 2)
    assert_outputs_match(actual, run_onnxruntime(network.model(), network.inputs))


@pytest.mark.parametrize(
    ("target", "features"),
    [
        ("raspberry-pi/5", {"dotprod", "fullfp16"}),
        pytest.param("aws/graviton2 -mattr=-dotprod", {"fullfp16"}, marks=pytest.mark.slow),
        pytest.param("raspberry-pi/4 -mattr=+dotprod", {"dotprod"}, marks=pytest.mark.slow),
    ],
)
def test_a_cpu_that_lacks_an_extension_refuses_the_artifact(tenon, network, target, features):
    tenon.ok("compile", "model.onnx", "--target", target)
    assert set(tenon.json("inspect", "model.tenon")["requires"]["features"]["llvm"]) == features
    process = EmulatedTenon(tenon, "cortex-a72")("bench", "model.tenon")
    assert process.returncode == 3
    assert any(f"this CPU lacks {feature}" in process.stderr for feature in features)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 machine")
def test_each_architecture_refuses_the_others_artifact(tenon, network):
    for target, runner, message in [
        (LLVM_FOR_AARCH64, tenon, "compiled for aarch64-linux-gnu, but this machine is x86_64"),
        (
            "llvm",
            EmulatedTenon(tenon),
            "compiled for x86_64-linux-gnu, but this machine is aarch64",
        ),
    ]:
        tenon.ok("compile", "model.onnx", "--target", target)
        process = runner("bench", "model.tenon")
        assert process.returncode == 3
        assert message in process.stderr


def test_the_runtime_alone_has_its_commands_and_refuses_models(tenon, network):
    tenon.ok("compile", "model.onnx", "--target", LLVM_FOR_AARCH64)
    runtime = EmulatedTenon(tenon)
    assert runtime.json("inspect", "model.tenon") == tenon.json("inspect", "model.tenon")
    assert runtime.json("bench", "model.tenon", "--repeat", 1)["median_ms"] > 0
    states = {
        each["name"]: (each["can_compile"], each["can_run"]) for each in runtime.json("targets")
    }
    assert states["llvm"] == states["compute-library"] == (False, True)
    for command in ("compile", "run", "inspect"):
        process = runtime(command, "model.onnx")
        assert process.returncode == 3
        assert "built without its compiler" in process.stderr
    assert not list(runtime.program.parent.parent.glob("lib*/**/*_codegen.so"))
