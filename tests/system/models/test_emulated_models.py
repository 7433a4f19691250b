"""Whole models on the targets whose drivers tests/support/emulator stands in for."""

import pytest

from bench.accuracy import TOLERANCE, relative_errors
from support.emulator import EMULATED
from support.oracle import assert_outputs_match, run_onnxruntime, run_tenon

pytestmark = [
    pytest.mark.slow,
    pytest.mark.parametrize("name", ["cuda", "rocm-wave64", "rocm-wave32", "metal"]),
]


def check(tenon, name, path, inputs):
    target = EMULATED[name].install(tenon)
    tenon.ok("compile", path, "-o", "model.tenon", "--target", target)
    assert list(tenon.json("inspect", "model.tenon")["placement"]) == [target.split()[0]]
    actual, expected = run_tenon(tenon, "model.tenon", inputs), run_onnxruntime(path, inputs)
    (tenon.directory / "model.tenon").unlink()
    print("relative errors:", relative_errors(actual, expected))
    assert_outputs_match(actual, expected, TOLERANCE)


def test_mobilenet_v2_matches_onnxruntime(tenon, name, mobilenet_v2):
    check(tenon, name, *mobilenet_v2)


def test_a_two_layer_minilm_matches_onnxruntime(tenon, name, two_layer_minilm):
    check(tenon, name, *two_layer_minilm)
