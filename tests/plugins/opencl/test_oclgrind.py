"""The operator suite under Oclgrind, which finds races, stray accesses and misuse of the API."""

import re

import numpy as np
import onnx
import pytest

from support.operator_cases import CASES, TEMPLATE_CASES
from support.oracle import assert_outputs_match, run_onnxruntime

# The simulator is slow, so `make test-full` has the rest.
SAMPLE = TEMPLATE_CASES
# Oclgrind 21.10 cannot execute the llvm.abs that its own optimiser makes of integer division.
UNOPTIMISED = {"integers-int32", "integers-int64"}
assert CASES.keys() >= SAMPLE | UNOPTIMISED


def simulate(tenon, oclgrind, artifact, inputs, build_options):
    """Returns Oclgrind's complaints, and the number of kernels that it ran."""
    log = tenon.directory / "oclgrind.log"
    checks = {f"OCLGRIND_{name}": 1 for name in ("CHECK_API", "DATA_RACES", "INST_COUNTS")}
    env = oclgrind | checks | {"OCLGRIND_LOG": log, "OCLGRIND_BUILD_OPTIONS": build_options}
    process = tenon.ok("run", artifact, "-i", inputs, "-o", "outputs.npz", env=env)
    launches = re.findall("Instructions executed for kernel", process.stdout)
    return log.read_text() + process.stderr, len(launches)


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=() if name in SAMPLE else pytest.mark.slow) for name in CASES]
)
def test_kernels_are_clean(tenon, oclgrind, name):
    model, inputs, dims = CASES[name].build()
    onnx.save(model, tenon.directory / "case.onnx")
    np.savez(tenon.directory / "inputs.npz", **inputs)
    tenon.ok("compile", "case.onnx", "--target", "opencl", *dims)
    kernels = tenon.json("inspect", "case.tenon")["placement"]["opencl"]

    options = "-cl-opt-disable" if name in UNOPTIMISED else ""
    complaints, launches = simulate(tenon, oclgrind, "case.tenon", "inputs.npz", options)
    assert complaints == ""
    # Where dims are bounded, a grid may turn out empty.
    assert 0 < launches <= kernels if dims else launches == kernels
    with np.load(tenon.directory / "outputs.npz") as outputs:
        assert_outputs_match(dict(outputs), run_onnxruntime(model, inputs))


def test_the_race_check_notices_a_missing_barrier(tenon, oclgrind, softmax):
    complaints, _ = simulate(tenon, oclgrind, softmax.artifact, softmax.inputs, "-Dbarrier=(void)")
    assert "data race at local memory" in complaints
