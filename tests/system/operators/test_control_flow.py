"""Branches, loops and sizes that a run decides, on every target and across two."""

import onnx
import pytest

from support.control_cases import CONTROL_CASES
from support.emulator import EMULATED
from support.oracle import assert_outputs_match, run_onnxruntime, run_tenon

# What `make test` runs beside all the cases on llvm.
QUICK = [("vulkan", "while-loop"), ("opencl", "counted-loop"), ("cuda", "if-on-data")]


def check_case(tenon, name, *options):
    """Returns the targets that have kernels."""
    case = CONTROL_CASES[name]
    onnx.save(case.model(), tenon.directory / "case.onnx")
    tenon.ok("compile", "case.onnx", "-o", "case.tenon", *case.options, *options)
    for inputs in case.inputs():
        expected = run_onnxruntime(case.model(), inputs)
        assert_outputs_match(run_tenon(tenon, "case.tenon", inputs), expected)
    return set(tenon.json("inspect", "case.tenon")["placement"])


@pytest.mark.parametrize(
    ("target", "name"),
    [
        pytest.param(
            target,
            name,
            marks=() if target == "llvm" or (target, name) in QUICK else pytest.mark.slow,
        )
        for target in ("llvm", "opencl", "vulkan", *EMULATED)
        for name in CONTROL_CASES
    ],
)
def test_one_artifact_matches_onnxruntime_on_every_path(tenon, target, name):
    spelled = EMULATED[target].install(tenon) if target in EMULATED else target
    assert check_case(tenon, name, "--target", spelled) == {spelled.split()[0]}


@pytest.mark.parametrize("name", ["counted-loop", "while-loop", "growing-loop"])
def test_a_loop_runs_across_two_targets(tenon, name):
    (tenon.directory / "tenon.toml").write_text(
        'targets = ["vulkan", "llvm"]\n[[pin]]\nops = ["Tanh", "Div", "Concat"]\ntarget = "llvm"'
    )
    assert check_case(tenon, name) == {"vulkan", "llvm"}
