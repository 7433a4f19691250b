"""Integer products on values from the whole range of their types, with int64 references."""

import numpy as np

from support.onnx_models import node


def integers(dtype, *shape, seed=0, limit=None):
    """A third of the values are the least and a third the greatest, so that sums would saturate."""
    low, high = (-limit, limit) if limit else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    generator = np.random.default_rng(seed)
    choices = [low, high, generator.integers(low, high + 1, shape)]
    return np.asarray(np.choose(generator.integers(0, 3, shape), choices), dtype)


def matmul_integer(a, b, a_zero, b_zero):
    """Returns the nodes, their operands by name, and the result."""
    operands = {"a": a, "b": b, "a_zero": a_zero, "b_zero": b_zero}
    by_row = a_zero[:, None] if a_zero.ndim == 1 else a_zero
    y = (a.astype(np.int64) - by_row) @ (b.astype(np.int64) - b_zero)
    return [node("MatMulInteger", list(operands), ["y"])], operands, y.astype(np.int32)


def conv_integer(a, b, a_zero, b_zero, *, pad=0, stride=1, dilation=1, group=1):
    """The same for a convolution over two axes."""
    operands = {"a": a, "b": b, "a_zero": a_zero, "b_zero": b_zero}
    image = np.pad(a.astype(np.int64) - a_zero, [(0, 0), (0, 0), (pad, pad), (pad, pad)])
    filters = b.astype(np.int64) - b_zero.reshape(-1, 1, 1, 1)
    spans = [(size - 1) * dilation + 1 for size in b.shape[2:]]
    windows = np.lib.stride_tricks.sliding_window_view(image, spans, axis=(2, 3))
    windows = windows[:, :, ::stride, ::stride, ::dilation, ::dilation]
    groups = zip(np.split(windows, group, axis=1), np.split(filters, group), strict=True)
    y = np.concatenate([np.einsum("nchwij,fcij->nfhw", x, w) for x, w in groups], axis=1)
    attributes = {"pads": [pad] * 4, "strides": [stride] * 2, "dilations": [dilation] * 2}
    nodes = [node("ConvInteger", list(operands), ["y"], group=group, **attributes)]
    return nodes, operands, y.astype(np.int32)
