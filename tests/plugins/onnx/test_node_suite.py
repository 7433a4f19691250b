"""ONNX's own node tests: each one passes or is refused, and none gives a wrong result."""

import copy
import dataclasses
import os
import random
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from ml_dtypes import bfloat16
from onnx import TensorProto

from support.node_cases import node_cases
from support.oracle import run_onnxruntime

PLAIN_TYPES = {
    getattr(TensorProto, name)
    for name in ["BOOL", "FLOAT16", "FLOAT", "DOUBLE"]
    + [f"{sign}INT{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)]
}
# The cases whose inputs and outputs are all tensors of those types, but for those of training.
PLAIN_CASES = 1952
LEAST_PASSES_ON_A_GPU = 1850
LEAST_PASSES_WITH_OPEN_SIZES = 1400
GPU_SAMPLE_SIZE = 12
# What ONNX's own runner allows for that type.
BFLOAT16_RTOL = 2**-6
# For a driver's functions, and between two results that are both rounded in their own ways.
LOOSE_ATOL = 1e-5


def difference(actual, expected, rtol, atol):
    if (actual.dtype, expected.dtype) == ("V2", bfloat16):
        actual, expected = actual.view(bfloat16).astype("f4"), expected.astype("f4")
        rtol = max(rtol, BFLOAT16_RTOL)
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return f"{actual.dtype}{actual.shape}, not {expected.dtype}{expected.shape}"
    if np.issubdtype(expected.dtype, np.floating):
        is_same = np.allclose(actual, expected, rtol=rtol, atol=atol, equal_nan=True)
    else:
        is_same = np.array_equal(actual, expected)
    return None if is_same else f"{actual.ravel()[:8]}, not {expected.ravel()[:8]}"


def differences(case, actual, expected, atol):
    problems = (
        difference(actual[name], wanted, case.rtol, atol) for name, wanted in expected.items()
    )
    return "; ".join(filter(None, problems))


def failure_of(process):
    if process.returncode == 1:
        return f"refused: {process.stderr}"
    return f"wrong: exit status {process.returncode}: {process.stderr}"


def save_model(tenon, case):
    onnx.save(case.model, tenon.directory / f"{case.name}.onnx")
    return f"{case.name}.onnx"


def is_excused(case, actual):
    """Whether ONNX Runtime contradicts the case's answer too, and `actual` is near either."""
    try:
        second_opinion = run_onnxruntime(case.model, case.inputs)
    except Exception:
        # It lacks some opsets and types, and says so by exceptions with no common base.
        return False
    if not differences(case, second_opinion, case.outputs, case.atol):
        return False
    answers = (second_opinion, case.outputs)
    return any(not differences(case, actual, answer, LOOSE_ATOL) for answer in answers)


def is_another_draw(case, actual):
    """Whether the case's answer comes from NumPy's generator, and `actual` could have, too."""
    y, *masks = (actual[name] for name in case.outputs)
    if case.name.startswith("test_bernoulli"):
        kept = 1
    elif case.name.startswith("test_training_dropout"):
        x, ratio, _ = case.inputs.values()
        kept = x / (1 - ratio)
    else:
        return False
    expected = next(iter(case.outputs.values()))
    return (
        (y.shape, y.dtype) == (expected.shape, expected.dtype)
        and np.allclose(y, np.where(y != 0, kept, 0))
        and all(np.array_equal(mask, y != 0) for mask in masks)
    )


def outcome(tenon, target, case, artifact=None):
    """Returns "passed", "excused" or "random", or else "refused: " or "wrong: " and why."""
    results = tenon.directory / f"{case.name}.out.npz"
    options = ["-o", results, *([] if artifact else ["--target", target])]
    if case.inputs:
        np.savez(tenon.directory / f"{case.name}.npz", **case.inputs)
        options += ["-i", f"{case.name}.npz"]
    process = tenon("run", artifact or save_model(tenon, case), *options)
    if process.returncode != 0:
        return failure_of(process)
    with np.load(results) as archive:
        actual = dict(archive)
    problems = differences(
        case, actual, case.outputs, case.atol if target == "llvm" else LOOSE_ATOL
    )
    if not problems:
        return "passed"
    if is_another_draw(case, actual):
        return "random"
    return "excused" if is_excused(case, actual) else f"wrong: {problems}"


def outcome_with_open_sizes(tenon, target, case):
    """Compiles with no options a model whose inputs have only ranks; lists keep their lengths."""
    model = copy.deepcopy(case.model)
    for port in model.graph.input:
        array = case.inputs[port.name]
        for dim in port.type.tensor_type.shape.dim:
            if port is model.graph.input[0] or (array.ndim, array.dtype) != (1, np.int64):
                dim.Clear()
    # Kernels for open sizes round 16-bit floats in other places than the case's author did.
    is_short = any(array.dtype == np.float16 for array in case.outputs.values())
    case = dataclasses.replace(case, model=model, rtol=case.rtol * (2 if is_short else 1))
    path = save_model(tenon, case)
    process = tenon("compile", path, "--target", target)
    if process.returncode != 0:
        return as_advice(failure_of(process))
    return as_advice(outcome(tenon, target, case, f"{case.name}.tenon"))


def as_advice(text):
    return re.sub("^refused(?=.*--(dim|bind))", "advised", text, flags=re.DOTALL)


def tally(judge, cases):
    """Counts the cases by the first word of their outcomes, none of which may be "wrong"."""
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        outcomes = dict(zip(cases, pool.map(judge, cases), strict=True))
    counts = Counter(text.split(":")[0] for text in outcomes.values())
    others = [f"{case.name}: {text.strip()}" for case, text in outcomes.items() if text != "passed"]
    print(*others, dict(counts), sep="\n")
    assert not counts["wrong"], [each for each in others if ": wrong: " in each]
    return counts


@pytest.fixture(scope="module")
def plain_cases():
    cases = [case for case in node_cases() if case.holds_only(PLAIN_TYPES)]
    assert len(cases) == PLAIN_CASES
    return cases


@pytest.mark.parametrize(
    ("target", "least"),
    [
        ("llvm", 1900),
        pytest.param("opencl", LEAST_PASSES_ON_A_GPU, marks=pytest.mark.slow),
        pytest.param("vulkan", LEAST_PASSES_ON_A_GPU, marks=pytest.mark.slow),
    ],
)
def test_plain_cases(tenon, plain_cases, target, least):
    assert tally(lambda case: outcome(tenon, target, case), plain_cases)["passed"] >= least


@pytest.mark.slow
@pytest.mark.parametrize("target", ["llvm", "vulkan"])
def test_plain_cases_with_open_sizes(tenon, plain_cases, target):
    counts = tally(lambda case: outcome_with_open_sizes(tenon, target, case), plain_cases)
    assert counts["passed"] >= LEAST_PASSES_WITH_OPEN_SIZES


@pytest.mark.parametrize("target", ["opencl", "vulkan"])
def test_a_sample_of_plain_cases(tenon, plain_cases, target):
    sample = random.Random(target).sample(plain_cases, GPU_SAMPLE_SIZE)
    passes = tally(lambda case: outcome(tenon, target, case), sample)["passed"]
    assert passes >= GPU_SAMPLE_SIZE * LEAST_PASSES_ON_A_GPU // PLAIN_CASES


def test_only_an_answer_that_onnxruntime_contradicts_is_excused(tenon, plain_cases):
    (sound,) = (case for case in plain_cases if case.name == "test_relu")
    altered = {name: answer + 1 for name, answer in sound.outputs.items()}
    faulty = dataclasses.replace(sound, outputs=altered)
    assert outcome(tenon, "llvm", faulty) == "excused"
    assert not is_excused(sound, altered)
    assert not is_excused(faulty, {name: answer + 1 for name, answer in altered.items()})


def test_other_cases(tenon):
    def judge(case):
        if case.holds_only(PLAIN_TYPES | {TensorProto.BFLOAT16}):
            return outcome(tenon, "llvm", case)
        # NumPy's files cannot hold its tensors, so it is not run.
        process = tenon("compile", save_model(tenon, case), "-o", f"{case.name}.tenon")
        return failure_of(process) if process.returncode else "compiled"

    tally(judge, [case for case in node_cases() if not case.holds_only(PLAIN_TYPES)])
