"""A device that is as inexact as OpenCL allows."""

import numpy as np
import pytest

from support import exact_results


@pytest.fixture(autouse=True)
def inexact_device(tenon, layer):
    tenon.environment |= {name: str(value) for name, value in layer.env("inexact").items()}


def test_quotients_and_roots_are_correctly_rounded(tenon, layer):
    exact_results.check_quotients_and_roots(tenon, "opencl", np.float32)
    assert "-cl-fp32-correctly-rounded-divide-sqrt" not in layer.created()


def test_resize_and_quantize_take_the_right_steps(tenon):
    exact_results.check_rows_and_steps(tenon, "opencl")


def test_functions_saturate_and_whole_powers_are_exact(tenon):
    exact_results.check_saturation_and_powers(tenon, "opencl", np.float32)
