"""Architectures, the choice of a GPU, and a machine without a driver."""

import re
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest

from support.emulator import stand_ins
from support.nvidia_code import HAS_NVRTC, can_open, needs_nvrtc
from support.onnx_models import make_model, node, random_tensor
from support.operator_cases import CASES, COPIES_AFTER_A_PRODUCT

needs_no_driver = pytest.mark.skipif(can_open("libcuda.so.1"), reason="this machine has a driver")
X = random_tensor(8)


@pytest.fixture(autouse=True)
def model(tenon):
    onnx.save(make_model([node("Neg", ["x"], ["y"])], {"x": X}), tenon.directory / "model.onnx")
    np.savez(tenon.directory / "inputs.npz", x=X)


def compile_for(tenon, target, *gpus):
    """Returns the names of the dumped files, without their numbers."""
    options = ("--target", target, "--dump-code", "code")
    tenon.ok("compile", "model.onnx", *options, env=stand_ins(tenon.binary, *gpus))
    return {path.name.rpartition("-")[2] for path in (tenon.directory / "code").iterdir()}


def assert_runs(tenon, *options, env=None):
    tenon.ok("run", "model.tenon", "-i", "inputs.npz", "-o", "y.npz", *options, env=env)
    np.testing.assert_array_equal(np.load(tenon.directory / "y.npz")["y"], -X)


@needs_no_driver
def test_without_a_driver_it_compiles_and_says_why_it_cannot_run(tenon):
    listed = {each["name"]: each for each in tenon.json("targets")}
    assert (listed["cuda"]["can_compile"], listed["cuda"]["can_run"]) == (HAS_NVRTC, False)
    cannot_compile, _, reason = listed["cuda"]["reason"].partition("cannot run: ")
    assert ("install NVRTC" in cannot_compile) != HAS_NVRTC
    assert "libcuda.so.1" in reason
    assert "install NVIDIA's driver" in reason

    compile_for(tenon, "cuda -arch=sm_80")
    refusal = tenon("run", "model.tenon", "-i", "inputs.npz")
    assert refusal.returncode == 3
    assert reason in refusal.stderr


@needs_no_driver
def test_without_a_driver_the_next_variant_runs(tenon):
    (tenon.directory / "tenon.toml").write_text('variants = [["cuda -arch=sm_80"], ["llvm"]]')
    tenon.ok("compile", "model.onnx", env=stand_ins(tenon.binary))
    assert_runs(tenon)


def test_the_default_arch_is_that_of_the_chosen_gpu(tenon):
    dumped = compile_for(tenon, "cuda -device=1", "sm_75", "sm_89")
    assert dumped == {"kernels.cu", "kernels.ptx", "sm_89.cubin", "sm_89.log"}


def test_a_gpu_that_is_newer_than_nvrtc_gets_ptx(tenon):
    assert "sm_120.cubin" in compile_for(tenon, "cuda", "sm_150")
    assert_runs(tenon, env=stand_ins(tenon.binary, "sm_150"))


@pytest.mark.parametrize(
    ("target", "gpu", "message"),
    [
        ("cuda", " ", "name one or several, as in --target 'cuda -arch=sm_80,sm_90'"),
        ("cuda", "sm_61", "NVRTC no longer compiles for"),
        ("cuda -arch=sm_81", "sm_80", "NVRTC compiles for sm_75, sm_80"),
        ("cuda -arch=ampere", "sm_80", "has the arch 'ampere'"),
        ("cuda -arch=sm_75,sm_80 -tf32", "sm_80", "has tf32, which sm_75 lacks"),
    ],
)
def test_an_arch_that_cannot_be_had_is_refused(tenon, target, gpu, message):
    refusal = tenon("compile", "model.onnx", "--target", target, env=stand_ins(tenon.binary, gpu))
    assert refusal.returncode in (1, 3)
    assert message in refusal.stderr


