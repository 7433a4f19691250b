"""What ONNX leaves open and docs/onnx.md settles."""

import numpy as np
import pytest

from support.onnx_models import random_tensor


def failure(cases, *options):
    np.savez(cases.tenon.directory / "inputs.npz", **cases.inputs)
    process = cases.tenon("run", cases.save(), "-i", "inputs.npz", *options)
    assert process.returncode == 1
    return process.stderr


@pytest.mark.parametrize("target", ["llvm", "vulkan"])
@pytest.mark.parametrize("index", [-6, 2**32])
def test_a_scatter_out_of_range_is_an_error(cases, target, index):
    cases.add("ScatterElements", random_tensor(5), np.array([index]), random_tensor(1))
    assert "an index is out of range" in failure(cases, "--target", target)


def test_a_softcap_does_not_reveal_later_tokens(cases):
    cases.opset = 23
    q, k, v = (random_tensor(1, 1, 4, 3, seed=seed) for seed in range(3))
    name = cases.add("Attention", q, k, v, is_causal=1, softcap=0.5)
    np.testing.assert_allclose(cases.run()[name][0, 0, 0], v[0, 0, 0], rtol=1e-6)


def test_interpolated_integers_are_rounded(cases):
    x = np.array([0, 3, 255], np.uint8)
    name = cases.add("Resize", x, None, [2.0], mode="linear")
    cases.compare(cases.run(), {name: np.array([0, 1, 2, 66, 192, 255], np.uint8)})


def test_a_long_running_sum_stays_accurate(cases):
    name = cases.add("CumSum", np.full(1_000_000, 0.1, np.float32), 0)
    assert cases.run()[name][-1] == pytest.approx(100_000, rel=1e-6)


def test_a_region_far_larger_than_its_image_is_an_error(cases):
    cases.add("RoiAlign", random_tensor(1, 1, 4, 4), np.array([[0, 0, 99, 99]], np.float32), [0])
    assert "samples_across_a_bin" in failure(cases)


def test_long_transforms_stay_accurate(cases):
    expected = {}
    for length in [400, 48000, 10007]:
        x = random_tensor(1, length, 1)
        spectrum = np.fft.rfft(x.astype(np.float64), axis=1)
        expected[cases.add("DFT", x, onesided=1)] = spectrum.view(np.float64).astype(np.float32)
    cases.compare(cases.run(), expected, rtol=0, atol=1e-3)
