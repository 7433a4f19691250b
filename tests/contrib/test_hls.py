"""The export for FPGAs, simulated by its own test bench. Nothing here is synthesised."""

import re
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

from bench.catalog import BENCHMARK_MODELS
from support import contrib
from support.operator_cases import CASES, TEMPLATE_CASES

DIGITS = Path(__file__).resolve().parents[2] / "examples/demo/digits.onnx"
SIMULATIONS = ["simulate", "simulate-opencl"]


def export(tenon, model, *options, attributes=""):
    target = f"{contrib.install(tenon, 'hls')} {attributes}"
    tenon.ok("compile", model, "--target", target, "--export", "out", *options)
    return tenon.directory / "out"


def make(folder, goal, prefix="model", flags="-O0"):
    command = ["make", "-s", "-f", f"{prefix}.mk", goal, f"CXXFLAGS={flags}"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


def assert_agrees(process):
    assert process.returncode == 0, process.stdout + process.stderr
    assert process.stdout.count(": agrees") >= 2


@pytest.mark.parametrize("goal", SIMULATIONS)
def test_the_bench_passes_and_notices_a_wrong_weight(tenon, goal):
    folder = export(tenon, DIGITS, attributes="-prefix=digits")
    assert_agrees(make(folder, goal, "digits"))
    weights = folder / "digits_weights_f32.bin"
    (np.fromfile(weights, np.float32) * np.float32(0.99)).tofile(weights)
    process = make(folder, goal, "digits")
    assert process.returncode != 0
    assert "digits_out_probabilities.bin: DIFFERS" in process.stdout


def test_every_argument_has_an_interface_and_loops_have_directives(tenon):
    folder = export(tenon, DIGITS, attributes="-unroll=4 -part=xc7z020clg400-1 -megahertz=100")
    source = (folder / "model.cpp").read_text()
    parameters = re.findall(r"(\w+)[,)]", source.partition("void model(")[2].partition("{")[0])
    assert re.findall(r"INTERFACE \w+ port=(\w+)", source) == [*parameters, "return"]
    assert re.search(r"< 4; \+\+\w+\) \{\n +#pragma HLS UNROLL", source)
    assert re.search(r"\{\n +#pragma HLS PIPELINE II=1", source)
    script = (folder / "model.tcl").read_text()
    assert "set_part xc7z020clg400-1\ncreate_clock -period 100MHz\n" in script
    assert "get_global_id" not in (folder / "model.cl").read_text()


def test_a_part_cannot_be_a_command(tenon):
    with pytest.raises(AssertionError, match="must be letters, digits and -"):
        export(tenon, DIGITS, attributes="-part='x;exec y'")
    assert not (tenon.directory / "out").exists()


@pytest.mark.slow
@pytest.mark.parametrize("goal", SIMULATIONS)
@pytest.mark.parametrize("name", [*sorted(TEMPLATE_CASES), "matmul-doubles"])
def test_each_template_is_right(tenon, name, goal):
    model, _, dims = CASES[name].build()
    onnx.save(model, tenon.directory / "case.onnx")
    assert_agrees(make(export(tenon, "case.onnx", *dims), goal))


@pytest.mark.slow
@pytest.mark.parametrize("goal", SIMULATIONS)
def test_mobilenet_v2_is_right(tenon, goal):
    folder = export(tenon, BENCHMARK_MODELS["mobilenet-v2"].onnx_path)
    assert_agrees(make(folder, goal, flags="-O2"))
