"""Layers on 8-bit integers, which the Arm Compute Library takes and oneDNN's target leaves."""

import random
import re

import numpy as np
import pytest

from support.integer_cases import integers
from support.layers import Layers
from support.oracle import run_tenon

SAME = {"pads": [1, 1, 1, 1]}
X_SCALE, WEIGHT_SCALE = np.float32(0.05), np.float32(0.003)


def dequantized(m, name, q, scale, zero, **attributes):
    return m.op(name, "DequantizeLinear", q, np.array(scale), np.array(zero), **attributes)


def integer_input(m, dtype, *shape):
    name = m.input(*shape)
    m.inputs[name] = integers(dtype, *shape, seed=len(m.inputs))
    return dequantized(m, f"{name} values", name, X_SCALE, dtype(np.iinfo(dtype).min + 119))


def add_layer(m, name, op, x, shape, types, *, bias=True, bounds=(), **attributes):
    """`types` are those of the weights and of the result, whose scale saturates a few values."""
    weight_type, result_type = types
    weights = integers(weight_type, *shape, seed=len(m.nodes))
    zero = weight_type(131 if weight_type is np.uint8 else 0)
    operands = [x, dequantized(m, f"{name} weights", weights, WEIGHT_SCALE, zero)]
    filters = shape[0] if op == "Conv" else shape[1]
    if bias:
        values = integers(np.int32, filters, limit=9000)
        operands.append(dequantized(m, f"{name} bias", values, X_SCALE * WEIGHT_SCALE, np.int32(0)))
    y = m.op(name, op, *operands, **attributes)
    if bounds:
        y = m.op(f"{name} clip", "Clip", y, *bounds)
    scale = 0.037 * np.sqrt(weights.size / filters)
    zero = np.array(np.iinfo(result_type).min + 100, result_type)
    m.op(f"{name} result", "QuantizeLinear", y, scale, zero)


def assert_within_a_step_of_llvm(library, tenon, m):
    """ONNX Runtime is no oracle here, since its sums of full-range bytes saturate on AVX2."""
    model = m.model(opset=21)
    expected = run_tenon(tenon, model, m.inputs, "--target", "llvm")
    library.compile(model)
    actual = library.run(m.inputs)
    errors = {name: np.abs(actual[name].astype(int) - each) for name, each in expected.items()}
    assert [name for name, error in errors.items() if error.max() > 1] == []
    assert np.concatenate([error.ravel() for error in errors.values()]).mean() < 0.02


@pytest.mark.parametrize(
    ("dtype", "weight_type"),
    [pytest.param(np.uint8, np.uint8, marks=pytest.mark.slow), (np.int8, np.int8)],
)
def test_each_layer_is_one_call_on_integers(compute_library, tenon, dtype, weight_type):
    m = Layers()
    types = (weight_type, dtype)
    odd, even = integer_input(m, dtype, 2, 5, 9, 7), integer_input(m, dtype, 1, 32, 8, 8)
    add_layer(m, "odd", "Conv", odd, (7, 5, 3, 3), types, strides=[2, 1], **SAME)
    add_layer(m, "even", "Conv", even, (32, 32, 3, 3), types, bounds=(0, 6), **SAME)
    add_layer(m, "pointwise", "Conv", even, (24, 32, 1, 1), types, bias=False, bounds=(0,))
    add_layer(m, "depthwise", "Conv", even, (32, 1, 3, 3), types, group=32, **SAME)
    add_layer(m, "odd depthwise", "Conv", odd, (10, 1, 3, 2), types, group=5, **SAME)
    add_layer(m, "dense", "Gemm", integer_input(m, dtype, 3, 70), (70, 19), (np.int8, np.uint8))
    add_layer(m, "row", "MatMul", integer_input(m, dtype, 1, 64), (64, 33), types, bias=False)
    assert_within_a_step_of_llvm(compute_library, tenon, m)
    taken = {name for name, label in compute_library.calls.items() if label.endswith("+quantize")}
    assert taken == {"odd", "even", "pointwise", "depthwise", "odd depthwise", "dense", "row"}


def test_other_quantised_layers_are_left_to_the_next_target(library, tenon):
    m = Layers()
    x = integer_input(m, np.uint8, 1, 4, 6, 6)
    add_layer(m, "wide", "Conv", x, (4, 4, 3, 3), (np.int8, np.uint16))
    scales = np.float32([0.001, 0.002, 0.003])
    weights = dequantized(
        m, "channels", integers(np.int8, 3, 4, 1, 1), scales, np.int8([0] * 3), axis=0
    )
    m.op("result", "QuantizeLinear", m.op("conv", "Conv", x, weights), 0.1, np.array(9, np.uint8))
    product = m.op("product", "MatMul", x, integer_input(m, np.uint8, 6, 3))
    m.op("product result", "QuantizeLinear", product, 2, np.array(128, np.uint8))
    assert_within_a_step_of_llvm(library, tenon, m)
    assert not library.calls
    if library.name == "compute-library":
        assert re.search("'wide result'.*only 8-bit integers", library.summary)
        assert re.search("'channels'.*a single number as the weights scale", library.summary)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_random_quantised_layers(compute_library, tenon, seed):
    rng = random.Random(seed)
    dtype = (np.uint8, np.int8)[seed % 2]
    m = Layers()
    for index in range(40):
        channels, size = rng.choice([1, 3, 8, 16, 17, 40]), rng.choice([1, 2, 3, 3, 3, 5])
        groups = rng.choice([1, channels])
        filters = groups * rng.choice([1, 1, 2] if groups > 1 else [1, 5, 16, 35])
        gap = rng.choice([1, 1, 1, 2])
        pads = rng.choice([[0] * 4, [size // 2] * 4, [rng.randrange(size) for _ in range(4)]])
        extent = (size - 1) * gap + 1
        image = [max(1, extent - pads[i] - pads[i + 2]) + rng.choice([0, 1, 6]) for i in (0, 1)]
        x = integer_input(m, dtype, rng.choice([1, 2]), channels, *image)
        options = {"group": groups, "pads": pads, "dilations": [gap] * 2, "bias": index % 3 > 0}
        options["strides"] = [rng.choice([1, 1, 2, 3])] * 2
        types = rng.choices([np.uint8, np.int8], k=2)
        add_layer(
            m,
            f"layer{index}",
            "Conv",
            x,
            (filters, channels // groups, size, size),
            types,
            **options,
        )
    assert_within_a_step_of_llvm(compute_library, tenon, m)
    # A few have a padding that the library lacks, or weights that are all the same.
    assert len(compute_library.calls) >= 36
