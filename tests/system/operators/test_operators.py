"""One suite for every target."""

import platform
import random

import onnx
import pytest

from support.emulator import EMULATED
from support.operator_cases import CASES, FLOAT64_CASES, OWN_RULE_CASES, UNOPTIMISED_CASES
from support.oracle import assert_outputs_match, run_onnxruntime, run_tenon

TARGETS = [
    pytest.param("llvm", id="llvm"),
    pytest.param(
        "llvm -mcpu=x86-64",
        id="llvm-sse2",
        marks=pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 machine"),
    ),
    pytest.param("c", id="c"),
    pytest.param("opencl", id="opencl"),
    pytest.param("vulkan", id="vulkan"),
]
# Of each list of cases, `make test` runs this share on each emulated target.
SAMPLED_SHARE = 1 / 20


def on_every_target(names):
    cases = []
    for each in TARGETS:
        cases += [
            pytest.param(*each.values, name, id=f"{each.id}-{name}", marks=each.marks)
            for name in names
        ]
    for target in EMULATED:
        sample = random.Random(target).sample(sorted(names), round(len(names) * SAMPLED_SHARE))
        cases += [
            pytest.param(target, name, marks=() if name in sample else pytest.mark.slow)
            for name in names
        ]
    return pytest.mark.parametrize(("target", "name"), cases, indirect=["target"])


@pytest.fixture
def target(request, tenon):
    return EMULATED[request.param].install(tenon) if request.param in EMULATED else request.param


def compile_for(tenon, target, model, *options):
    """Returns the artifact's name, having checked that `target` has all of its kernels."""
    onnx.save(model, tenon.directory / "case.onnx")
    tenon.ok("compile", "case.onnx", "-o", "case.tenon", "--target", target, *options)
    placement = tenon.json("inspect", "case.tenon")["placement"]
    assert [name for name, kernels in placement.items() if kernels] == [target.split()[0]]
    return "case.tenon"


def check_case(tenon, target, name, *options):
    model, inputs, dims = CASES[name].build()
    artifact = compile_for(tenon, target, model, *dims, *options)
    assert_outputs_match(run_tenon(tenon, artifact, inputs), run_onnxruntime(model, inputs))


@on_every_target(CASES)
def test_matches_onnxruntime(tenon, target, name):
    if target == "metal" and name in FLOAT64_CASES:
        with pytest.raises(AssertionError, match="metal: it needs float64"):
            check_case(tenon, target, name)
    else:
        check_case(tenon, target, name)


@on_every_target(UNOPTIMISED_CASES)
def test_is_right_without_optimisation(tenon, target, name):
    check_case(tenon, target, name, "-O0")


@on_every_target(OWN_RULE_CASES)
def test_follows_tenons_own_rules(tenon, target, name):
    case, expected = OWN_RULE_CASES[name]
    model, inputs, dims = case.build()
    artifact = compile_for(tenon, target, model, *dims)
    assert_outputs_match(run_tenon(tenon, artifact, inputs), expected, tolerance=0)
