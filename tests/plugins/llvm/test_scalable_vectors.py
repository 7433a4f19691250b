"""SVE and RISC-V's vectors, under QEMU."""

import random
from dataclasses import replace

import onnx
import pytest

from support.machines import riscv, sve
from support.operator_cases import CASES, OWN_RULE_CASES
from support.oracle import assert_outputs_match, run_onnxruntime

MACHINES = {
    "sve-256": sve(256),
    "sve-512": sve(512),
    "riscv-256": riscv(256),
    "riscv-512": riscv(512),
    "riscv-scalar": riscv(0),
}
# The others take this share of the cases.
COMPLETE = ("sve-256", "riscv-256")
SAMPLED_SHARE = 1 / 5
QUICK_CASES = 3


def on_each_machine(names):
    cases = []
    for machine in MACHINES:
        order = random.Random(machine).sample(sorted(names), len(names))
        count = len(order) if machine in COMPLETE else round(len(order) * SAMPLED_SHARE)
        for i, name in enumerate(order[:count]):
            is_quick = machine == "sve-256" and i < QUICK_CASES
            cases.append(pytest.param(machine, name, marks=() if is_quick else pytest.mark.slow))
    return pytest.mark.parametrize(("machine", "name"), cases)


@on_each_machine(CASES)
def test_matches_onnxruntime(tenon, machine, name):
    model, inputs, dims = CASES[name].build()
    actual = MACHINES[machine].run(tenon, model, inputs, *dims)
    assert_outputs_match(actual, run_onnxruntime(model, inputs))


@on_each_machine(OWN_RULE_CASES)
def test_follows_tenons_own_rules(tenon, machine, name):
    case, expected = OWN_RULE_CASES[name]
    model, inputs, dims = case.build()
    assert_outputs_match(MACHINES[machine].run(tenon, model, inputs, *dims), expected, tolerance=0)


@pytest.mark.parametrize(
    ("compiled_for", "runs_on", "lacks"),
    [
        (sve(256), sve(512), "256-bit sve"),
        (sve(512), sve(256), "512-bit sve"),
        (sve(256), replace(sve(256), qemu_cpu="max,sve=off"), "sve"),
        pytest.param(riscv(256), riscv(128), "zvl256b", marks=pytest.mark.slow),
        pytest.param(riscv(128), riscv(0), "v", marks=pytest.mark.slow),
        pytest.param(riscv(128), riscv(512), None, marks=pytest.mark.slow),
    ],
)
def test_code_runs_only_with_the_vectors_that_it_needs(tenon, compiled_for, runs_on, lacks):
    model, _, dims = CASES[min(CASES)].build()
    onnx.save(model, tenon.directory / "model.onnx")
    tenon.ok("compile", "model.onnx", "--target", compiled_for.target, *dims)
    process = runs_on.runner(tenon)("bench", "model.tenon", "--repeat", 1)
    assert process.returncode == (3 if lacks else 0), process.stderr
    assert (f"{lacks};" in process.stderr) == bool(lacks)
