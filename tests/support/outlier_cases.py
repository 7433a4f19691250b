"""Convolutions that suit Winograd's algorithm, on images with pixels far from the rest."""

import numpy as np

from support.layers import Layers
from support.onnx_models import random_tensor

OUTLIERS = [1e3, 1e6, -9999, 1e20, 9.96921e36, -3.4028235e38, np.inf, np.nan]


def convolve(x, weights):
    padded = np.pad(x.astype(np.float64), [(0, 0), (0, 0), (1, 1), (1, 1)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))
    with np.errstate(all="ignore"):
        return np.einsum("nchwyx,fcyx->nfhw", windows, weights.astype(np.float64), optimize=True)


class Outliers(Layers):
    """One image holds each outlier, at places of every kind within a tile, and a hole of zeros."""

    def __init__(self, channels, filters, side):
        super().__init__()
        self.x = self.inputs[self.input(1, channels, side, side)]
        places = np.random.default_rng(side).permutation(side * side // 2)
        for value, place in zip(OUTLIERS, places, strict=False):
            self.x[0, place % channels, place // side, place % side] = value
        self.x[:, :, -5:, 2:7] = 0
        self.weights = random_tensor(filters, channels, 3, 3, seed=1) / np.float32(3 * channels)
        self.op("y", "Relu", self.op("conv", "Conv", "input0", self.weights, pads=[1, 1, 1, 1]))

    def check(self, actual):
        """Each result's error must be small beside the inputs in its own window."""
        expected = np.maximum(convolve(self.x, self.weights), 0)
        scale = convolve(np.abs(self.x), np.full_like(self.weights, np.abs(self.weights).mean()))
        finite = np.isfinite(scale)
        np.testing.assert_array_equal(actual[~finite], expected[~finite])
        assert (np.abs(actual[finite] - expected[finite]) <= 5e-5 * scale[finite]).all()
