"""Models that several of the command's tests share. Each is compiled once."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import pytest

from support.cli import Tenon
from support.onnx_models import make_model, node, random_tensor


@dataclass(frozen=True)
class Example:
    model: Path
    artifact: Path
    inputs_file: Path
    inputs: dict
    expected: dict


@pytest.fixture(scope="session")
def dense(tenon_binary, tmp_path_factory):
    """scores = softmax(features @ weights + offset), for a batch of 1 to 4."""
    folder = tmp_path_factory.mktemp("dense")
    inputs = {"features": random_tensor(2, 16, seed=1), "offset": random_tensor(5, seed=2)}
    weights = random_tensor(16, 5, seed=3)
    nodes = [
        node("MatMul", ["features", "weights"], ["product"], name="/dense/MatMul"),
        node("Add", ["product", "offset"], ["logits"], name="/dense/Add"),
        node("Softmax", ["logits"], ["scores"], name="/head/Softmax"),
    ]
    model = make_model(
        nodes, inputs, constants={"weights": weights}, shapes={"features": ["batch", 16]}
    )
    powers = np.exp(inputs["features"] @ weights + inputs["offset"])
    example = Example(
        folder / "dense.onnx",
        folder / "dense.tenon",
        folder / "inputs.npz",
        inputs,
        {"scores": powers / powers.sum(axis=1, keepdims=True)},
    )
    onnx.save(model, example.model)
    np.savez(example.inputs_file, **inputs)
    Tenon(tenon_binary, folder, folder).ok("compile", example.model, "--dim", "batch=1..4")
    return example


@pytest.fixture
def save_model(tmp_path):
    """Takes make_model's arguments, and returns the path of the model that it saves."""

    def save(*arguments, name="model.onnx", **keywords):
        onnx.save(make_model(*arguments, **keywords), tmp_path / name)
        return tmp_path / name

    return save


@pytest.fixture
def refused(tenon, tmp_path):
    """Runs a command with `-o` on an existing file, and returns its message.

    The command must fail with `status`, print no result, and change nothing in its folder.
    """

    def contents():
        return {path: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()}

    def run(*arguments, status=1):
        (tmp_path / "existing").write_text("precious")
        before = contents()
        process = tenon(*arguments, "-o", "existing")
        assert (process.returncode, process.stdout) == (status, ""), process.stderr
        assert contents() == before
        return process.stderr

    return run
