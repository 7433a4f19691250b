"""Graphs, staging, events, sessions and device tensors, on the stand-in for the driver."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

from support import cuda_client
from support.commands import run
from support.emulator import stand_ins
from support.onnx_models import make_model, node
from support.oracle import run_tenon


@pytest.fixture(autouse=True)
def driver(tenon):
    tenon.environment |= stand_ins(tenon.binary, "sm_80", "sm_80")
    tenon.environment["EMULATOR_LOG"] = str(tenon.directory / "calls.log")


def compile_model(tenon, *options):
    x, at, _ = cuda_client.tensors(5)
    nodes = [
        node("Gather", ["table", "at"], ["rows"]),
        node("Add", ["x", "rows"], ["sum"]),
        node("MatMul", ["sum", "weights"], ["scores"]),
        node("Softmax", ["scores"], ["y"]),
    ]
    model = make_model(
        nodes,
        {"x": x, "at": at},
        constants={"table": cuda_client.TABLE, "weights": cuda_client.TABLE.T / 8},
        shapes={"x": ["n", 4], "at": ["n"]},
    )
    onnx.save(model, tenon.directory / "model.onnx")
    np.savez(tenon.directory / "inputs.npz", x=x, at=at)
    tenon.ok("compile", "model.onnx", "--dim", "n=1..70", *options)


def play(tenon, scenario):
    """Returns the stand-in's complaints."""
    (library,) = tenon.binary.parent.parent.glob("lib*/**/libtenon_runtime.so")
    # A sanitized runtime needs its sanitizer loaded first. Python itself leaks.
    sanitizer = re.findall(r"=> (\S*clang_rt\.asan\S*)", run("ldd", library))
    process = subprocess.run(
        [sys.executable, cuda_client.__file__, library, "model.tenon", scenario.__name__],
        cwd=tenon.directory,
        env=tenon.environment
        | {"LD_PRELOAD": "".join(sanitizer), "LSAN_OPTIONS": "detect_leaks=0"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert process.returncode == 0, process.stderr
    return process.stderr.splitlines()


@pytest.mark.parametrize(
    "scenario",
    [
        cuda_client.a_run_that_recurs_is_one_graph,
        cuda_client.more_shapes_than_graphs_are_kept,
        cuda_client.concurrent_sessions_keep_their_own_faults,
        cuda_client.device_tensors_are_used_in_place,
        cuda_client.misaligned_device_tensors_are_copied_on_the_device,
        cuda_client.an_enqueued_run_keeps_the_order_of_the_callers_stream,
        cuda_client.host_and_device_tensors_mix,
        cuda_client.pinned_memory_is_the_hosts_and_managed_memory_the_gpus,
    ],
)
def test_an_embedder(tenon, scenario):
    compile_model(tenon, "--target", "cuda")
    assert play(tenon, scenario) == []


@pytest.mark.parametrize(
    ("arch", "is_off", "overlaps"),
    [("sm_90", True, False), ("sm_80", False, False), ("sm_90", False, True)],
)
def test_kernels_that_wait_overlap_unless_that_is_turned_off(tenon, arch, is_off, overlaps):
    tenon.environment |= stand_ins(tenon.binary, "sm_90")
    compile_model(tenon, "--target", f"cuda -arch={arch}")
    if is_off:
        (tenon.directory / "load.toml").write_text("target.cuda.overlap-kernels = false")
        tenon.environment["TENON_CONFIG"] = str(tenon.directory / "load.toml")
    assert play(tenon, cuda_client.a_run_that_recurs_is_one_graph) == []
    calls = Path(tenon.environment["EMULATOR_LOG"]).read_text().split()
    assert ("cuGraphAddDependencies_v2" in calls) == overlaps


def test_a_wrong_pointer_reaches_no_kernel(tenon):
    compile_model(tenon, "--target", "cuda")
    complaints = play(tenon, cuda_client.tensors_that_are_not_on_the_gpu_are_refused)
    assert ["cuPointerGetAttribute" in each for each in complaints] == [True, True]


def test_a_device_tensor_does_not_reach_a_target_on_the_host(tenon):
    (tenon.directory / "tenon.toml").write_text('[[pin]]\nops = ["Softmax"]\ntarget = "llvm"')
    compile_model(tenon, "--target", "cuda,llvm")
    assert play(tenon, cuda_client.a_device_tensor_that_the_host_works_on_passes_through_it) == []


def test_a_profile_times_kernels_between_events(tenon):
    compile_model(tenon, "--target", "cuda")
    options = ("-i", "inputs.npz", "--profile", "--repeat", 2)
    steps = tenon.json("bench", "model.tenon", *options)["profile"]
    kernels = [step for step in steps if step["kind"] == "launch"]
    assert all(kernel["median_ms"] > 0 for kernel in kernels)
    calls = Path(tenon.environment["EMULATOR_LOG"]).read_text().split()
    assert calls.count("cuEventRecord") == 2 * calls.count("cuEventElapsedTime") >= 2 * len(kernels)
    assert kernels


def test_a_tensor_that_is_larger_than_the_staging_buffer_arrives_whole(tenon):
    x = np.arange(17 << 20, dtype=np.int32)
    constants = {"starts": [5], "ends": [len(x)], "axes": [0], "steps": [1 << 12]}
    model = make_model([node("Slice", ["x", *constants], ["y"])], {"x": x}, constants=constants)
    y = run_tenon(tenon, model, {"x": x}, "--target", "cuda")["y"]
    (tenon.directory / "inputs.npz").unlink()
    np.testing.assert_array_equal(y, x[5 :: 1 << 12])
    calls = Path(tenon.environment["EMULATOR_LOG"]).read_text().split()
    assert calls.count("cuMemcpyHtoDAsync_v2") == 9


@pytest.mark.parametrize("threads", [1, 4])
def test_a_large_result_is_delivered_piece_by_piece(tenon, threads):
    x = np.arange(700_001, dtype=np.int32)
    nodes = [node("Neg", ["x"], ["y"]), node("ReduceMax", ["x"], ["largest"], keepdims=0)]
    model = make_model(nodes, {"x": x}, ["largest", "y"])
    outputs = run_tenon(tenon, model, {"x": x}, "--target", "cuda", "--threads", threads)
    np.testing.assert_array_equal(outputs["y"], -x)
    assert outputs["largest"] == x[-1]
    calls = Path(tenon.environment["EMULATOR_LOG"]).read_text().split()
    # The caller waits for the first of the six before any thread takes one.
    assert calls.count("cuEventSynchronize") == 1 + 6
