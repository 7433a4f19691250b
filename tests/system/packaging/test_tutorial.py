"""The plugin author's tutorial works as it is written, against nothing but an installation."""

import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from support.commands import run
from support.onnx_models import make_model, node, random_tensor
from support.oracle import assert_outputs_match, run_tenon

ROOT = Path(__file__).resolve().parents[3]


@pytest.mark.slow
def test_the_tutorial(installed):
    for name in ("digits.onnx", "sample.npy"):
        shutil.copy(ROOT / "examples/demo" / name, installed.directory)
    tutorial = (ROOT / "docs/vendors/writing-a-plugin.md").read_text()
    script = "".join(re.findall(r"^```sh\n(.*?)^```", tutorial, re.MULTILINE | re.DOTALL))
    path = f"{installed.binary.parent}{os.pathsep}{os.environ['PATH']}"
    printed = run(
        "bash", "-ec", script, cwd=installed.directory, env=installed.environment | {"PATH": path}
    )

    for line in ("ok    acme/conv (", "ok    acme-blas/matmul-bias-relu", "ok    acme-blas/tanh"):
        assert line in printed
    assert "acme has no maximum" in printed
    assert all(installed.json("inspect", "digits.tenon")["placement"].values())
    installed.ok("compile", "digits.onnx", "--target", "acme-blas, llvm")
    assert installed.json("inspect", "digits.tenon")["placement"]["acme-blas"] > 0

    installed.ok("compile", "digits.onnx")
    short, whole = (installed.json("inspect", f"{name}.tenon") for name in ("short", "digits"))
    assert short["constant_bytes"] < 0.6 * whole["constant_bytes"]

    x = random_tensor(3, 5)
    call = node("ScaledTanh", ["x"], ["y"], domain="com.acme", scale=3.0)
    outputs = run_tenon(installed, make_model([call], {"x": x}), {"x": x}, "--target", "acme")
    assert_outputs_match(outputs, {"y": np.tanh(x) * 3})
    installed.ok("compile", "model.onnx", "--target", "acme")
    assert installed.json("inspect", "model.tenon")["steps"][1]["label"] == "acme_scaled_tanh"
