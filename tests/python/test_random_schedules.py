"""No schedule changes a result beyond rounding, and none gives a GPU a race."""

import os
import subprocess

import numpy as np
import pytest

import tenon
from support.random_schedules import random_case
from tenon import te

PRIMITIVES = {
    *("split", "fuse", "reorder", "tile", "vectorize", "unroll", "parallel", "bind"),
    *("cache_read", "cache_write", "compute_at", "compute_inline", "rfactor"),
}
# A random schedule may ask for more than a target has.
LIMITS = ("and the limit is", "copies; split it")


def built_cases(target, seeds):
    """Yields each case with its model, and requires that few are past a limit."""
    refused = []
    for seed in seeds:
        case, scheduler = random_case(seed)
        try:
            model = te.build(scheduler.schedule, [*case.placeholders, case.result], target)
        except tenon.Error as error:
            assert any(each in str(error) for each in LIMITS), f"seed {seed}: {scheduler.log}"
            refused.append(seed)
        else:
            yield f"seed {seed}: {scheduler.log}", case, model
    assert len(refused) <= len(seeds) // 4


def assert_right(actual, case, label):
    assert (actual.dtype, actual.shape) == (case.dtype, case.expected.shape), label
    rounding = 1e-5 * max(np.abs(case.expected).max(), 100) if case.dtype == "float32" else 0
    np.testing.assert_allclose(actual, case.expected, rtol=0, atol=rounding, err_msg=label)


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("target", "first", "count"),
    [
        ("llvm", 0, 40),
        ("opencl", 40, 4),
        ("vulkan", 44, 8),
        ("c", 52, 4),
        slow("llvm", 1000, 500),
        slow("opencl", 2000, 60),
        slow("vulkan", 3000, 150),
        slow("c", 4000, 60),
    ],
)
def test_results_are_numpys(target, first, count):
    for label, case, model in built_cases(target, range(first, first + count)):
        assert_right(model(*case.arrays), case, label)


def test_a_gather_of_40_lanes_is_made_of_legal_instructions(tmp_path):
    """LLVM would widen it with undefined indices, and put those in the result's register."""
    ((_, _, model),) = built_cases("llvm -mtriple=x86_64-linux-gnu -mcpu=znver4", [1189])
    model.save("case.tenon")
    artifact = (tmp_path / "case.tenon").read_bytes()
    (tmp_path / "case.so").write_bytes(artifact[artifact.index(b"\x7fELF") :])
    assembly = subprocess.check_output(["objdump", "--disassemble", "case.so"], text=True)
    assert "vpgather" in assembly
    assert "(bad)" not in assembly


def test_the_first_seeds_use_every_primitive():
    assert {step[0] for seed in range(40) for step in random_case(seed)[1].log} == PRIMITIVES


@pytest.mark.parametrize(("first", "count"), [(60, 6), slow(5000, 150)])
def test_oclgrind_finds_no_race_and_no_stray_access(tenon_binary, tmp_path, first, count):
    environment = os.environ | {
        "OCL_ICD_VENDORS": "/usr/lib/oclgrind/liboclgrind-rt-icd.so",
        "OCLGRIND_DATA_RACES": "1",
        "OCLGRIND_UNIFORM_WRITES": "1",
        "OCLGRIND_BUILD_OPTIONS": "-cl-opt-disable",
    }
    for label, case, model in built_cases("opencl", range(first, first + count)):
        model.save("case.tenon")
        np.savez("in.npz", **{x.name: y for x, y in zip(model.inputs, case.arrays, strict=True)})
        command = [tenon_binary, "run", "case.tenon", "-i", "in.npz", "-o", "out.npz"]
        process = subprocess.run(command, env=environment, capture_output=True, check=False)
        assert (process.returncode, process.stderr) == (0, b""), label
        with np.load(tmp_path / "out.npz") as outputs:
            assert_right(outputs[case.result.name], case, label)
