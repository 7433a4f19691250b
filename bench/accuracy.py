"""Measures how far an engine's outputs are from the reference's."""

import math
from collections.abc import Mapping

import numpy as np

from bench.tensors import Tensor

# The largest error that a benchmark model may show, as a share of the largest output.
TOLERANCE = 1e-3
# The same for a model of a few operators.
OPERATOR_TOLERANCE = 1e-4
# Engines round a float16 at different steps, and so differ by this much without any error.
FLOAT16_ROUNDING = 2 * float(np.finfo(np.float16).eps)


class OutputMismatchError(Exception):
    """The outputs differ in their names, shapes or types, so their values cannot be compared."""


def relative_error(actual: Tensor, expected: Tensor) -> float:
    """Returns the largest difference as a share of the largest finite expected magnitude.

    Any difference in an integer, a boolean, an infinity or a NaN counts as infinite. Of a float16
    tensor's difference, only what exceeds its rounding counts.
    """
    if not np.issubdtype(expected.dtype, np.floating):
        return 0.0 if np.array_equal(actual, expected) else math.inf
    finite = np.isfinite(expected)
    if not np.array_equal(actual[~finite], expected[~finite], equal_nan=True):
        return math.inf
    wanted = expected[finite].astype(np.float64)
    difference = float(np.abs(actual[finite] - wanted).max(initial=0))
    largest = float(np.abs(wanted).max(initial=0))
    if expected.dtype == np.float16:
        difference -= FLOAT16_ROUNDING * largest
    if difference <= 0:
        return 0.0
    return difference / largest if largest > 0 and math.isfinite(difference) else math.inf


def relative_errors(
    actual: Mapping[str, Tensor], expected: Mapping[str, Tensor]
) -> dict[str, float]:
    """Returns each output's relative error, on that output's own scale."""
    if actual.keys() != expected.keys():
        raise OutputMismatchError(f"the outputs are {sorted(actual)}, not {sorted(expected)}")
    for name, wanted in expected.items():
        got = actual[name]
        if (got.dtype, got.shape) != (wanted.dtype, wanted.shape):
            raise OutputMismatchError(
                f"output {name!r} is {got.dtype}{list(got.shape)},"
                f" not {wanted.dtype}{list(wanted.shape)}"
            )
    return {name: relative_error(actual[name], wanted) for name, wanted in expected.items()}
