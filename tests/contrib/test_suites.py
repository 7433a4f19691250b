"""The suites that every target in the tree passes, on the outside back ends and on the web."""

import random

import numpy as np
import pytest
from onnx import TensorProto

from bench.accuracy import TOLERANCE
from bench.catalog import BENCHMARK_MODELS
from bench.tensors import load_tensors
from support.control_cases import CONTROL_CASES
from support.integer_cases import conv_integer, integers, matmul_integer
from support.onnx_models import make_model, node
from support.operator_cases import CASES, FLOAT64_CASES, OWN_RULE_CASES
from support.oracle import assert_outputs_match, run_onnxruntime
from support.size_cases import SIZE_CASES
from support.step_cases import patterns_behind_steps

IN_WORDS = ["webgpu", "opengl", "chromium-webgpu"]
BACK_ENDS = [*IN_WORDS, "wasm", "vm", "hls", "nvptx"]
DYNAMIC_CASES = CONTROL_CASES | SIZE_CASES
# Of each list of cases, `make test` runs this share on each back end.
SAMPLED_SHARE = 1 / 30


def on_each(names):
    cases = []
    for back_end in BACK_ENDS:
        sample = random.Random(back_end).sample(sorted(names), round(len(names) * SAMPLED_SHARE))
        cases += [
            pytest.param(back_end, name, marks=() if name in sample else pytest.mark.slow)
            for name in names
        ]
    return pytest.mark.parametrize(("back_end", "name"), cases)


@on_each(CASES)
def test_operators_match_onnxruntime(run_on, back_end, name):
    model, inputs, dims = CASES[name].build()
    if back_end in IN_WORDS and name in FLOAT64_CASES:
        with pytest.raises(AssertionError, match="it needs float64"):
            run_on(back_end, model, [inputs], *dims)
    else:
        (actual,) = run_on(back_end, model, [inputs], *dims)
        assert_outputs_match(actual, run_onnxruntime(model, inputs))


@on_each(OWN_RULE_CASES)
def test_tenons_own_rules_hold(run_on, back_end, name):
    case, expected = OWN_RULE_CASES[name]
    model, inputs, dims = case.build()
    assert_outputs_match(run_on(back_end, model, [inputs], *dims)[0], expected, tolerance=0)


@on_each(DYNAMIC_CASES)
def test_control_flow_and_open_sizes(run_on, back_end, name):
    case = DYNAMIC_CASES[name]
    options = case.options if name in CONTROL_CASES else ()
    results = run_on(back_end, case.model(), case.inputs(), *options)
    for actual, inputs in zip(results, case.inputs(), strict=True):
        assert_outputs_match(actual, run_onnxruntime(case.model(), inputs))


@pytest.mark.slow
@pytest.mark.parametrize("back_end", [*BACK_ENDS, "wasm-relaxed"])
def test_no_compiler_moves_a_value_across_a_step(run_on, back_end):
    layers, expected = patterns_behind_steps(seed=0, rounds=2)
    (actual,) = run_on(back_end, layers.model(), [layers.inputs])
    for name, values in expected.items():
        np.testing.assert_array_equal(actual[name], values, err_msg=name)


