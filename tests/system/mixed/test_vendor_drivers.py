"""The runtime halves of rocm and metal: without a driver, and on the stand-ins for theirs."""

import ctypes.util
import subprocess
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import pytest

from support.emulator import stand_ins
from support.onnx_models import make_model, node, random_tensor
from support.oracle import assert_matches_onnxruntime

each_target = pytest.mark.parametrize("target", ["rocm", "metal"])
CHIPS = {"rocm": "gfx942", "metal": "apple7"}


def save_lookup(tenon, at=3):
    """Writes y = squares[at] to model.onnx, and its input to inputs.npz."""
    inputs = {"at": np.array([at], np.int32)}
    constants = {"squares": np.arange(16, dtype=np.int32) ** 2}
    model = make_model([node("Gather", ["squares", "at"], ["y"])], inputs, constants=constants)
    onnx.save(model, tenon.directory / "model.onnx")
    np.savez(tenon.directory / "inputs.npz", **inputs)


@pytest.fixture
def lookup(tenon, target):
    """Compiles the lookup to model.tenon, and makes `tenon` see the target's stand-in."""
    tenon.environment |= stand_ins(tenon.binary, CHIPS[target])
    save_lookup(tenon)
    tenon.ok("compile", "model.onnx", "--target", target)


@pytest.mark.parametrize(("target", "fix"), [("rocm", "ROCm 6 or 7"), ("metal", "on a Mac")])
def test_without_a_driver_a_target_compiles_and_says_why_it_cannot_run(tenon, target, fix):
    has_hip = ctypes.util.find_library("amdhip64") or ""
    if target == "rocm" and (has_hip.endswith((".6", ".7")) or Path("/opt/rocm").exists()):
        pytest.skip("this machine has ROCm")
    listed = {each["name"]: each for each in tenon.json("targets")}
    assert (listed[target]["can_compile"], listed[target]["can_run"]) == (True, False)
    assert listed["llvm"]["can_run"]
    reason = listed[target]["reason"].removeprefix("cannot run: ")
    assert fix in reason

    save_lookup(tenon)
    tenon.ok("compile", "model.onnx", "--target", target)
    refusal = tenon("run", "model.tenon", "-i", "inputs.npz")
    assert refusal.returncode == 3
    assert reason in refusal.stderr

    (tenon.directory / "tenon.toml").write_text(f'variants = [["{target}"], ["llvm"]]')
    tenon.ok("compile", "model.onnx")
    tenon.ok("run", "model.tenon", "-i", "inputs.npz", "-o", "outputs.npz")
    assert np.load(tenon.directory / "outputs.npz")["y"] == [9]


@each_target
@pytest.mark.usefixtures("lookup")
def test_an_index_out_of_range_fails_the_run(tenon):
    save_lookup(tenon, at=16)
    refusal = tenon("run", "model.tenon", "-i", "inputs.npz")
    assert refusal.returncode == 1
    assert "an index is out of range" in refusal.stderr
    assert "emulator: " not in refusal.stderr


@each_target
@pytest.mark.usefixtures("lookup")
def test_sessions_run_at_once_and_each_keeps_its_own_faults(tenon):
    program = tenon.binary.parent.parent / "tests/plugins/opencl" / "concurrent_sessions"
    process = subprocess.run(
        [program, tenon.directory / "model.tenon"],
        env=tenon.environment,
        capture_output=True,
        text=True,
        check=True,
    )
    assert (process.stdout, process.stderr) == ("640 right, 40 refused, 0 wrong\n", "")


def test_rocm_replays_a_run_that_recurs_as_one_graph(tenon):
    tenon.environment |= stand_ins(tenon.binary, CHIPS["rocm"])
    tenon.environment["EMULATOR_LOG"] = str(tenon.directory / "calls.log")
    nodes = [
        node("ReduceSum", ["x"], ["sum"]),
        node("Add", ["x", "sum"], ["shifted"]),
        node("Add", ["shifted", "shifted"], ["y"]),
    ]
    model = make_model(nodes, {"x": random_tensor(5)}, shapes={"x": ["n"]})
    onnx.save(model, tenon.directory / "model.onnx")
    tenon.ok("compile", "model.onnx", "--target", "rocm", "--dim", "n=1..100")

    def calls_for(*sizes):
        """The program checks each result."""
        (tenon.directory / "calls.log").write_text("")
        program = tenon.binary.parent.parent / "tests/plugins/vulkan/vulkan_sessions"
        command = [program, tenon.directory / "model.tenon", "1", *map(str, sizes)]
        process = subprocess.run(
            command, env=tenon.environment, capture_output=True, text=True, check=False
        )
        assert (process.returncode, process.stderr) == (0, "")
        return Counter((tenon.directory / "calls.log").read_text().split())

    once, often = calls_for(70), calls_for(*[70] * 6)
    assert once["hipGraphLaunch"] == 0
    assert (often["hipGraphInstantiate"], often["hipGraphLaunch"]) == (1, 5)
    assert often["hipModuleLaunchKernel"] == 2 * once["hipModuleLaunchKernel"]
    # More than are kept, so that the first is made again.
    sizes = [size for size in (*range(70, 0, -1), 70) for _ in range(2)]
    assert calls_for(*sizes)["hipGraphInstantiate"] == 71


@each_target
@pytest.mark.usefixtures("lookup")
def test_a_profile_times_each_kernel(tenon, target):
    options = ("-i", "inputs.npz", "--profile", "--repeat", 3)
    steps = tenon.json("bench", "model.tenon", *options)["profile"]
    (kernel,) = (step for step in steps if step["kind"] == "launch")
    assert kernel["target"] == target
    assert kernel["median_ms"] > 0


@pytest.mark.parametrize(
    ("target", "devices", "reason"),
    [
        ("rocm", ("gfx1030", "gfx1100"), "in the attribute 'arch'"),
        ("metal", ("mac2", "apple7"), "is not an Apple GPU"),
    ],
)
@pytest.mark.usefixtures("lookup")
def test_an_unsuitable_device_is_refused_and_another_can_be_chosen(tenon, target, devices, reason):
    tenon.environment |= stand_ins(tenon.binary, *devices)
    refusal = tenon("run", "model.tenon", "-i", "inputs.npz")
    assert refusal.returncode == 3
    assert reason in refusal.stderr
    assert "hipGetLastError" not in refusal.stderr
    tenon.ok("run", "model.tenon", "-i", "inputs.npz", "-o", "y.npz", "--device", f"{target}=1")
    assert np.load(tenon.directory / "y.npz")["y"] == [9]


@each_target
def test_more_tensors_than_one_kernel_can_take_are_summed(tenon, target):
    tenon.environment |= stand_ins(tenon.binary, CHIPS[target])
    inputs = {f"x{i}": random_tensor(5, seed=i) for i in range(70)}
    model = make_model([node("Sum", list(inputs), ["y"])], inputs)
    assert_matches_onnxruntime(tenon, model, inputs, "--target", target)
