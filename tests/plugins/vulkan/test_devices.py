"""Choosing a device, and each way in which one can fall short."""

import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

from support import contrib
from support.cli import Tenon
from support.onnx_models import make_model, node, random_tensor
from support.vulkan import NO_DRIVER

FAILED = 1
UNAVAILABLE = 3
ROOT = Path(__file__).resolve().parents[3]
LOAD_AND_FREE_TWICE = """
import contextlib, pathlib, sys
from bench.engines.tenon_library import RuntimeLibrary
for _ in range(2):
    with contextlib.ExitStack() as owner:
        RuntimeLibrary(pathlib.Path(sys.argv[1])).load(owner, pathlib.Path("model.tenon"), {})
"""


def status_of_vulkan(tenon, env=None):
    return next(each for each in tenon.json("targets", env=env) if each["name"] == "vulkan")


def test_compiling_needs_no_driver_and_running_says_that_it_does(tenon, dense):
    tenon.ok("compile", "model.onnx", "--target", "vulkan, llvm", env=NO_DRIVER)
    assert "no Vulkan driver is installed" in dense.refusal(UNAVAILABLE, env=NO_DRIVER)
    status = status_of_vulkan(tenon, NO_DRIVER)
    assert (status["can_compile"], status["can_run"]) == (True, False)
    assert "mesa-vulkan-drivers" in status["reason"]
    dense.check()


@pytest.mark.parametrize(
    ("flaw", "status", "message"),
    [
        ("no-devices", UNAVAILABLE, "found no device"),
        ("old", UNAVAILABLE, "has Vulkan 1.1, but 1.2 is needed"),
        ("no-nans", UNAVAILABLE, "may drop NaN and infinities"),
        ("truncates", UNAVAILABLE, "may round floats toward zero"),
        ("lost", FAILED, "the device was lost"),
    ],
)
def test_an_unfit_device_is_refused(dense, spy, flaw, status, message):
    assert message in dense.refusal(status, env=spy.env(flaw))


@pytest.mark.parametrize("device", ["voodoo", "1", "-1"])
def test_a_wrong_choice_lists_the_devices(dense, device):
    message = dense.refusal(UNAVAILABLE, "--device", f"vulkan={device}")
    assert f"no device '{device}'" in message
    assert "0: llvmpipe" in message


def test_a_discrete_gpu_is_preferred_unless_another_is_chosen(tenon, dense, spy):
    def device(*options):
        arguments = ("bench", "model.tenon", "--repeat", 1, *options)
        return tenon.json(*arguments, env=spy.env("discrete"))["devices"]["vulkan"]

    listed = status_of_vulkan(tenon, spy.env("discrete"))["device"]
    assert "0: llvmpipe" in listed
    assert "1: Spy GPU" in listed
    assert device().startswith("Spy GPU")
    assert device("--device", "vulkan=0").startswith("llvmpipe")
    (tenon.directory / "tenon.toml").write_text('[target.vulkan]\ndevice = "LLVMpipe"')
    assert device().startswith("llvmpipe")
    assert device("--device", "vulkan=spy").startswith("Spy GPU")


def test_tensors_lie_in_device_memory_and_are_staged(dense, spy):
    dense.check(env=spy.env("discrete"))
    # One block on the device. The upload of the weights and the session each stage on the host.
    assert spy.calls().count("allocate-on-device") == 1
    assert spy.calls().count("allocate") == 2


@pytest.mark.parametrize("mebibytes", [0, 16, 17], ids=["weights", "upload", "first run"])
def test_a_full_device_fails_and_leaks_nothing(dense, spy, validation, mebibytes):
    env = validation.env(spy.env(SPY_MEMORY=mebibytes << 20))
    assert "out of device memory" in dense.refusal(FAILED, env=env)
    assert validation.complaints() == []


def test_a_full_device_does_not_move_on_to_the_next_variant(tenon, dense, spy):
    (tenon.directory / "tenon.toml").write_text('variants = [["vulkan"], ["llvm"]]')
    tenon.ok("compile", "model.onnx")
    assert "out of device memory" in dense.refusal(FAILED, env=spy.env(SPY_MEMORY=0))


