"""ONNX's own node tests: each one passes or is refused, and none gives a wrong result."""

import os
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
from ml_dtypes import bfloat16
from onnx import TensorProto, numpy_helper

from support.oracle import run_onnxruntime

SUITE = sorted((Path(onnx.__file__).parent / "backend" / "test" / "data" / "node").iterdir())
PLAIN_TYPES = {
    getattr(TensorProto, name)
    for name in ["BOOL", "FLOAT16", "FLOAT", "DOUBLE"]
    + [f"{sign}INT{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)]
}
# The cases of the standard domain whose inputs and outputs are all tensors of those types.
PLAIN_CASES = 1442
GPU_SAMPLE_SIZE = 12

# These count as failures. Tenon must give ONNX Runtime's result for them.
FAULTY_ANSWERS = {
    # The specification divides by the length of the resized tensor less 1. These divide by the
    # fractional length that the scale gives before it is rounded down.
    "test_resize_downsample_scales_cubic_align_corners",
    "test_resize_downsample_scales_linear_align_corners",
    # Its indices are positions in a 4x4 result, though the result is 5x5. Pooling that does not
    # give back the input, as the specification says that it should.
    "test_maxunpool_export_with_output_shape",
    # The specification saturates. These wrap, and store 20 for -236.
    "test_qlinearmatmul_2D_int8_float16",
    "test_qlinearmatmul_2D_int8_float32",
    "test_qlinearmatmul_3D_int8_float16",
    "test_qlinearmatmul_3D_int8_float32",
}


def is_plain(case, allowed=PLAIN_TYPES):
    graph = onnx.load(case / "model.onnx").graph
    types = {port.type.tensor_type.elem_type for port in [*graph.input, *graph.output]}
    return types <= allowed and all(node.domain == "" for node in graph.node)


def load_tensors(case, prefix, ports):
    files = (case / "test_data_set_0" / f"{prefix}_{index}.pb" for index in range(len(ports)))
    return {
        port.name: numpy_helper.to_array(onnx.load_tensor(file))
        for port, file in zip(ports, files, strict=True)
    }


def difference(actual, expected):
    if (actual.dtype, expected.dtype) == ("V2", bfloat16):
        actual, expected = actual.view(bfloat16).astype("f4"), expected.astype("f4")
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return f"{actual.dtype}{actual.shape}, not {expected.dtype}{expected.shape}"
    if np.issubdtype(expected.dtype, np.floating):
        is_same = np.allclose(actual, expected, rtol=1e-3, atol=1e-5, equal_nan=True)
    else:
        is_same = np.array_equal(actual, expected)
    return None if is_same else f"{actual.ravel()[:8]}, not {expected.ravel()[:8]}"


def failure_of(process):
    if process.returncode == 1:
        return f"refused: {process.stderr}"
    return f"wrong: exit status {process.returncode}: {process.stderr}"


def second_opinion(case, inputs):
    """ONNX Runtime has no float16 scales, so it gets the same values in the case's float32 twin."""
    twin = case.with_name(case.name.replace("float16", "float32"))
    widened = {name: x.astype("f4") if x.dtype == "f2" else x for name, x in inputs.items()}
    return run_onnxruntime(twin / "model.onnx", widened)


def outcome(tenon, target, case):
    """Returns "passed" or "excused", or else "refused: " or "wrong: " and why."""
    model = case / "model.onnx"
    graph = onnx.load(model).graph
    inputs = load_tensors(case, "input", graph.input)
    results = tenon.directory / f"{case.name}.out.npz"
    options = ["--target", target, "-o", results]
    if inputs:
        np.savez(tenon.directory / f"{case.name}.npz", **inputs)
        options += ["-i", f"{case.name}.npz"]
    process = tenon("run", model, *options)
    if process.returncode != 0:
        return failure_of(process)
    if case.name in FAULTY_ANSWERS:
        expected, success = second_opinion(case, inputs), "excused"
    else:
        expected, success = load_tensors(case, "output", graph.output), "passed"
    with np.load(results) as actual:
        problems = [difference(actual[name], wanted) for name, wanted in expected.items()]
    return f"wrong: {'; '.join(filter(None, problems))}" if any(problems) else success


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
    cases = list(filter(is_plain, SUITE))
    assert len(cases) == PLAIN_CASES
    return cases


@pytest.mark.parametrize(
    ("target", "least"),
    [
        ("llvm", 1370),
        pytest.param("opencl", 1250, marks=pytest.mark.slow),
        pytest.param("vulkan", 1250, marks=pytest.mark.slow),
    ],
)
def test_plain_cases(tenon, plain_cases, target, least):
    assert tally(lambda case: outcome(tenon, target, case), plain_cases)["passed"] >= least


@pytest.mark.parametrize("target", ["opencl", "vulkan"])
def test_a_sample_of_plain_cases(tenon, plain_cases, target):
    sample = random.Random(target).sample(plain_cases, GPU_SAMPLE_SIZE)
    passes = tally(lambda case: outcome(tenon, target, case), sample)["passed"]
    assert passes >= GPU_SAMPLE_SIZE * 1250 // PLAIN_CASES


def test_other_cases(tenon, plain_cases):
    def judge(case):
        if is_plain(case, PLAIN_TYPES | {TensorProto.BFLOAT16}):
            return outcome(tenon, "llvm", case)
        # NumPy's files cannot hold its tensors, so it is not run.
        process = tenon("compile", case / "model.onnx", "-o", f"{case.name}.tenon")
        return failure_of(process) if process.returncode else "compiled"

    tally(judge, sorted(set(SUITE) - set(plain_cases)))
