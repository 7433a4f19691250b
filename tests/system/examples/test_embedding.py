"""The examples in C and C++, and the one that mixes targets, run as their comments say."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from support.commands import build_project, run
from support.gguf_models import RandomModel
from support.oracle import assert_outputs_match, run_onnxruntime, run_tenon

EXAMPLES = Path(__file__).resolve().parents[3] / "examples"
MODEL = EXAMPLES / "demo" / "digits.onnx"


@pytest.mark.unsanitized("the program would need the sanitizer too")
def test_c_classifies_its_drawing_as_onnxruntime_does(tenon, tmp_path):
    strict = "-DCMAKE_C_FLAGS=-std=c99 -pedantic -Wall -Wextra -Werror"
    build_project(EXAMPLES / "c", tmp_path, tenon.binary.parents[1], strict)
    printed = run(tmp_path / "classify", tmp_path / "digits.tenon", env=tenon.environment)

    rows = re.findall(r'"([ #]{8})"', (EXAMPLES / "c" / "classify.c").read_text())
    image = np.array([[[[pixel == "#" for pixel in row] for row in rows]]], np.float32)
    expected = run_onnxruntime(MODEL, {"image": image})["probabilities"][0]
    digit, probability = re.fullmatch(
        r"The image is a (\d), with probability (.+)\n", printed
    ).groups()
    assert int(digit) == expected.argmax() == 7
    assert float(probability) == pytest.approx(expected[7], abs=2e-4)


@pytest.mark.unsanitized("the program would need the sanitizer too")
def test_c_continues_a_list_of_tokens(tenon, tmp_path):
    build_project(EXAMPLES / "c", tmp_path, tenon.binary.parents[1])
    model = RandomModel(("F16",), width=64, hidden=32)
    tenon.ok("compile", model.write(tmp_path / "model.gguf"), "--dim", "tokens=1..2")
    tokens = [5, 6, 7]
    printed = run(
        tmp_path / "generate", tmp_path / "model.tenon", 4, *tokens, env=tenon.environment
    )
    for _ in range(4):
        tokens.append(model.logits(tokens)[-1].argmax())
    assert list(map(int, printed.split())) == tokens[3:]


@pytest.mark.unsanitized("the program would need the sanitizer too")
def test_cpp_builds_and_runs_a_graph_against_an_installation(tenon, tmp_path):
    run("cmake", "--install", tenon.binary.parents[1], "--prefix", tmp_path / "prefix")
    build_project(EXAMPLES / "cpp", tmp_path / "out", tmp_path / "prefix")
    printed = run(tmp_path / "out" / "build_graph", env=tenon.environment)
    shutil.rmtree(tmp_path / "prefix")

    powers = np.exp(np.array([[1, 2, 3], [4, 5, 0]]) @ [[1, 0], [0, 1], [0.5, -0.5]])
    expected = powers / powers.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(np.loadtxt(printed.splitlines()), expected, atol=1e-4)


@pytest.mark.unsanitized("the program would need the sanitizer too")
def test_c_trains_a_network_whose_weights_are_state(tenon, tmp_path):
    build_project(EXAMPLES / "training", tmp_path, tenon.binary.parents[1])
    printed = run(tmp_path / "train", tmp_path / "step.tenon", env=tenon.environment)
    losses = [float(each) for each in re.findall(r"loss (\S+)", printed)]
    # The surface's variance is 0.2.
    assert losses[0] > 0.1
    assert losses[-1] < 0.005


def test_the_mixed_config_gives_work_to_each_of_its_targets(tenon):
    shutil.copy(EXAMPLES / "mixed" / "tenon.toml", tenon.directory)
    compiled = tenon.ok("compile", MODEL, "--report", "digits.html")
    assert "warning" not in compiled.stderr
    assert set(tenon.json("inspect", "digits.tenon")["placement"]) == {"dnnl", "gpu", "llvm"}

    inputs = {"image": np.load(EXAMPLES / "demo" / "sample.npy")}
    assert_outputs_match(run_tenon(tenon, "digits.tenon", inputs), run_onnxruntime(MODEL, inputs))