def test_many_weights_share_an_allocation(example, spy):
    weights = {f"w{i}": random_tensor(8, 8, seed=i) / 3 for i in range(20)}
    nodes = [node("MatMul", [f"x{i}", f"w{i}"], [f"x{i + 1}"]) for i in range(20)]
    inputs = {"x0": random_tensor(2, 8)}
    chain = example(make_model(nodes, inputs, constants=weights), inputs)
    assert sum(each["kind"] == "constant" for each in chain.inspect()["allocations"]) == 20
    chain.check(env=spy.env(SPY_ALLOCATIONS=2))
    assert "allows only 1 allocations" in chain.refusal(FAILED, env=spy.env(SPY_ALLOCATIONS=1))


def test_a_tensor_past_the_limit_is_refused_at_load_or_else_when_compiling(tenon, example):
    inputs = {"x": random_tensor(5)}
    model = make_model([node("Neg", ["x"], ["y"])], inputs, shapes={"x": ["n"]})
    dims = ("--dim", f"n=1..{(1 << 25) + 1}")
    message = example(model, inputs, *dims, target="vulkan, llvm").refusal(UNAVAILABLE)
    assert "needs 134217732 bytes in one tensor" in message
    assert "-max-allocation=134217728" in message

    process = tenon("compile", "model.onnx", *dims, "--target", "vulkan -max-allocation=134217728")
    assert process.returncode == FAILED
    assert "134217732" in process.stderr


@pytest.mark.parametrize(
    ("dtype", "attribute"),
    [(np.float64, "fp64"), (np.int64, "int64"), (np.int16, "int16"), (np.int8, "int8")],
)
def test_an_optional_type_is_checked_at_load_or_left_to_the_next_target(
    example, spy, dtype, attribute
):
    inputs = {"x": np.array([-3, 0, 100], dtype)}
    model = make_model([node("Abs", ["x"], ["y"])], inputs)
    assumed = example(model, inputs)
    assert attribute in assumed.inspect()["requires"]["features"]["vulkan"]
    assumed.check()
    assert f"-{attribute}=false" in assumed.refusal(UNAVAILABLE, env=spy.env("no-features"))

    without = example(model, inputs, target=f"vulkan -{attribute}=false, llvm")
    assert without.inspect()["placement"] == {"llvm": 1}


def test_only_what_kernels_use_is_required(dense, spy, validation):
    dense.check(env=validation.env(spy.env("no-features")))
    assert validation.complaints() == []


def test_subgroups_of_another_size_are_refused(example):
    inputs = {"x": random_tensor(3, 1000)}
    model = make_model([node("Softmax", ["x"], ["y"])], inputs)
    message = example(model, inputs, target="vulkan -subgroup-size=64").refusal(UNAVAILABLE)
    assert "cannot shuffle within subgroups of 64; compile with -subgroup-size=" in message


def test_a_senseless_limit_is_refused(tenon):
    model = make_model([node("Neg", ["x"], ["y"])], {"x": random_tensor(5)})
    onnx.save(model, tenon.directory / "model.onnx")
    process = tenon("compile", "model.onnx", "--target", "vulkan -max-threads=0")
    assert process.returncode == FAILED
    assert "'max-threads' of target vulkan must be from 1 to" in process.stderr


@pytest.mark.unsanitized("it loads the runtime into Python")
@pytest.mark.parametrize("target", ["vulkan", "webgpu"])
def test_a_process_starts_the_driver_once(tenon, dense, spy, target):
    """NVIDIA's stops loading after it has been shut down about thirty times."""
    if target in contrib.NAMES:
        contrib.install(tenon, target)
    tenon.ok("compile", "model.onnx", "--target", target)
    python = Tenon(sys.executable, tenon.directory, tenon.directory)
    python.environment = tenon.environment
    python.ok("-c", LOAD_AND_FREE_TWICE, tenon.binary, env=spy.env(PYTHONPATH=ROOT))
    assert spy.calls().count("instance") == 1
