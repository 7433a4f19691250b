"""tenon.backend, driven by ONNX's own test runner."""

import re
import unittest
from pathlib import Path

import numpy as np
import onnx.backend.test
import pytest

import tenon.backend
from support.onnx_models import make_model, node, random_tensor

X = random_tensor(2, 3)
# Scalars, several outputs, no inputs, 16-bit floats, control flow, and inputs and data that decide
# shapes.
SAMPLE = (
    "add_bcast|clip|constant|castlike_FLOAT_to_BFLOAT16|if|nonzero_example|reshape_one_dim|top_k"
    "|split_zero_size_splits_opset18|single_relu_model"
)


def run_onnx_tests(pattern):
    """Returns how many ran, and the result."""
    runner = onnx.backend.test.BackendTest(tenon.backend).include(f"^test_({pattern})_cpu$")
    result = unittest.TestResult()
    for name, case in runner.test_cases.items():
        # The real models are downloaded.
        if name != "OnnxBackendRealModelTest":
            unittest.defaultTestLoader.loadTestsFromTestCase(case).run(result)
    return result.testsRun - len(result.skipped), result


def test_onnxs_runner_passes_a_sample():
    count, result = run_onnx_tests(SAMPLE)
    assert (count, result.errors, result.failures) == (10, [], [])
    assert not list(Path.home().rglob("*.tenon"))


@pytest.mark.slow
def test_onnxs_runner_passes_all_that_is_not_refused():
    count, result = run_onnx_tests(".*")
    wrong = {case.id().rpartition(".")[2].removesuffix("_cpu") for case, _ in result.failures}
    print(f"{count} tests, {len(result.errors)} refused, these differ: {sorted(wrong)}")
    refusal = re.compile(r"\ntenon\.(_errors\.Unsupported)?Error: ")
    crashes = [text for _, text in result.errors if not refusal.search(text)]
    assert not crashes


def test_inputs_may_be_a_list_a_dict_or_one_array():
    prepared = tenon.backend.prepare(make_model([node("Neg", ["x"], ["0/y"])], {"x": X}))
    for inputs in ([X], {"x": X}, X):
        results = prepared.run(inputs)
        np.testing.assert_array_equal([results[0], results["0/y"]], [-X, -X])
    with pytest.raises(tenon.InputError, match="not 2 inputs"):
        prepared.run([X, X])


def test_one_node_can_be_run():
    (y,) = tenon.backend.run_node(node("Clip", ["x", "", "top"], ["y"]), [X, np.float32(0)])
    np.testing.assert_array_equal(y, np.minimum(X, 0))
    (y,) = tenon.backend.run_node(node("Clip", ["x"], ["y"], min=0.0), [X], opset_version=10)
    np.testing.assert_array_equal(y, np.maximum(X, 0))


def test_a_device_that_is_absent_is_refused():
    assert not tenon.backend.supports_device("TPU")
    with pytest.raises(tenon.UnavailableError, match="'TPU:1'"):
        tenon.backend.run_node(node("Neg", ["x"], ["y"]), [X], "TPU:1")
