"""The measure that the benchmark and every comparison with ONNX Runtime rely on."""

from math import inf, nan

import numpy as np
import pytest

from bench.accuracy import OutputMismatchError, relative_error, relative_errors


@pytest.mark.parametrize(
    ("actual", "expected", "error"),
    [
        ([1.0, -8.0], [2.0, -8.0], 0.125),
        ([1.0, -inf, nan], [2.0, -inf, nan], 0.5),
        ([0.0], [0.0], 0),
        ([], [], 0),
        (3.0, 4.0, 0.25),
        ([1e-9], [0.0], inf),
        ([nan, 1.0], [1.0, 1.0], inf),
        ([1.0, 1.0], [nan, 1.0], inf),
        ([inf, 1.0], [-inf, 1.0], inf),
        ([2**60], [2**60 + 1], inf),
    ],
)
def test_relative_error(actual, expected, error):
    assert relative_error(np.array(actual), np.array(expected)) == error


def test_a_large_output_does_not_hide_an_error_in_a_small_one():
    expected = {"large": np.array([1e6]), "small": np.array([2.0])}
    actual = expected | {"small": np.array([1.0])}
    assert relative_errors(actual, expected) == {"large": 0, "small": 0.5}


@pytest.mark.parametrize(
    "actual",
    [{}, {"z": np.ones(2)}, {"y": np.ones((1, 2))}, {"y": np.ones(2, np.float32)}],
    ids=["missing", "name", "shape", "type"],
)
def test_outputs_of_another_form_are_refused(actual):
    with pytest.raises(OutputMismatchError):
        relative_errors(actual, {"y": np.ones(2)})
