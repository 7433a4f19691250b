"""The demo, run as `make demo` runs it."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from support.oracle import assert_matches_onnxruntime, run_onnxruntime

DEMO = Path(__file__).resolve().parents[3] / "examples" / "demo"
MODEL = DEMO / "digits.onnx"
INPUTS = {"image": np.load(DEMO / "sample.npy")}
LABEL = int((DEMO / "sample_label.txt").read_text())


def test_model_matches_onnxruntime(tenon):
    assert_matches_onnxruntime(tenon, MODEL, INPUTS)


def test_script_prints_the_right_digit_its_probability_and_a_time(tenon):
    # -S hides every installed package: the demo may use only the standard library.
    process = subprocess.run(
        [sys.executable, "-S", DEMO / "demo.py"],
        cwd=tenon.directory,
        env=tenon.environment | {"TENON_BIN": str(tenon.binary)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert process.returncode == 0, process.stdout + process.stderr

    digit, probability = re.search(
        r"Prediction: (\d) \(probability (.+)\)", process.stdout
    ).groups()
    expected = run_onnxruntime(MODEL, INPUTS)["probabilities"][0]
    assert int(digit) == LABEL == expected.argmax()
    assert float(probability) == pytest.approx(expected[LABEL], abs=2e-4)
    assert f"True label: {LABEL}\n" in process.stdout
    assert float(re.search(r"Time: +(\S+) ms", process.stdout)[1]) > 0
