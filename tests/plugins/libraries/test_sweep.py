"""Seeded layers of every size and stride: a library must get right all that its rules take."""

import random

import pytest

from support.layers import Layers

LAYERS_IN_A_MODEL = 40


def add_random_layer(m, name, rng):
    channels = rng.choice([1, 2, 3, 4, 5, 8, 13, 16, 17, 24, 32])
    kind = rng.choice(["conv", "conv", "depthwise", "grouped", "MaxPool", "AveragePool", "dense"])
    if kind == "dense":
        columns = rng.choice([1, 3, 8, 33])
        x = m.input(rng.choice([1, 2, 7, 19]), channels)
        return m.op(name, "Gemm", x, (channels, columns), *rng.choice([[], [(columns,)], [0.5]]))

    sizes = rng.choice([[size, size] for size in (1, 2, 3, 3, 3, 5)] + [[1, 3], [4, 1], [2, 7]])
    strides = rng.choice([[1, 1], [1, 1], [2, 2], [3, 3], [1, 2], [3, 1]])
    pads = rng.choice(
        [[0] * 4, [size // 2 for size in sizes] * 2, [rng.randrange(size) for size in sizes * 2]]
    )
    dilations = [1, 1] if "Pool" in kind else rng.choice([[1, 1]] * 3 + [[2, 2], [1, 3]])
    extents = [(size - 1) * gap + 1 for size, gap in zip(sizes, dilations, strict=True)]
    image = [max(1, extents[i] - pads[i] - pads[i + 2]) + rng.choice([0, 1, 4, 9]) for i in (0, 1)]
    x = m.input(rng.choice([1, 1, 2]), channels, *image)
    if "Pool" in kind:
        options = {"count_include_pad": rng.randrange(2)} if kind == "AveragePool" else {}
        return m.op(name, kind, x, kernel_shape=sizes, strides=strides, pads=pads, **options)

    if rng.random() < 0.2:
        pads = [pad + rng.randrange(3) for pad in pads]
    groups = {"conv": 1, "depthwise": channels, "grouped": 2 - channels % 2}[kind]
    filters = groups * rng.choice([1, 1, 1, 2, 3] if kind == "depthwise" else [1, 3, 8, 16, 21])
    options = {"strides": strides, "pads": pads, "dilations": dilations, "group": groups}
    return m.conv(name, x, (filters, channels // groups, *sizes), rng.random() < 0.7, **options)


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 16))]
)
def test_random_layers_match_onnxruntime(library, seed):
    rng = random.Random(seed)
    m = Layers()
    for index in range(LAYERS_IN_A_MODEL):
        y = add_random_layer(m, f"layer{index}", rng)
        if bounds := rng.choice([None, None, (0,), (0, 6), (0, 2), (-1, 1)]):
            m.op(f"clip{index}", "Clip", y, *bounds)
    library.check(m, threads=(1 + seed % 4,))
    taken = [name for name in library.calls if name.startswith("layer")]
    assert len(taken) >= 0.75 * LAYERS_IN_A_MODEL
