"""ONNX's own node tests: each one passes or is refused, and none gives a wrong result."""

import os
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
from ml_dtypes import bfloat16
from onnx import numpy_helper

SUITE = Path(onnx.__file__).parent / "backend" / "test" / "data" / "node"
MANUAL = Path(__file__).resolve().parents[2] / "docs" / "onnx.md"
LEAST_PASSES = 1138


def load_tensors(case, prefix, ports):
    """Returns the arrays by name, or None if NumPy's files cannot hold one of them."""
    if not all(port.type.HasField("tensor_type") for port in ports):
        return None
    arrays = {
        port.name: numpy_helper.to_array(
            onnx.load_tensor(case / "test_data_set_0" / f"{prefix}_{index}.pb")
        )
        for index, port in enumerate(ports)
    }
    is_plain = all(
        each.dtype == bfloat16 or (each.dtype.isbuiltin == 1 and each.dtype != object)
        for each in arrays.values()
    )
    return arrays if is_plain else None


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


def outcome(tenon, case):
    """Returns "passed", "refused", or what went wrong."""
    model = case / "model.onnx"
    graph = onnx.load(model).graph
    inputs = load_tensors(case, "input", graph.input)
    results = tenon.directory / f"{case.name}.out.npz"
    if inputs is None:
        process = tenon("compile", model, "-o", f"{case.name}.tenon")
    elif inputs:
        np.savez(tenon.directory / f"{case.name}.npz", **inputs)
        process = tenon("run", model, "-i", f"{case.name}.npz", "-o", results)
    else:
        process = tenon("run", model, "-o", results)
    if process.returncode == 1:
        return "refused"
    if process.returncode != 0:
        return f"exit status {process.returncode}: {process.stderr}"
    expected = load_tensors(case, "output", graph.output)
    if inputs is None or expected is None:
        return "accepted a type that Tenon lacks"
    with np.load(results) as actual:
        problems = [difference(actual[name], wanted) for name, wanted in expected.items()]
    return "; ".join(filter(None, problems)) or "passed"


def test_each_case_passes_or_is_refused(tenon):
    suite = sorted(SUITE.iterdir())
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        outcomes = dict(zip(suite, pool.map(lambda case: outcome(tenon, case), suite), strict=True))

    wrong = [
        f"{c.name}: {text}" for c, text in outcomes.items() if text not in ("passed", "refused")
    ]
    assert not wrong, "\n".join(wrong)
    passes = list(outcomes.values()).count("passed")
    assert passes >= LEAST_PASSES


def test_manual_lists_exactly_the_supported_operators(tenon):
    table = MANUAL.read_text().split("## Operators")[1].split("\n## ")[0]
    listed = set(re.findall(r"`([A-Z]\w*)`", table))
    every = {schema.name for schema in onnx.defs.get_all_schemas() if schema.domain == ""}
    graph = onnx.helper.make_graph(
        [onnx.helper.make_node(op, [], [op]) for op in every], "", [], []
    )
    onnx.save(onnx.helper.make_model(graph), tenon.directory / "every.onnx")

    process = tenon("compile", "every.onnx")

    assert listed == every - set(re.findall(r"(\w+): node '", process.stderr))
