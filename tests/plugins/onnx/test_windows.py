"""Sweeps the attributes of convolutions, pools and resampling against ONNX Runtime."""

from itertools import product

import numpy as np
import pytest

from support.onnx_models import random_tensor

AUTO_PADS = ["VALID", "SAME_UPPER", "SAME_LOWER"]


def weights(cases, *shape):
    return cases.constant(random_tensor(*shape, seed=1))


@pytest.mark.parametrize("groups", [1, 2, 4])
def test_conv(cases, groups):
    x = cases.input(random_tensor(2, 4, 9, 8))
    w, bias = weights(cases, 8, 4 // groups, 3, 2), weights(cases, 8)
    for strides, dilations in product([[1, 1], [2, 3]], [[1, 1], [2, 3]]):
        options = {"group": groups, "strides": strides, "dilations": dilations}
        cases.add("Conv", x, w, bias, pads=[2, 0, 1, 3], **options)
    for mode in AUTO_PADS:
        cases.add("Conv", x, w, None, group=groups, strides=[2, 3], auto_pad=mode)
    cases.check()


@pytest.mark.parametrize("op_type", ["Conv", "ConvTranspose"])
@pytest.mark.parametrize("rank", [1, 3])
def test_other_ranks_and_weights_that_are_inputs(cases, op_type, rank):
    x, w = random_tensor(1, 3, *[5] * rank), random_tensor(3, 3, *[3] * rank, seed=1)
    cases.add(op_type, x, w, strides=[2] * rank, pads=[1] * rank + [0] * rank)
    cases.check()


@pytest.mark.parametrize("groups", [1, 2])
def test_conv_transpose(cases, groups):
    x = cases.input(random_tensor(2, 4, 5, 4))
    w, bias = weights(cases, 4, 3, 3, 2), weights(cases, 3 * groups)
    for strides, dilations in product([[1, 1], [2, 3]], [[1, 1], [3, 2]]):
        options = {"group": groups, "strides": strides, "dilations": dilations}
        extra = [stride - 1 for stride in strides]
        cases.add("ConvTranspose", x, w, bias, pads=[1, 0, 2, 1], output_padding=extra, **options)
    for mode in AUTO_PADS:
        cases.add("ConvTranspose", x, w, group=groups, strides=[2, 3], auto_pad=mode)
    for shape in [[10, 8], [11, 7], [8, 5]]:
        cases.add("ConvTranspose", x, w, group=groups, strides=[2, 2], output_shape=shape)
    cases.check()


def test_a_transposed_convolution_spreads_a_nan_only_over_its_taps(cases):
    x = random_tensor(1, 2, 5, 5)
    x[0, 1, 2, 2] = np.nan
    for size, strides, dilations in [(3, [2, 2], [1, 1]), (2, [3, 1], [1, 3]), (4, [3, 2], [1, 2])]:
        w = weights(cases, 2, 3, size, size)
        cases.add("ConvTranspose", x, w, strides=strides, dilations=dilations)
    cases.check()


@pytest.mark.parametrize(
    ("op_type", "options"),
    [
        ("MaxPool", {}),
        ("AveragePool", {"count_include_pad": 0}),
        ("AveragePool", {"count_include_pad": 1}),
        ("LpPool", {"p": 3}),
    ],
)
def test_pools(cases, op_type, options):
    cases.opset = 22
    x = cases.input(random_tensor(2, 3, 8, 7))
    options = options | {"kernel_shape": [3, 2]}
    for ceil, strides, pads in product([0, 1], [[2, 2], [3, 4]], [[0, 0, 0, 0], [1, 1, 2, 1]]):
        cases.add(op_type, x, ceil_mode=ceil, strides=strides, pads=pads, **options)
    cases.add(op_type, x, ceil_mode=1, strides=[2, 2], dilations=[2, 3], pads=[1] * 4, **options)
    for mode in AUTO_PADS:
        cases.add(op_type, x, strides=[2, 2], auto_pad=mode, **options)
    cases.check()


def test_global_pools_and_lrn(cases):
    x = cases.input(random_tensor(2, 7, 3, 4))
    cases.add("GlobalAveragePool", x)
    cases.add("GlobalMaxPool", x)
    cases.add("GlobalLpPool", x, p=3)
    cases.add("LRN", x, size=5, alpha=0.3, beta=0.6, bias=2.0)
    cases.check()


COORDINATES = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "asymmetric"]


@pytest.mark.parametrize("rounding", ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"])
def test_resize_nearest(cases, rounding):
    cases.opset = 19
    x = cases.input(random_tensor(1, 2, 6, 5))
    for mode in [*COORDINATES, "align_corners"]:
        options = {"coordinate_transformation_mode": mode, "nearest_mode": rounding}
        cases.add("Resize", x, None, [1.0, 1.0, 2.0, 3.0], **options)
        cases.add("Resize", x, None, None, [1, 2, 3, 8], **options)
    cases.check()


@pytest.mark.parametrize("mode", ["linear", "cubic"])
@pytest.mark.parametrize("coordinates", COORDINATES)
def test_resize_filtered(cases, mode, coordinates):
    cases.opset = 19
    x = cases.input(random_tensor(1, 2, 6, 5))
    options = {"mode": mode, "coordinate_transformation_mode": coordinates}
    cases.add("Resize", x, None, [1.0, 1.0, 1.7, 0.7], **options)
    cases.add("Resize", x, None, None, [1, 2, 1, 11], **options)
    cases.check()


@pytest.mark.parametrize(("opset", "op_type"), [(7, "Upsample"), (9, "Upsample"), (10, "Resize")])
def test_resize_before_opset_11(cases, opset, op_type):
    cases.opset = opset
    x = cases.input(random_tensor(1, 2, 6, 5))
    for mode in ["nearest", "linear"]:
        scales = [1.0, 1.0, 2.5, 0.7 if opset == 10 else 2.0]
        if opset == 7:
            cases.add(op_type, x, mode=mode, scales=scales)
        else:
            cases.add(op_type, x, scales, mode=mode)
    cases.check()


def test_resize_at_opset_11_takes_empty_tensors_for_what_is_left_out(cases):
    cases.opset = 11
    x = cases.input(random_tensor(1, 2, 6, 5))
    for coordinates in ["tf_half_pixel_for_nn", "asymmetric"]:
        cases.add("Resize", x, [], [], [1, 2, 9, 4], coordinate_transformation_mode=coordinates)
    cases.check()


@pytest.mark.parametrize("mode", ["bilinear", "nearest"])
def test_grid_sample(cases, mode):
    x = cases.input(random_tensor(2, 3, 4, 5))
    grid = cases.input(random_tensor(2, 3, 6, 2, seed=1) * np.float32(2))
    for padding, aligned in product(["zeros", "border", "reflection"], [0, 1]):
        cases.add("GridSample", x, grid, mode=mode, padding_mode=padding, align_corners=aligned)
    cases.check()