@pytest.mark.parametrize("back_end", IN_WORDS)
def test_64_bit_integers_are_exact_in_pairs_of_words(run_on, back_end):
    draw = np.random.default_rng(0)
    # Of every length, and just beside the halfway points between floats.
    a, b = (integers(np.int64, 500, seed=seed) >> draw.integers(0, 63, 500) for seed in (1, 2))
    a[:120] = [(2**24 + 1 << shift) + near for shift in range(38) for near in (-1, 0, 1)] + [
        *(0, -1, 2**63 - 1, -(2**63), 2**32, 2**32 - 1)
    ]
    b[b == 0], b[b == -1] = 3, -3
    # The greatest quotients, and those that are whole or just short of it.
    a[120:126], b[120:126] = [-1, -1, -2, 7**22, 7**22 - 1, 2**62], [1, 3, -2, 7**11, 7**11, 2**62]
    u, v, count = a.view(np.uint64), b.view(np.uint64), draw.integers(0, 64, 500, np.uint64)
    real = (a >> 1).astype(np.float32)
    w = np.uint32(2**31) + np.arange(500, dtype=np.uint32) * np.uint32(2**22 + 1)
    remainder = np.fmod(a, b)
    results = {
        "sum": (node("Add", ["a", "b"], ["sum"]), a + b),
        "difference": (node("Sub", ["a", "b"], ["difference"]), a - b),
        "product": (node("Mul", ["a", "b"], ["product"]), a * b),
        "quotient": (node("Div", ["a", "b"], ["quotient"]), (a - remainder) // b),
        "unsigned": (node("Div", ["u", "v"], ["unsigned"]), u // v),
        "rest": (node("Mod", ["a", "b"], ["rest"], fmod=1), remainder),
        "least": (node("Min", ["a", "b"], ["least"]), np.minimum(a, b)),
        "less": (node("Less", ["u", "v"], ["less"]), u < v),
        "left": (node("BitShift", ["u", "count"], ["left"], direction="LEFT"), u << count),
        "right": (node("BitShift", ["u", "count"], ["right"], direction="RIGHT"), u >> count),
        "float": (node("Cast", ["a"], ["float"], to=TensorProto.FLOAT), a.astype(np.float32)),
        "whole": (node("Cast", ["real"], ["whole"], to=TensorProto.INT64), real.astype(np.int64)),
        "word": (node("Cast", ["w"], ["word"], to=TensorProto.FLOAT), w.astype(np.float32)),
        "byte": (node("Cast", ["a"], ["byte"], to=TensorProto.INT8), a.astype(np.int8)),
    }
    inputs = {"a": a, "b": b, "u": u, "v": v, "count": count, "real": real, "w": w}
    model = make_model([each for each, _ in results.values()], inputs, list(results))
    expected = {name: value for name, (_, value) in results.items()}
    assert_outputs_match(run_on(back_end, model, [inputs])[0], expected, tolerance=0)


@pytest.mark.slow
@pytest.mark.parametrize("back_end", [*BACK_ENDS, "nvptx -arch=sm_75"])
@pytest.mark.parametrize("group", [None, 1, 24], ids=["matmul", "conv", "depthwise"])
def test_products_of_bytes_are_exact(run_on, back_end, group):
    zeros = np.array(3, np.uint8), np.array(0, np.int8)
    if group is None:
        a, b = integers(np.uint8, 70, 160), integers(np.int8, 160, 72, seed=1)
        nodes, operands, expected = matmul_integer(a, b, *zeros)
    else:
        a, b = integers(np.uint8, 1, 24, 9, 11), integers(np.int8, 24, 24 // group, 3, 3, seed=1)
        nodes, operands, expected = conv_integer(a, b, *zeros, pad=1, group=group)
    inputs = {"a": operands.pop("a")}
    model = make_model(nodes, inputs, constants=operands)
    assert_outputs_match(run_on(back_end, model, [inputs])[0], {"y": expected})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("back_end", "name"),
    [
        *(
            (back_end, name)
            for back_end in ("webgpu", "opengl", "wasm", "wasm-relaxed", "vm")
            for name in ("mobilenet-v2", "resnet18", "minilm-l6")
        ),
        ("hls", "mobilenet-v2"),
        ("chromium-webgpu", "mobilenet-v2"),
        ("chromium-wasm", "mobilenet-v2"),
    ],
)
def test_trained_models_match_onnxruntime(run_on, back_end, name):
    model = BENCHMARK_MODELS[name]
    assert model.is_cached(), "run `make test-full PART=contrib`"
    inputs = load_tensors(model.inputs_path)
    (actual,) = run_on(back_end, model.onnx_path, [inputs])
    assert_outputs_match(actual, run_onnxruntime(model.onnx_path, inputs), TOLERANCE)
