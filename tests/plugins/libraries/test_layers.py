"""What both libraries take, and what both leave to the next target."""

import re

import numpy as np
import pytest

from support.layers import Layers
from support.oracle import assert_outputs_match, run_tenon

SAME = {"pads": [1, 1, 1, 1]}


@pytest.mark.parametrize("channels", [5, 16])
def test_each_layer_is_one_call(library, channels):
    m = Layers()
    x = m.input(2, channels, 9, 7)
    stem = m.conv("stem", m.input(1, 3, 8, 7), (channels, 3, 3, 3))
    padded = m.op("pad", "Pad", stem, np.array([0, 0, 1, 2, 0, 0, 0, 1]))
    m.op("relu", "Relu", m.conv("padded", padded, (channels, channels, 3, 3), strides=[2, 1]))
    m.op("relu6", "Clip", m.conv("same", x, (channels + 3, channels, 3, 3), **SAME), 0, 6)
    m.op("clip", "Clip", m.conv("pointwise", x, (channels, channels, 1, 1), bias=False), -1, 0.5)
    m.conv("dilated", x, (3, channels, 3, 2), dilations=[2, 3], pads=[2, 0, 1, 1])
    m.conv("line", m.input(1, channels, 11), (4, channels, 3), pads=[1, 2])
    depthwise = m.conv("depthwise", x, (channels, 1, 3, 3), group=channels, strides=[2, 2], **SAME)
    m.op("after depthwise", "Relu", depthwise)
    m.conv("multiplier", x, (2 * channels, 1, 2, 3), group=channels)
    m.op("after dense", "Relu", m.op("dense", "Gemm", m.input(3, 17), (17, channels), (channels,)))
    m.op("batched dense", "MatMul", m.input(2, 3, channels), (channels, 7))
    m.op("max", "MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], **SAME)
    m.op("ceil", "MaxPool", x, kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1)
    m.op("average", "AveragePool", x, kernel_shape=[3, 3], **SAME)
    m.op("counted", "AveragePool", x, kernel_shape=[3, 2], count_include_pad=1, **SAME)
    m.op("quarter", "AveragePool", x, kernel_shape=[2, 2], strides=[2, 2])
    m.op("global average", "GlobalAveragePool", m.conv("features", x, (channels, channels, 2, 2)))
    m.op("global max", "GlobalMaxPool", m.input(2, channels, 4, 3))
    m.conv("one row", m.input(1, channels, 1, 6), (3 * channels, 1, 3, 3), group=channels, **SAME)
    m.op("one pixel", "MaxPool", m.input(1, channels, 1, 1), kernel_shape=[2, 2], **SAME)
    library.check(m, threads=(1, 3))
    assert library.calls == {
        "stem": "conv+add",
        "padded": "conv+add+max",
        "same": "conv+add+max+min",
        "pointwise": "conv+max+min",
        "dilated": "conv+add",
        "line": "conv+add",
        "depthwise": "conv+add+max",
        "multiplier": "conv+add",
        "dense": "matmul+add+max",
        "batched dense": "matmul",
        "max": "max_pool",
        "ceil": "max_pool",
        "average": "sum_pool+div",
        "counted": "sum_pool+div",
        "quarter": "sum_pool+mul",
        "features": "conv+add",
        "global average": "reduce_sum+div",
        "global max": "reduce_max",
        "one row": "conv+add",
        "one pixel": "max_pool",
    }
    assert not any("pad" in step["label"] for step in library.steps)


def test_an_intermediate_that_is_needed_elsewhere_ends_its_pattern(library):
    m = Layers()
    x = m.input(1, 8, 6, 6)
    exported, read, doubled = (m.conv(name, x, (8, 8, 3, 3)) for name in ("a", "b", "c"))
    m.extra_outputs.append(exported)
    m.op("a relu", "Relu", exported)
    m.op("b relu", "Relu", read)
    m.op("b sine", "Sin", read)
    m.op("c twice", "Add", doubled, doubled)
    library.check(m)
    assert [library.calls[name] for name in "abc"] == ["conv+add"] * 3


def test_what_a_library_cannot_take_goes_to_the_next_target_with_the_reason(library):
    m = Layers()
    x = m.input(1, 4, 7, 7)
    m.conv("taken", x, (4, 4, 3, 3))
    m.op("variable", "Conv", x, m.input(4, 4, 3, 3))
    m.conv("volume", m.input(1, 2, 3, 4, 5), (3, 2, 2, 2, 2), bias=False)
    m.op("dilated", "MaxPool", x, kernel_shape=[2, 2], dilations=[2, 2])
    bounded = m.input(3, 6)
    m.op("bounded", "MatMul", bounded, (6, 5))
    m.op("doubles", "MatMul", m.op("cast", "Cast", x, to=11), np.ones((7, 2)))
    library.check(m, "--dim", "rows=0..8", shapes={bounded: ["rows", 6]})
    assert list(library.calls) == ["taken"]
    for name, reason in {
        "variable": "only a constant as the weights",
        "volume": "at most two axes",
        "dilated": "no dilated pool",
        "bounded": "rows may be 0",
        "doubles": "float64",
    }.items():
        assert re.search(f"not on {library.name}: '{name}': .*{reason}", library.summary)


def test_unoptimised_weights_are_still_constants(library):
    m = Layers()
    m.op("relu", "Relu", m.conv("conv", m.input(1, 16, 8, 8), (16, 16, 3, 3), **SAME))
    m.op("dense", "Gemm", m.input(2, 5), (3, 5), (3,), transB=1)
    library.check(m, "-O0")
    assert "conv" in library.calls["conv"]
    assert "matmul" in library.calls["dense"]


def test_nans_and_infinities_come_through_as_on_llvm(library, tenon):
    m = Layers()
    for channels in (5, 16):
        x = m.input(1, channels, 8, 8)
        m.inputs[x][0, :, 0, 0] = np.nan
        m.inputs[x][0, :, 4:6, 4:6] = -np.inf
        m.inputs[x][0, -1, 7, 0] = np.inf
        pointwise = m.conv(f"pointwise{channels}", x, (channels, channels, 1, 1))
        m.op(f"relu{channels}", "Relu", pointwise)
        conv = m.conv(f"conv{channels}", x, (channels, channels, 3, 3))
        clipped = m.op(f"relu6{channels}", "Clip", conv, 0, 6)
        m.op(f"late pool{channels}", "MaxPool", clipped, kernel_shape=[2, 2])
        for size in (2, 3):
            name = f"depthwise{channels}x{size}"
            depthwise = m.conv(name, x, (channels, 1, size, size), group=channels)
            m.op(f"after {name}", "Relu", depthwise)
        m.op(f"pool{channels}", "MaxPool", x, kernel_shape=[2, 2], strides=[2, 2])
        rows = m.input(4, channels)
        m.inputs[rows][1] = np.nan
        m.op(
            f"dense relu{channels}", "Relu", m.op(f"dense{channels}", "MatMul", rows, (channels, 9))
        )
        m.op(f"left{channels}", "Max", rows, m.input(4, channels))
        m.op(f"right{channels}", "Max", m.input(4, channels), rows)
    expected = run_tenon(tenon, m.model(), m.inputs, "--target", "llvm")
    assert all(np.isnan(each).any() and np.isfinite(each).any() for each in expected.values())
    library.compile(m.model())
    assert {"conv5", "depthwise16x3", "pool16", "late pool16", "dense5"} <= library.calls.keys()
    assert_outputs_match(library.run(m.inputs), expected)