def test_one_artifact_runs_on_every_gpu_from_its_oldest_arch_on(tenon):
    compile_for(tenon, "cuda -arch=sm_80,sm_100")
    gpus = stand_ins(tenon.binary, "sm_75", "sm_86", "sm_90", "sm_100", "sm_120")
    for choice in ("1", "sm_90", "3", "4"):
        assert_runs(tenon, "--device", f"cuda={choice}", env=gpus)
    refusal = tenon("run", "model.tenon", "-i", "inputs.npz", env=gpus)
    assert refusal.returncode == 3
    assert "has code for sm_100, sm_80, compute_80; compile with arch = sm_75" in refusal.stderr


@needs_nvrtc
def test_nvrtc_gives_a_cubin_for_each_arch_and_ptx_for_the_oldest(tenon):
    tenon.ok("compile", "model.onnx", "--target", "cuda -arch=sm_90,sm_80", "--dump-code", "code")
    artifact = (tenon.directory / "model.tenon").read_bytes()
    cubins = {path.read_bytes() for path in (tenon.directory / "code").glob("*.cubin")}
    assert len(cubins) == 2
    assert all(cubin.startswith(b"\x7fELF") and cubin in artifact for cubin in cubins)
    assert b".target sm_80" in artifact


@needs_nvrtc
@pytest.mark.parametrize(
    "case",
    [
        pytest.param(COPIES_AFTER_A_PRODUCT, id="copies"),
        *(pytest.param(case, id=name, marks=pytest.mark.slow) for name, case in CASES.items()),
    ],
)
def test_code_that_may_overlap_reads_no_tensor_through_the_read_only_cache(tenon, case):
    model, _, dims = case.build()
    onnx.save(model, tenon.directory / "model.onnx")
    tenon.ok("compile", "model.onnx", "--target", "nvidia/h100", "--dump-code", "code", *dims)
    (path,) = (tenon.directory / "code").glob("*.ptx")
    kernels = path.read_text().split(".entry ")[1:]
    assert kernels
    for kernel in kernels:
        before, wait, after = kernel.partition("griddepcontrol.wait")
        assert wait
        assert not re.search(r"\b(ld|st|atom|red)\.global", before)
        # Sine and cosine read a constant table so.
        assert "ld.global.nc" not in after or "__cudart_" in after


def test_the_present_gpu_and_the_preset_give_their_multiprocessors(tenon):
    inputs = {"a": random_tensor(128, 768), "b": random_tensor(768, 3072)}
    model = make_model([node("MatMul", ["a", "b"], ["y"])], inputs)
    onnx.save(model, tenon.directory / "model.onnx")

    def source(target):
        env = stand_ins(tenon.binary, "sm_90") | {"EMULATOR_MULTIPROCESSORS": 132}
        tenon.ok("compile", "model.onnx", "--target", target, "--dump-code", "code", env=env)
        (path,) = (tenon.directory / "code").glob("*.cu")
        return path.rename(tenon.directory / "last.cu").read_text()

    present = source("cuda")
    assert present == source("nvidia/h100") != source("cuda -arch=sm_90")
    assert present != source("cuda -compute-units=108")


@pytest.mark.parametrize(("driver", "nvrtc"), [(12080, "12"), (13000, "13")])
def test_the_present_gpu_gets_an_nvrtc_that_its_driver_can_load(tenon, driver, nvrtc):
    env = stand_ins(tenon.binary) | {"EMULATOR_CUDA_VERSION": driver, "LD_DEBUG": "files"}
    shutil.copy(Path(env["LD_LIBRARY_PATH"], "libnvrtc.so.13"), tenon.directory / "libnvrtc.so.12")
    env["LD_LIBRARY_PATH"] += f":{tenon.directory}"
    log = tenon.ok("compile", "model.onnx", "--target", "cuda", env=env).stderr
    assert re.findall(r"calling init: .*libnvrtc\.so\.(\d+)", log)[-1] == nvrtc


def test_nvrtc_keeps_no_cache_that_would_empty_its_log(tenon):
    tenon.environment["EMULATOR_LOG"] = str(tenon.directory / "calls.log")
    compile_for(tenon, "cuda")
    assert "no-cache" in (tenon.directory / "calls.log").read_text().split()
