"""Products and sliding windows that share a kernel, a band of the image at a time."""

import numpy as np
import pytest

from support.layers import Layers
from support.machines import Machine, kernel_labels
from support.oracle import assert_outputs_match, run_onnxruntime

# Its cache is small, and so may the images be.
CHECKED = Machine("llvm -check-bounds=true -weight-layout=common")
SAME = {"pads": [1, 1, 1, 1]}


def block(shape, window=(3, 3), op="Conv", shows=(), **attributes):
    """An inverted residual block on 67 channels, which fill no whole vectors."""
    m = Layers()
    x = m.op("start", "Tanh", m.conv("stem", m.input(*shape), (8, shape[1], 1, 1)))
    wide = m.op("wide", "Relu", m.conv("expand", x, (67, 8, 1, 1)))
    if op == "Conv":
        mixed = m.conv("depthwise", wide, (67, 1, *window), group=67, **attributes)
    else:
        mixed = m.op("pool", op, wide, kernel_shape=window, **attributes)
    narrow = m.conv("project", m.op("mixed", "Relu", mixed), (8, 67, 1, 1))
    if attributes == SAME:
        narrow = m.op("residual", "Add", narrow, x)
    m.conv("head", m.op("end", "Tanh", narrow), (5, 8, 3, 3), strides=[2, 2])
    m.extra_outputs += shows
    return m


def count_kernels(tenon, m, machine=CHECKED, model=None):
    """How many fusing saves. Each result is summed in the same order either way."""
    model = model or m.model()
    apart = machine.run(tenon, model, m.inputs, "--disable-pass", "fuse-layers")
    before = len(kernel_labels(tenon))
    fused = machine.run(tenon, model, m.inputs)
    assert_outputs_match(fused, run_onnxruntime(model, m.inputs))
    for name, array in apart.items():
        np.testing.assert_allclose(fused[name], array, rtol=0, atol=1e-5 * np.abs(array).max())
    return before - len(kernel_labels(tenon))


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((1, 3, 96, 23), SAME),
        ((3, 3, 47, 21), {"strides": [2, 2], **SAME}),
        ((2, 3, 96, 14), {"strides": [2, 1], "pads": [0, 0, 1, 1]}),
        ((2, 3, 120, 9), {"window": (5, 5), "pads": [2, 2, 2, 2]}),
        ((2, 3, 124, 9), {"dilations": [2, 2]}),
        ((2, 3, 72, 19), {"op": "MaxPool", "strides": [2, 2], **SAME}),
        ((2, 3, 73, 19), {"op": "AveragePool", "window": (2, 2), "strides": [3, 3]}),
    ],
)
def test_a_block_is_one_kernel(tenon, shape, options):
    assert count_kernels(tenon, block(shape, **options)) == 2


@pytest.mark.parametrize(
    ("shows", "saved"), [(["wide"], 1), (["mixed"], 1), (["wide", "mixed"], 0)]
)
def test_an_image_that_others_read_is_stored(tenon, shows, saved):
    assert count_kernels(tenon, block((2, 3, 96, 14), shows=shows, **SAME)) == saved


def test_an_image_that_fits_the_cache_is_left_alone(tenon):
    assert count_kernels(tenon, block((1, 3, 24, 24), **SAME)) == 0


def test_the_batch_may_be_open(tenon):
    m = block((3, 3, 96, 14), **SAME)
    model = m.model()
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "batch"
    assert count_kernels(tenon, m, model=model) == 2


@pytest.mark.parametrize("target", ["llvm", "c -vector-bytes=32"])
def test_other_machines(tenon, target):
    assert count_kernels(tenon, block((4, 3, 96, 14), **SAME), Machine(target)) == 2
