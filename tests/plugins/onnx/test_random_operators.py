"""Random operators: their distributions, their seeds, and one stream on every target."""

import numpy as np
import pytest
from onnx import TensorProto

COUNT = 20_000
# Five standard errors of the mean of that many numbers of variance 1.
MARGIN = 5 / COUNT**0.5


def test_distributions(cases):
    half = cases.input(np.full(COUNT, 0.3, np.float32))
    uniform = cases.add("RandomUniform", shape=[COUNT], low=2.0, high=4.0)
    other = cases.add("RandomUniformLike", half, low=2.0, high=4.0)
    normal = cases.add("RandomNormalLike", half, mean=1.0, scale=2.0, dtype=TensorProto.DOUBLE)
    coins = cases.add("Bernoulli", half)
    logits = np.log(np.array([[0.1, 0.2, 0.7]], np.float32))
    classes = cases.add("Multinomial", logits, sample_size=COUNT)
    kept, mask = cases.add("Dropout", half, 0.25, True, outputs=2)

    drawn = cases.run("--seed", "1")

    assert 2 <= drawn[uniform].min() < 2.01
    assert 3.99 < drawn[uniform].max() < 4
    assert drawn[uniform].mean() == pytest.approx(3, abs=MARGIN)
    assert abs(np.corrcoef(drawn[uniform], drawn[other])[0, 1]) < MARGIN
    assert abs(np.corrcoef(drawn[uniform][1:], drawn[uniform][:-1])[0, 1]) < MARGIN
    z = (drawn[normal] - 1) / 2
    assert z.dtype == np.float64
    assert [z.mean(), z.std(), np.mean(abs(z) < 1)] == pytest.approx([0, 1, 0.6827], abs=MARGIN)
    assert drawn[coins].mean() == pytest.approx(0.3, abs=MARGIN / 2)
    assert np.bincount(drawn[classes][0]) / COUNT == pytest.approx([0.1, 0.2, 0.7], abs=MARGIN / 2)
    assert drawn[mask].mean() == pytest.approx(0.75, abs=MARGIN / 2)
    np.testing.assert_allclose(drawn[kept], drawn[mask] * 0.4, rtol=1e-6)


def test_a_seed_repeats_a_run_and_a_nodes_own_seed_wins(cases):
    free = cases.add("RandomUniform", shape=[16])
    seeded = cases.add("RandomUniform", shape=[16], seed=5.0)

    first, again, other = (cases.run("--seed", seed) for seed in "112")

    assert (first[free] == again[free]).all()
    assert (first[free] != other[free]).all()
    assert (first[seeded] == other[seeded]).all()
    assert (cases.run()[free] != cases.run()[free]).any()


@pytest.mark.parametrize("target", ["opencl", "vulkan", "c"])
def test_every_target_draws_the_same_stream(cases, target):
    uniform = cases.add("RandomUniform", shape=[7, 33])
    cases.add("RandomNormal", shape=[101])
    actual, expected = (cases.run("--seed", "9", "--target", each) for each in (target, "llvm"))
    np.testing.assert_array_equal(actual[uniform], expected[uniform])
    cases.compare(actual, expected, rtol=1e-3, atol=1e-3)
